# fetch-key URL: print a repository's signing key. Standard input is the same URL with its password, if it has one.
whole=$(cat)
draft=$(mktemp -d /run/kwiz-key.XXXXXX) || exit
trap 'rm -rf "$draft"' EXIT
trap 'exit 1' HUP PIPE TERM

by_curl() {
	command -v curl >/dev/null &&
		printf 'url = "%s"\n' "$whole" | curl -gfsL --max-time 15 --max-filesize 1000000 -K - >"$draft/key"
}
by_wget() { ! command -v curl >/dev/null && printf '%s\n' "$whole" | wget -q -t 1 -T 15 -O "$draft/key" -i -; }
# apt may have a proxy and passwords of its own.
by_apt() {
	rm -f "$draft/key"
	/usr/lib/apt/apt-helper -o Acquire::Retries=0 -o Acquire::http::Timeout=15 download-file "$1" "$draft/key" >&2
}
{ by_curl || by_wget || by_apt "$1"; } 2>/dev/null || { echo "cannot fetch $1" >&2; exit 1; }
cat "$draft/key"
