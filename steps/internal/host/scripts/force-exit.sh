# force-exit PORT LIMIT: end this host's API server, once it has closed its port and answered its last request.
# It would go on waiting for its watches until it is killed, while its successor cannot start. A second SIGTERM ends it.
# LIMIT is the seconds that the requests get. Any --shutdown-delay-duration has passed before the port closes.
port=$(printf %04X "$1") limit=$2

listener() {
	cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | awk -v port=":$port" '$4 == "0A" && $2 ~ port "$" { print $10; exit }'
}
# The port may be closed already. An API server with no open port is shutting down if its manifest
# has gone or it is a minute old, since a new one opens its port at once.
lingers() {
	[ ! -e /etc/kubernetes/manifests/kube-apiserver.yaml ] ||
		awk 'NR == 1 { now = $1 } NR == 2 { exit now - $22 / 100 < 60 }' /proc/uptime "$1/stat"
}

socket=$(listener) server=''
# shellcheck disable=SC2013 # these paths have no spaces
for comm in $(grep -slx kube-apiserver /proc/[0-9]*/comm); do
	process=${comm%/comm}
	[ "$(readlink "$process/ns/net")" = "$(readlink /proc/self/ns/net)" ] || continue
	grep -qszx -e "--secure-port=$1" "$process/cmdline" || continue
	[ -z "$socket" ] && ! lingers "$process" || server=$process
done
[ -n "$server" ] || exit 0
logs=$(sed -n 's/^podLogsDir: *//p' /var/lib/kubelet/config.yaml 2>/dev/null)
# shellcheck disable=SC2012 # these paths have no spaces
log=$(ls -t "${logs:-/var/log/pods}"/kube-system_kube-apiserver-*/kube-apiserver/*.log 2>/dev/null | head -n 1)

runs() { grep -qsx kube-apiserver "$server/comm"; }
# ResourceQuota admission stops when no request is in flight. At the default verbosity, nothing else says so.
has_answered() { grep -qsF -e 'Shutting down quota evaluator' -e InFlightRequestsDrained "$log"; }
# The empty lines end this script, by SIGPIPE, when kwiz stops listening.
pause() { echo && sleep 0.2; }

while [ -n "$socket" ] && [ "$(listener)" = "$socket" ]; do pause; done
tries=$((limit * 5))
while runs && ! has_answered && [ $tries -gt 0 ]; do
	pause
	tries=$((tries - 1))
done
# The last answer has yet to be sent, and so has the last batch of audit events.
pause
! grep -qsa -e --audit-webhook-config-file -e --audit-log-mode=batch "$server/cmdline" || sleep 3
runs && kill -TERM "${server#/proc/}" || exit 0
if [ $tries -gt 0 ]; then
	echo "the old API server has answered its last request; closed its watches"
else
	echo "ended the old API server after $limit s, though requests may still have been in flight"
fi
