# hurry PORT GRACE: force the exit of this host's API server once it has begun to shut down.
# It closes its port, and would then wait for its watches until it is killed, 30 s later,
# while its successor cannot start. Once requests in flight have had GRACE seconds, a second
# SIGTERM makes it exit. Any --shutdown-delay-duration has passed before the port closes.
port=$(printf %04X "$1") grace=$2

# The port may be closed already. An API server with no open port is shutting down if its manifest
# has gone or it is a minute old, since a new one opens its port at once.
lingers() {
	[ "$(readlink "$1/ns/net")" = "$(readlink /proc/self/ns/net)" ] && grep -qzx -e "--secure-port=$2" "$1/cmdline" || return
	[ ! -e /etc/kubernetes/manifests/kube-apiserver.yaml ] ||
		awk 'NR == 1 { now = $1 } NR == 2 { exit now - $22 / 100 < 60 }' /proc/uptime "$1/stat"
}

socket=$(cat /proc/net/tcp /proc/net/tcp6 2>/dev/null |
	awk -v port=":$port" '$4 == "0A" && $2 ~ port "$" { print $10; exit }')
server='' listener=''
# shellcheck disable=SC2013 # these paths have no spaces
for comm in $(grep -lx kube-apiserver /proc/[0-9]*/comm 2>/dev/null); do
	process=${comm%/comm}
	link=$(find "$process/fd" -lname "socket:\[$socket\]" 2>/dev/null | head -n 1)
	[ -z "$link" ] || { server=$process listener=$link; }
	[ -n "$socket" ] || ! lingers "$process" "$1" || server=$process
done
[ -n "$server" ] || exit 0

# The empty lines end this loop, by SIGPIPE, when kwiz stops listening.
while [ "$(readlink "$listener")" = "socket:[$socket]" ]; do
	echo
	sleep 0.25
done
sleep "$grace"
if grep -qx kube-apiserver "$server/comm" 2>/dev/null; then
	kill -TERM "${server#/proc/}" && echo "the old API server had closed its port; told it not to wait for its watches"
fi
exit 0
