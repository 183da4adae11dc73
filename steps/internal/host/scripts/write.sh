# write PATH MODE SIZE: replace a file with standard input, whole or not at all, also through a power cut.
set -eu
path=$1 mode=$2 size=$3
mkdir -p "${path%/*}"
draft=$(mktemp "${path%/*}/.kwiz.XXXXXX")
trap 'rm -f "$draft"' EXIT
trap 'exit 1' HUP PIPE TERM
cat >"$draft"
# A dropped connection looks like the end of the input.
[ "$(wc -c <"$draft")" -eq "$size" ] || { printf '%s arrived incomplete\n' "$path" >&2; exit 1; }
chmod "$mode" "$draft"
# Without -d, the sync of uutils flushes every disk, which holds up etcd.
sync -d "$draft"
mv -f "$draft" "$path"
sync -d "${path%/*}"
