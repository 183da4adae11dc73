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

df -Pk "$1" 2>/dev/null | awk 'NR == 2 { print "programs", $4 }'
