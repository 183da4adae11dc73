# download DEPTH URL DIR NAME...: get binaries from a release's directory on the mirror.
# DEPTH is ask (are the checksums there?), verify (do the binaries match?) or keep (in DIR).
# Exits 65 for a wrong checksum. Standard input is URL with its password, which is never an argument.
# While it keeps a binary, it prints "progress NAME BYTES TOTAL". TOTAL is 0 if the mirror does not say.
depth=$1 url=$2 dir=$3
shift 3
source=$(cat)

get() {
	{ why=$(
		if command -v curl >/dev/null; then
			printf 'url = "%s"\n' "$source/$1" |
				curl -gfsSL --connect-timeout 10 --speed-limit 1024 --speed-time 30 -K -
		else
			printf '%s\n' "$source/$1" | wget -nv -t 1 -T 30 -O - -i -
		fi 2>&1 >&3
	); } 3>&1 && return
	# wget puts the URL, and then the time, before its reason.
	why=$(printf '%s\n' "$why" | sed -n '$ { s/^curl: ([0-9]*) //; s/^[-0-9]* [:0-9]* //; p; }')
	printf '%s\n' "cannot download from $url: $why" >&2
	return 1
}
# OpenSSL uses the processor's SHA instructions, and is several times faster.
digest() { if command -v openssl >/dev/null; then openssl dgst -sha256 -r; else sha256sum; fi | cut -c 1-64; }
# save writes a megabyte at a time to the disk. One large flush by the kernel would hold up etcd's writes.
save() {
	if dd iflag=fullblock oflag=dsync status=none </dev/null >/dev/null 2>&1; then
		dd of="$1" bs=1M iflag=fullblock oflag=dsync status=none
	else
		cat >"$1"
	fi
}

size() {
	if command -v curl >/dev/null; then
		printf 'url = "%s"\n' "$source/$1" | curl -gfsIL --max-time 3 -K -
	else
		printf '%s\n' "$source/$1" | wget -q -S --spider -t 1 -T 3 -i - 2>&1
	fi | awk 'tolower($1) == "content-length:" { size = $2 } END { printf "%d", size }'
}
# report ends when the file is renamed or removed. It looks often, since the script's output stays open until then.
report() {
	ticks=0 total=''
	while sleep 0.1 && [ -e "$dir/$1.$$" ]; do
		[ $((ticks += 1)) -ge 5 ] || continue
		ticks=0 total=${total:-$(size "$1")}
		bytes=$(wc -c <"$dir/$1.$$") && [ "$bytes" != "$total" ] && echo "progress $1 $bytes $total"
	done 2>/dev/null
}

fetch() {
	name=$1
	want=$(get "$name.sha256") || return 1
	want=$(printf '%s\n' "$want" | head -n 1 | tr A-F a-f | grep -Eo '^[0-9a-f]{64}\b') ||
		{ echo "wrong checksum for $name: the mirror's $name.sha256 holds no SHA-256" >&2; return 65; }
	case $depth in
	ask) return ;;
	verify)
		# A pipeline loses the status of all but its last command.
		got=$({ { get "$name" || echo lost >&4; } | digest; } 4>&1)
		case $got in lost*) return 1 ;; esac
		;;
	keep)
		[ -f "$dir/$name" ] && [ "$(digest <"$dir/$name")" = "$want" ] && return
		: >"$dir/$name.$$" && { report "$name" & }
		lost=$({ { get "$name" || echo lost >&4; } | save "$dir/$name.$$" || echo lost; } 4>&1)
		[ -z "$lost" ] || { rm -f "$dir/$name.$$"; return 1; }
		got=$(digest <"$dir/$name.$$") || { rm -f "$dir/$name.$$"; return 1; }
		;;
	esac
	if [ "$got" != "$want" ]; then
		echo "wrong checksum for $name: the mirror promises $want, and sent $got" >&2
		rm -f "$dir/$name.$$"
		return 65
	fi
	[ "$depth" = keep ] || return 0
	{ chmod 755 "$dir/$name.$$" && mv -f "$dir/$name.$$" "$dir/$name"; } || { rm -f "$dir/$name.$$"; return 1; }
	wait
	bytes=$(wc -c <"$dir/$name")
	echo "progress $name $bytes $bytes"
	echo "$name: SHA-256 verified"
}

[ "$depth" != keep ] || mkdir -p "$dir" || exit
pids='' status=0
for name; do
	fetch "$name" &
	pids="$pids $!"
done
for pid in $pids; do
	wait "$pid"
	status=$(($? > status ? $? : status))
done
exit $status
