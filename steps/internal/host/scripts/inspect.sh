# inspect BIN_DIR: print what an upgrade needs to know beyond the probe, a fact a line. Changes nothing.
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

for file in /var/lib/kubelet/config.yaml /var/lib/kubelet/kubeadm-flags.env /var/lib/kwiz/drift.json; do
	[ ! -f "$file" ] || { printf 'file '; base64 -w 0 <"$file" || exit; printf ' %s\n' "$file"; }
done
stat -Lc 'modified %Y %n' /var/lib/kubelet/config.yaml /var/lib/kubelet/kubeadm-flags.env \
	/etc/kubernetes/manifests/*.yaml /etc/kubernetes/tmp/kubeadm-kubelet-config* 2>/dev/null

df -Pk "$1" 2>/dev/null | awk 'NR == 2 { print "programs", $4 }'
