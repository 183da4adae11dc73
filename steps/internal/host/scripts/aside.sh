# aside DATA_DIR [WAL_DIR]: move an etcd member's data out of the way. It is never deleted, and never
# leaves its file system: that would be a copy, which can fill the disk.
set -eu
trap '' HUP PIPE
removed=removed-$(date -u +%Y%m%dT%H%M%SZ)
resolve() { if [ -L "$1" ]; then readlink -f "$1"; else printf '%s\n' "$1"; fi; }
data=$(resolve "$1")
aside=$data.$removed
! mountpoint -q "$data" 2>/dev/null || aside=$data/$removed
[ ! -e "$aside" ] || aside=$aside-$$
if [ -d "$data/member" ]; then
	mv "$data/member" "$aside"
	sync -d "$data" "${aside%/*}"
	echo "etcd's data is kept in $aside"
fi

# The log is kept beside its directory, because etcd replaces that directory at its first start.
[ -n "${2-}" ] || exit 0
wal=$(resolve "$2")
aside=$wal.$removed
[ ! -e "$aside" ] || aside=$aside-$$
for file in "$wal"/*; do
	[ ! -f "$file" ] || { mkdir -p "$aside" && mv "$file" "$aside"; }
done
[ -d "$aside" ] || exit 0
sync -d "$wal" "$aside"
echo "etcd's write-ahead log is kept in $aside"
