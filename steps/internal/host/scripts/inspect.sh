# inspect BIN_DIR: print how the kubelet will next start, and what else an upgrade needs to know, a fact a line. Changes nothing.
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

for file in /var/lib/kubelet/config.yaml /var/lib/kubelet/kubeadm-flags.env /var/lib/kwiz/drift.json \
	/var/lib/kubelet/cpu_manager_state /var/lib/kubelet/memory_manager_state; do
	[ ! -f "$file" ] || { printf 'file '; base64 -w 0 <"$file" || exit; printf ' %s\n' "$file"; }
done
stat -Lc 'modified %Y %n' /var/lib/kubelet/config.yaml /var/lib/kubelet/kubeadm-flags.env \
	/etc/kubernetes/manifests/*.yaml /etc/kubernetes/tmp/kubeadm-kubelet-config* 2>/dev/null

certificate=$(awk '$1 == "client-certificate:" { print $2 }' /etc/kubernetes/kubelet.conf 2>/dev/null)
case $certificate in /*) # the file has the key too, which stays here
	echo "certificate $(sed -n '/BEGIN CERTIFICATE/,/END CERTIFICATE/p' "$certificate" 2>/dev/null | base64 -w 0)" ;;
esac
# A unit that runs, and that nothing wants, was started by hand.
for unit in kubelet containerd crio cri-docker etcd; do
	state=$(systemctl show $unit -p ActiveState -p WantedBy -p RequiredBy -p BoundBy -p TriggeredBy 2>/dev/null)
	case $state in *By=[[:alnum:]]*) ;; *ActiveState=active*) echo "not-enabled $unit" ;; esac
done

df -Pk "$1" 2>/dev/null | awk 'NR == 2 { print "programs", $4 }'
