# backup save DIR VERSION BINARY FILE...: keep a binary of some version, and its files, for a rollback.
# backup restore DIR ASIDE BINARY FILE...: bring them back, and leave the binary that they replace at ASIDE.
set -eu
umask 077
action=$1 dir=$2

# A binary is only ever replaced by a rename, so a hard link keeps it without a copy.
link() { ln -fP "$1" "$2" 2>/dev/null || cp -fPp "$1" "$2"; }

case $action in
save)
	version=$3 binary=$4
	shift 4
	# An earlier attempt has saved the files before anything rewrote them.
	[ ! -d "$dir/backup-$version" ] || exit 0
	rm -rf "$dir/partial" "$dir"/backup-*
	mkdir -p "$dir/partial"
	link "$binary" "$dir/partial/${binary##*/}"
	for file; do
		[ ! -f "$file" ] || cp -p "$file" "$dir/partial"
	done
	sync "$dir"/partial/*
	mv "$dir/partial" "$dir/backup-$version"
	;;
restore)
	aside=$3 binary=$4
	shift 4
	backup=$(echo "$dir"/backup-*)
	[ -d "$backup" ] || { echo "there is no backup of $binary" >&2; exit 1; }
	# shellcheck disable=SC3013 # every sh on Linux has -ef
	if [ ! "$binary" -ef "$backup/${binary##*/}" ]; then
		mkdir -p "${aside%/*}"
		link "$binary" "$aside"
		link "$backup/${binary##*/}" "$binary.kwiz"
	fi
	for file; do
		[ ! -f "$backup/${file##*/}" ] || cp -p "$backup/${file##*/}" "$file.kwiz"
	done
	for file in "$binary" "$@"; do
		[ -e "$file.kwiz" ] || continue
		sync "$file.kwiz"
		mv -f "$file.kwiz" "$file"
		! command -v restorecon >/dev/null || restorecon "$file"
		echo "restored $file"
	done
	;;
esac
