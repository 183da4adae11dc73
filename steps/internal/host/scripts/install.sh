# install FROM TO [FROM TO]...: move downloaded binaries into place, each whole or not at all.
set -eu
while [ $# -gt 0 ]; do
	mkdir -p "${2%/*}"
	# It takes two moves, since only a move within a file system is atomic.
	mv -f "$1" "$2.kwiz"
	sync -d "$2.kwiz"
	mv -f "$2.kwiz" "$2"
	sync -d "${2%/*}"
	! command -v restorecon >/dev/null || restorecon "$2"
	rmdir "${1%/*}" 2>/dev/null || true
	echo "installed $2"
	shift 2
done
