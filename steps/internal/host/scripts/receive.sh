# receive PATH SHA256: keep standard input as the binary PATH, unless that is there already.
set -eu
path=$1 want=$2
digest() { sha256sum <"$1" | cut -c 1-64; }
[ ! -f "$path" ] || [ "$(digest "$path")" != "$want" ] || exit 0
mkdir -p "${path%/*}"
trap 'rm -f "$path.$$"' EXIT
trap 'exit 1' HUP PIPE TERM
# As in download.sh, small synchronous writes keep the disk free for etcd.
if dd iflag=fullblock oflag=dsync status=none </dev/null >/dev/null 2>&1; then
	dd of="$path.$$" bs=1M iflag=fullblock oflag=dsync status=none
else
	cat >"$path.$$"
fi
[ "$(digest "$path.$$")" = "$want" ] || { echo "${path##*/} arrived incomplete" >&2; exit 1; }
chmod 755 "$path.$$"
mv -f "$path.$$" "$path"
echo "${path##*/}: sent by kwiz, SHA-256 verified"
