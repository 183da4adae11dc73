# etcd-tool MINOR DIR BESIDE [IMAGE]: print the path of a binary that restores snapshots for etcd MINOR and can
# bump their revision. It is in DIR, in the directory BESIDE, on the PATH or in IMAGE; or else nothing is printed.
minor=$1 dir=$2 beside=$3 image=${4-}
export ETCDCTL_API=3
offer() {
	for tool in "$1/etcdutl" "$1/etcdctl"; do
		"$tool" version 2>/dev/null | head -n 1 | grep -qF ": $minor." &&
			"$tool" snapshot restore --help 2>&1 | grep -q bump-revision && echo "$tool" && exit
	done
}
offer "$dir"
offer "$beside"
for name in etcdutl etcdctl; do found=$(command -v $name) && offer "${found%/*}"; done
if [ -n "$image" ] && command -v ctr >/dev/null && mkdir -p "$dir" && root=$(mktemp -d /run/kwiz-image.XXXXXX); then
	if ctr -n k8s.io images mount "$image" "$root" >/dev/null; then
		cp -f "$root"/usr/local/bin/etcd?tl "$dir" 2>/dev/null
		ctr -n k8s.io images unmount --rm "$root" >/dev/null
	fi
	rmdir "$root"
	offer "$dir"
fi
exit 0
