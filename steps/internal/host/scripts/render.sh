# render KUBEADM PART...: print what kubeadm would make of the configuration on standard input. Changes nothing.
# A PART is control-plane or etcd (their manifests), kubelet (its files), images, or migrated (the configuration
# in the newest version that this kubeadm knows).
kubeadm=$1
shift
[ -x "$kubeadm" ] || { echo "cannot run $kubeadm" >&2; exit 1; }
dir=$(mktemp -d /run/kwiz-render.XXXXXX) || exit
trap 'rm -rf "$dir"' EXIT
cat >"$dir/config"

phase() { "$kubeadm" init phase "$@" --config "$dir/config" --dry-run >/dev/null; }
render() {
	case $1 in
	control-plane) phase control-plane all ;;
	etcd) phase etcd local ;;
	kubelet) phase kubelet-start ;; # a dry run leaves the running kubelet alone
	images) "$kubeadm" config images list --config "$dir/config" >"$dir/$1/images" ;;
	migrated) "$kubeadm" config migrate --old-config "$dir/config" >"$dir/$1/migrated" ;;
	esac
}
for part; do
	mkdir "$dir/$part"
	(
		export KUBEADM_INIT_DRYRUN_DIR="$dir/$part"
		render "$part" 2>"$dir/$part.log" ||
			echo "refused $(grep -v '^To see the stack' "$dir/$part.log" | tail -n 1)"
	) &
done
wait
for file in "$dir"/*/*; do
	[ ! -f "$file" ] || printf 'file %s %s\n' "$(base64 -w 0 <"$file")" "${file##*/}"
done
