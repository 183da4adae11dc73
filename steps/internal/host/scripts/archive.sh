# archive URL ARCHIVE SUMS DIR PATTERN...: unpack the binaries of a release in DIR. Exits 65 for a wrong checksum.
# Standard input is URL with its password, which is never an argument.
set -eu
url=$1 archive=$2 sums=$3 dir=$4 source=$(cat)
shift 4
get() {
	if command -v curl >/dev/null; then
		printf 'url = "%s"\n' "$source/$1" | curl -gfsL --connect-timeout 10 --speed-limit 1024 --speed-time 30 -K -
	else
		printf '%s\n' "$source/$1" | wget -q -t 1 -T 30 -O - -i -
	fi || { printf '%s\n' "cannot download from $url: $1" >&2; return 1; }
}
mkdir -p "$dir"
trap 'rm -f "$dir/$archive"' EXIT
trap 'exit 1' HUP PIPE TERM
sums=$(get "$sums")
get "$archive" >"$dir/$archive"
got=$(sha256sum <"$dir/$archive" | cut -c 1-64)
printf '%s\n' "$sums" | grep -F "$archive" | grep -qi "^$got" ||
	{ echo "wrong checksum for $archive: the mirror sent $got" >&2; exit 65; }
tar -xzf "$dir/$archive" -C "$dir" --no-same-owner --strip-components 1 --wildcards --no-wildcards-match-slash "$@"
echo "$archive: SHA-256 verified"
