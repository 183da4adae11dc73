# inspect BIN_DIR ETCD_DIR: print what an upgrade needs to know beyond the probe, a fact a line. Changes nothing.
# ETCD_DIR is empty where kubeadm runs no etcd.
binaries=$1 data=$2

grep -Eq '^[^ ]+ [^ ]+ cgroup [^ ]*memory' /proc/mounts && echo cgroup-v1
for file in /etc/cni/net.d/*.conf*; do
	[ ! -f "$file" ] || echo "network ${file##*/}"
done

systemctl show kubelet -p ExecStart -p Environment -p EnvironmentFiles -p FragmentPath -p DropInPaths |
	while IFS='=' read -r name value; do
		printf 'kubelet %s=%s\n' "$name" "$value"
		case $name in Environment | ExecStart) continue ;; esac
		for file in $value; do
			[ ! -f "$file" ] || printf 'file %s %s\n' "$(base64 -w 0 <"$file")" "$file"
		done
	done

free() { df -Pk "$2" 2>/dev/null | awk -v what="$1" 'NR == 2 { print what, $4 }'; }
free programs "$binaries"
[ -n "$data" ] || exit 0
free backups /etc/kubernetes/tmp | grep . || free backups /etc/kubernetes
du -sk "$data" | awk '{ print "etcd", $1 }'
