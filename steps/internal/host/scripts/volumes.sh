# volumes list: print the volumes that are mounted below the kubelet's directory, and the files there that a program
# outside the pods has open. Changes nothing.
# volumes unmount: unmount all below that directory, which kubeadm reset empties, or fail.
set -u
dir=$(readlink -f /var/lib/kubelet) || exit 0

# mounts: print TYPE PATH, the last one first, with the kernel's escapes as printf's %b takes them.
mounts() {
	[ ! -e /proc/mounts ] || awk -v dir="$dir/" 'index($2, dir) == 1 { all = $3 " " $2 "\n" all } END { printf "%s", all }' \
		/proc/mounts | sed 's/\\/\\0/g'
}

case $1 in
list)
	found=$(mounts | grep -Ev '^(tmpfs|ramfs|hugetlbfs) |/volume-subpaths/') || exit 0
	printf '%s\n' "$found" | while read -r _ path; do printf 'mount %b\n' "$path"; done
	find /proc/[0-9]*/cwd /proc/[0-9]*/fd -maxdepth 1 -lname "$dir/*" -printf '%H %l\n' 2>/dev/null |
		while read -r link path; do
			process=${link%/*}
			grep -qs kubepods "$process/cgroup" || ! read -r name <"$process/comm" || [ "$name" = kubelet ] ||
				printf 'open %s (PID %s)\t%s\n' "$name" "${process##*/}" "$path"
		done
	;;
unmount)
	mounts | while read -r _ path; do
		# Lazily, since one may be busy; and without a look at the path, which hangs if a file server is gone.
		umount --lazy --no-canonicalize "$(printf %b "$path")"
	done
	left=$(mounts | head -n 1)
	[ -z "$left" ] || { printf '%b is still mounted, so nothing was deleted\n' "${left#* }" >&2; exit 1; }
	;;
esac
exit 0
