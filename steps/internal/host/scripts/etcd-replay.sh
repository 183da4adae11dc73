# etcd-replay DATA_DIR WAL_FILE OFFSET ETCD: print a stopped member's database, with its write-ahead log applied.
# That takes a start of the binary ETCD, on a copy, in which standard input is written to WAL_FILE at OFFSET.
set -eu
umask 077
data=$1 last=$2 offset=$3 etcd=$4 server=
# The copy is in the data directory, which may be the only file system with room for it.
rm -rf "$data"/kwiz-replay.*
copy=$(mktemp -d "$data/kwiz-replay.XXXXXX")
trap '[ -z "$server" ] || kill -s KILL "$server" 2>/dev/null || true; rm -rf "$copy"' EXIT
trap 'exit 1' HUP PIPE TERM
mkdir -p "$copy/member/wal"
cp -RL "$data/member/snap" "$copy/member"
cp "${last%/*}"/*.wal "$copy/member/wal"
cd "$copy"
copy=$PWD
truncate -s "$offset" "member/wal/${last##*/}"
cat >>"member/wal/${last##*/}"

# It listens on sockets in this directory alone. The quota is the largest that a shell can count to.
"$etcd" --data-dir "$copy" --force-new-cluster --quota-backend-bytes 9223372036854775807 \
	--listen-peer-urls unix://peer:1 --listen-client-urls unix://client:1 --advertise-client-urls unix://client:1 \
	</dev/null >log 2>&1 &
server=$!
until grep -qs 'ready to serve client requests' log; do
	kill -0 "$server" 2>/dev/null || { echo "etcd cannot start from this data:" && tail -n 5 log; exit 1; } >&2
	sleep 0.1
done
kill "$server"
wait "$server" 2>/dev/null || true
server=
cat member/snap/db
