# place PATH SIZE USER:GROUP:MODE...: make PATH from standard input, or with SIZE "directory" make a directory.
# There is an owner and a mode for each part of PATH. Directories that exist keep theirs.
set -eu
rest=${1#/} size=$2 path=
shift 2
own() {
	getent group "$group" >/dev/null || groupadd --system "$group"
	getent passwd "$user" >/dev/null ||
		useradd --system --gid "$group" --no-create-home --shell /usr/sbin/nologin "$user"
	chown "$user:$group" "$1"
	chmod "$mode" "$1"
}
for access; do
	user=${access%%:*} mode=${access##*:} group=${access#*:}
	group=${group%:*} path=$path/${rest%%/*}
	case $rest/$size in
	*/*/* | */directory) [ -d "$path" ] || { mkdir -m 700 "$path" && own "$path"; } ;;
	*)
		file=$(readlink -f "$path")
		draft=$(mktemp "${file%/*}/.kwiz.XXXXXX")
		trap 'rm -f "$draft"' EXIT
		trap 'exit 1' HUP PIPE TERM
		cat >"$draft"
		[ "$(wc -c <"$draft")" -eq "$size" ] || { echo "$path arrived incomplete" >&2; exit 1; }
		own "$draft"
		sync -d "$draft"
		mv -f "$draft" "$file"
		sync -d "${file%/*}"
		! command -v restorecon >/dev/null || restorecon "$path"
		;;
	esac
	rest=${rest#*/}
done
