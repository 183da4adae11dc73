# link TARGET PATH: make PATH a symbolic link to TARGET, unless it is a file or a directory that is not empty.
set -eu
mkdir -p "${2%/*}"
[ ! -L "$2" ] || rm "$2"
[ ! -d "$2" ] || rmdir "$2" 2>/dev/null || true
[ -e "$2" ] || ln -s -- "$1" "$2"
