# pod UID ACTION ARGUMENT...: act from within a pod's network with the host's programs, so that the pod needs none.
#   listen PORT: echo what arrives. Print empty lines from then on, until kwiz stops reading.
#   try SECONDS QUERY SERVICE PORT [POD PORT]...: connect to the Service, exchange data with each pod, and send the
#     DNS QUERY, in base64, to the pod's resolver. Print for each what came of it.
uid=$1 action=$2
shift 2
export LC_ALL=C

# The pod's cgroup has its UID, with underscores under systemd. A runtime's monitor is there too, in the host's network.
own=$(readlink /proc/self/ns/net) process=
# shellcheck disable=SC2013 # these paths have no spaces
for file in $(grep -ls "pod$(echo "$uid" | sed 's/-/[-_]/g')" /proc/[0-9]*/cgroup); do
	dir=${file%/*}
	[ -f "$dir/root/etc/resolv.conf" ] && [ "$(readlink "$dir/ns/net")" != "$own" ] && process=$dir
done
[ -n "$process" ] || { echo "no process of the pod $uid is running" >&2; exit 1; }

if [ "$action" = listen ]; then
	nsenter --net="$process/ns/net" timeout 900 systemd-socket-activate --accept --inetd --listen="$1" \
		"$(command -v cat)" >/dev/null 2>&1 &
	trap 'kill $! 2>/dev/null' EXIT
	trap exit HUP PIPE TERM
	while kill -0 $! 2>/dev/null; do
		if grep -qs ":$(printf %04X "$1") " "$process/net/tcp6" "$process/net/tcp"; then
			echo && sleep 0.2
		else
			sleep 0.01
		fi
	done
	echo "cannot listen in the pod $uid" >&2
	exit 1
fi

# try NAME PROTOCOL/ADDRESS/PORT CODE: print NAME and the output of CODE, which has the socket as descriptor 3.
try() {
	output=$(nsenter --net="$process/ns/net" timeout "$seconds" \
		bash -c "exec 3<>\"\$1\" && $3" bash "/dev/$2" "$query" 2>&1 </dev/null)
	case $? in
	0) echo "$1 ok $output" ;;
	124) echo "$1 failed no answer" ;;
	*) echo "$1 failed $(printf '%s\n' "$output" | sed -n '$s/.*: //p')" ;;
	esac
}
seconds=$1 query=$2
resolver=$(awk '$1 == "nameserver" { print $2; exit }' "$process/root/etc/resolv.conf")
echo "resolver $resolver"
# shellcheck disable=SC2016 # bash expands them
try dns "udp/$resolver/53" 'set -o pipefail && echo "$2" | base64 -d >&3 &&
	dd bs=512 count=1 status=none <&3 | base64 -w 0' &
try service "tcp/$3/$4" true &
shift 4
while [ $# -gt 0 ]; do
	# Several full packets go each way, since a wrong MTU lets small ones through.
	try "pod $1" "tcp/$1/$2" 'printf "%8192s" "" >&3 && head -c 8192 <&3 | wc -c | grep -qx 8192' &
	shift 2
done
wait
