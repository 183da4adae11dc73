# stop-pods WORD COMPONENT...: stop the kubelet, and end each process of the components that has WORD in its arguments.
# A kubelet that has not reached the API since it started stops no pod, and one whose API hangs takes minutes.
set -eu
trap '' HUP PIPE
word=$1
shift
systemctl stop kubelet
processes() {
	for component; do
		# shellcheck disable=SC2013 # these paths have no spaces
		for comm in $(grep -lx "$(printf %.15s "$component")" /proc/[0-9]*/comm); do
			process=${comm%/comm}
			[ "$(readlink "$process/ns/net")" = "$(readlink /proc/self/ns/net)" ] || continue
			! grep -qaF -e "$word" "$process/cmdline" || echo "${process##*/}"
		done
	done 2>/dev/null
}
# Three seconds are for the requests in flight. Without a quorum, neither etcd nor an API server may heed SIGTERM.
signal=TERM tries=0
while left=$(processes "$@") && [ -n "$left" ]; do
	# shellcheck disable=SC2086 # left is a list of numbers
	[ -z "$signal" ] || kill -s $signal $left 2>/dev/null || true
	signal='' tries=$((tries + 1))
	[ $tries -lt 15 ] || signal=KILL
	[ $tries -lt 150 ] || { echo "a process of $* does not end" >&2; exit 1; }
	sleep 0.2
done
