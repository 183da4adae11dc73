# etcd-data DATA_DIR WAL_DIR KEY: say what a member's data holds, whether the member runs or not. Changes nothing.
db=$1/member/snap/db wal=${2:-$1/member/wal} last=
for file in "$wal"/*.wal; do [ ! -s "$file" ] || last=$file; done
if [ -n "$last" ] && [ -s "$db" ]; then
	echo "wal $last"
	echo "written $(stat -c %Y "$last")"
	echo "size $(stat -c %s "$db")"
	# Keys and members are plain text in the database, and stay there for a while after they are deleted.
	LC_ALL=C grep -zaoE -e "$3" -e '"peerURLs":\["[!#-~]{1,300}"' "$db" | tr '\0' '\n' | sort -u | head -n 100 |
		sed 's/^"peerURLs":\["\(.*\)"$/peer \1/; t; s/.*/has-key/'
fi
echo searched
