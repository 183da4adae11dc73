# render KUBEADM PART...: print what kubeadm would make of the configuration on standard input. Changes nothing.
# A PART is control-plane or etcd (their manifests), kubelet (its files), images, migrated (the configuration
# in the newest version that this kubeadm knows), validate, or a phase that writes objects in the API.
kubeadm=$1
shift
[ -x "$kubeadm" ] || { echo "cannot run $kubeadm" >&2; exit 1; }
dir=$(mktemp -d /run/kwiz-render.XXXXXX) || exit
trap 'rm -rf "$dir"' EXIT
trap 'exit 1' HUP PIPE TERM
cat >"$dir/config"

phase() { "$kubeadm" init phase "$@" --config "$dir/config" --dry-run; }
# The dry run of such a phase wants a kubeconfig, and gets one that leads nowhere.
objects() {
	printf '%s\n' 'current-context: c' 'contexts: [{name: c, context: {cluster: c}}]' \
		'clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}]' >"$dir/$1/admin.conf"
	phase "$@" >"$dir/$1/$1" && rm "$dir/$1/admin.conf"
}
render() {
	case $1 in
	control-plane) phase control-plane all ;;
	etcd) phase etcd local ;;
	kubelet) phase kubelet-start ;; # a dry run leaves the running kubelet alone
	coredns | kube-proxy) "$kubeadm" init phase addon "$1" --config "$dir/config" --print-manifest >"$dir/$1/$1" ;;
	bootstrap-token) objects "$1" ;;
	upload-config) objects "$1" all ;;
	images) "$kubeadm" config images list --config "$dir/config" >"$dir/$1/images" ;;
	validate) "$kubeadm" config validate --config "$dir/config" ;;
	migrated) "$kubeadm" config migrate --old-config "$dir/config" >"$dir/$1/migrated" ;;
	esac
}
for part; do
	mkdir "$dir/$part"
	(
		export KUBEADM_INIT_DRYRUN_DIR="$dir/$part"
		render "$part" >/dev/null 2>"$dir/$part.log" ||
			echo "refused $(grep -v '^To see the stack' "$dir/$part.log" | tail -n 1)"
	) &
done
wait
for file in "$dir"/*/*; do
	[ ! -f "$file" ] || printf 'file %s %s\n' "$(base64 -w 0 <"$file")" "${file##*/}"
done
