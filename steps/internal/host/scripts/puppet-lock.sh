# puppet-lock VERB FILE TEXT: disable the agent by writing TEXT to FILE, enable it again, or only show what FILE holds.
# A FILE with any other text is somebody else's, and stays as it is.
set -eu
verb=$1 file=$2 text=$3
if [ "$verb" = disable ] && [ ! -e "$file" ]; then
	mkdir -p "${file%/*}"
	draft=$(mktemp "${file%/*}/.kwiz.XXXXXX")
	trap 'rm -f "$draft"' EXIT
	trap 'exit 1' HUP PIPE TERM
	printf '%s' "$text" >"$draft"
	chmod 644 "$draft"
	sync "$draft"
	ln "$draft" "$file" || [ -e "$file" ] # unlike a rename, a link replaces nothing
	sync "${file%/*}"
elif [ "$verb" = enable ] && [ "$(cat "$file" 2>/dev/null)" = "$text" ]; then
	rm "$file"
	sync "${file%/*}"
fi
[ ! -e "$file" ] || printf 'disabled %s\n' "$(tr -d '\n' <"$file")"
