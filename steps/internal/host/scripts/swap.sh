# swap in BACKUP FROM TO [FROM TO]...: put files in place, each whole or not at all, and keep the old ones in BACKUP.
# swap back BACKUP: bring the old ones back, and delete those that had none.
set -eu
trap '' HUP PIPE
action=$1 backup=$2
shift 2

# A file is only ever replaced by a rename, so a hard link keeps it without a copy.
link() { ln -fP "$1" "$2" 2>/dev/null || cp -fPp "$1" "$2"; }
put() {
	mkdir -p "${2%/*}"
	link "$1" "$2.kwiz"
	sync -d "$2.kwiz"
	mv -f "$2.kwiz" "$2" 2>/dev/null || cmp -s "$2.kwiz" "$2" # mv refuses two links to one file
	rm -f "$2.kwiz"
	! command -v restorecon >/dev/null || restorecon "$2"
}

case $action in
in)
	mkdir -p "$backup"
	touch "$backup/list"
	while [ $# -gt 0 ]; do
		# An earlier attempt has kept the file before it replaced it.
		if ! grep -qxF "$2" "$backup/list"; then
			mkdir -p "$backup/files${2%/*}"
			[ ! -e "$2" ] || link "$2" "$backup/files$2"
			echo "$2" >>"$backup/list"
			sync -d "$backup/list"
		fi
		[ ! -e "$2" ] || chmod --reference="$2" "$1"
		put "$1" "$2"
		echo "installed $2" || true
		shift 2
	done
	;;
back)
	[ -e "$backup/list" ] || exit 0
	while read -r file; do
		if [ -e "$backup/files$file" ]; then put "$backup/files$file" "$file"; else rm -f "$file"; fi
		echo "restored $file" || true
	done <"$backup/list"
	;;
esac
