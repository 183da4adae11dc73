# journal UNIT: print a unit's last errors; for the kubelet, also the last log lines of static pods that are down.
journalctl -u "$1" --since -3min -n 200 -o cat --no-pager 2>/dev/null |
	grep -E '^[EF][0-9]{4} |[Ff]ailed|[Ee]rror' | cut -c 1-400 | tail -n 4
[ "$1" = kubelet ] || exit 0
for name in etcd kube-apiserver kube-controller-manager kube-scheduler; do
	[ -e "/etc/kubernetes/manifests/$name.yaml" ] || continue
	! grep -qsx "$(printf %.15s $name)" /proc/[0-9]*/comm || continue
	# Every runtime writes these files for the kubelet, so crictl is not needed.
	# shellcheck disable=SC2012 # find cannot sort by time
	log=$(ls -t /var/log/pods/kube-system_$name-*/$name/*.log 2>/dev/null | head -n 1)
	[ -z "$log" ] || tail -n 2 "$log" | cut -d ' ' -f 4- | cut -c 1-400 | sed "s/^/$name: /"
done
exit 0
