# listen PORT ADDRESS...: accept connections until kwiz stops reading, or for a minute.
# It does not listen on all addresses, since a package's own etcd may have the port on loopback.
port=$1
shift
for address; do
	case $address in *:*) address=[$address] ;; esac
	set -- "$@" "--listen=$address:$port"
	shift
done
timeout 60 systemd-socket-activate --accept "$@" "$(command -v sleep)" 0 >/dev/null 2>&1 &
trap 'kill $! 2>/dev/null' EXIT
trap exit HUP PIPE TERM
while kill -0 $! 2>/dev/null && echo; do sleep 0.1; done
