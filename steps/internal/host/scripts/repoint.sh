# repoint NEW [OLD FILE]...: give kubeconfigs the server NEW in place of OLD, and restart what reads them.
set -eu
trap '' HUP PIPE
new=$1 changed=
shift
while [ $# -gt 0 ]; do
	file=$(readlink -f "$2")
	cp -p "$file" "$file.kwiz"
	awk -v old="$1" -v new="$new" '$1 == "server:" && (at = index($0, old)) {
		$0 = substr($0, 1, at - 1) new substr($0, at + length(old))
	} 1' "$file" >"$file.kwiz"
	sync -d "$file.kwiz"
	mv -f "$file.kwiz" "$file"
	sync -d "${file%/*}"
	echo "$2: $1 is now $new" || true # the restarts must follow, even if nobody is listening
	changed="$changed ${2##*/}"
	shift 2
done
for name in $changed; do
	case $name in
	kubelet.conf) systemctl try-restart kubelet ;;
	controller-manager.conf | scheduler.conf)
		# shellcheck disable=SC2013 # these paths have no spaces
		for comm in $(grep -lx "$(printf %.15s "kube-${name%.conf}")" /proc/[0-9]*/comm 2>/dev/null); do
			process=${comm%/comm}
			[ "$(readlink "$process/ns/net")" != "$(readlink /proc/self/ns/net)" ] || kill "${process##*/}" || true
		done
		;;
	esac
done
