# recertify FILE SIZE STAMP [UNIT]: replace a file that holds a certificate with standard input, and restart UNIT.
# The old file is kept aside. Links, the owner and the mode stay.
set -eu
trap '' HUP PIPE
umask 077
file=$(readlink -f "$1") aside=/var/lib/kwiz/old-certificates/$3/${1#/}
draft=$(mktemp "${file%/*}/.kwiz.XXXXXX")
trap 'rm -f "$draft"' EXIT
cp -a "$file" "$draft"
cat >"$draft"
[ "$(wc -c <"$draft")" -eq "$2" ] || { printf '%s arrived incomplete\n' "$1" >&2; exit 1; }
mkdir -p "${aside%/*}"
[ -e "$aside" ] || cp -p "$file" "$aside"
sync -d "$draft" "$aside"
mv -f "$draft" "$file"
sync -d "${file%/*}"
[ $# -lt 4 ] || systemctl restart "$4"
