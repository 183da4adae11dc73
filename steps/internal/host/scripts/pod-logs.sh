# pod-logs NODE COMPONENT...: list the logs of the node's static pods. A log is named for its container's restart count.
node=$1 logs=/var/log/pods
shift
if [ -r /var/lib/kubelet/config.yaml ]; then
	while read -r key value; do
		[ "$key" != podLogsDir: ] || logs=$value
	done </var/lib/kubelet/config.yaml
fi
for component; do
	for log in "$logs/kube-system_$component-${node}_"*/"$component"/*.log; do
		[ ! -f "$log" ] || echo "$log"
	done
done
