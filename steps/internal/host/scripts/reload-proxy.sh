# reload-proxy PROGRAM FILE INSIDE SIZE: make standard input the configuration of the nginx or haproxy
# that sees FILE as INSIDE, and reload it. If the reload fails, the old configuration is restored.
set -eu
trap '' HUP PIPE
program=$1 file=$2 inside=$3 size=$4
new=$(mktemp "${file%/*}/.kwiz.XXXXXX") old=$new.old
trap 'rm -f "$new" "$old"' EXIT
cat >"$new"
[ "$(wc -c <"$new")" -eq "$size" ] || { printf '%s arrived incomplete\n' "$file" >&2; exit 1; }

# The proxy's processes, as ID and parent. An ingress controller has the same name and path, but another file.
processes() {
	# shellcheck disable=SC2013 # these paths have no spaces
	for comm in $(grep -lx "$program" /proc/[0-9]*/comm 2>/dev/null); do
		process=${comm%/comm}
		# shellcheck disable=SC3013 # dash, bash and BusyBox all have -ef
		[ ! "$process/root${inside#.}" -ef "$file" ] || awk '{ print $1, $4 }' "$process/stat" 2>/dev/null || true
	done
}
before=$(processes)
master=$(printf '%s\n' "$before" |
	awk '{ parent[$1] = $2 } END { for (id in parent) if (!(parent[id] in parent)) print id }')

cat "$file" >"$old"
# The file is written in place: after a rename, a pod that mounts only this file would still see the old one.
cat "$new" >"$file"
sync -d "$file"
[ -n "$master" ] || { echo "$program is not running, and will start with the new list"; exit 0; }
if [ "$(printf '%s\n' "$before" | wc -l)" -eq 1 ]; then
	kill -KILL "$master" # with no master it cannot reload, and the kubelet starts it again
	echo "$program restarts with the new list"
	exit 0
fi
# shellcheck disable=SC2086 # there may be several masters
case $program in nginx) kill -HUP $master ;; *) kill -USR2 $master ;; esac
tries=150
until processes | grep -qvxF "$before"; do
	tries=$((tries - 1))
	if [ $tries -le 0 ]; then
		cat "$old" >"$file"
		echo "$program has started no worker with the new list, so the old list is restored" >&2
		exit 1
	fi
	sleep 0.1
done
echo "$program has reloaded"
