# logs COMPONENT LINES [follow]: print the end of the log of the kubelet, the runtime, etcd or a static pod.
component=$1 lines=$2 follow=${3:-} unit='' logs=/var/log/pods
if [ -r /var/lib/kubelet/config.yaml ]; then
	while read -r key value; do
		[ "$key" != podLogsDir: ] || logs=$value
	done </var/lib/kubelet/config.yaml
fi
# Every runtime writes these files for the kubelet, so this works without the API and without crictl.
# shellcheck disable=SC2012 # find cannot sort by time
newest() { ls -t "$logs/kube-system_$component-"*/"$component"/*.log 2>/dev/null | head -n 1; }
first_unit() {
	for ask in is-active cat; do
		for name; do systemctl "$ask" "$name.service" >/dev/null 2>&1 && echo "$name" && return; done
	done
}

case $component in
kubelet) unit=$(first_unit kubelet) ;;
runtime) unit=$(first_unit crio cri-docker containerd) ;;
etcd) [ -e /etc/kubernetes/manifests/etcd.yaml ] || unit=$(first_unit etcd) ;;
esac
file=$(newest)
[ -n "$unit$file" ] || { echo "there is no log of $component on this host" >&2; exit 1; }

show() {
	[ -z "$unit" ] || exec journalctl -u "$unit" -n "$lines" -o short --no-hostname --no-pager -q ${follow:+-f}
	exec tail -n "$lines" ${follow:+-F} "$file"
}
[ -n "$follow" ] || show

show &
reader=$!
trap 'kill $reader 2>/dev/null' EXIT
trap exit PIPE HUP TERM
# sshd does not signal a command whose client has left. Only a write finds that out, so this writes a NUL.
while sleep 1 && printf '\0' && kill -0 $reader; do
	[ -z "$unit" ] || continue
	latest=$(newest) # a restarted container has a new file
	[ "${latest:-$file}" != "$file" ] || continue
	kill $reader
	file=$latest
	show &
	reader=$!
done
