# etcd-tool MINOR DIR BESIDE [IMAGE [KIND]]: print the path of a binary that restores snapshots for etcd MINOR and can
# bump their revision, or with the KIND server that of etcd itself. It is in DIR, in the directory BESIDE, on the PATH
# or in IMAGE; or else nothing is printed.
minor=$1 dir=$2 beside=$3 image=${4-} names='etcdutl etcdctl'
[ "${5-}" != server ] || names=etcd
export ETCDCTL_API=3
suits() {
	case $1 in
	*/etcd) "$1" --version | head -n 1 | grep -qF ": $minor." ;;
	*) "$1" version | head -n 1 | grep -qF ": $minor." && "$1" snapshot restore --help 2>&1 | grep -q bump-revision ;;
	esac 2>/dev/null
}
offer() {
	for name in $names; do suits "$1/$name" && echo "$1/$name" && exit; done
}
offer "$dir"
offer "$beside"
for wanted in $names; do found=$(command -v "$wanted") && offer "${found%/*}"; done
if [ -n "$image" ] && command -v ctr >/dev/null && mkdir -p "$dir" && root=$(mktemp -d /run/kwiz-image.XXXXXX); then
	if ctr -n k8s.io images mount "$image" "$root" >/dev/null; then
		for name in $names; do cp -f "$root/usr/local/bin/$name" "$dir" 2>/dev/null; done
		ctr -n k8s.io images unmount --rm "$root" >/dev/null
	fi
	rmdir "$root"
	offer "$dir"
fi
exit 0
