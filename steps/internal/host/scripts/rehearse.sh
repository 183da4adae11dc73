# rehearse KUBEADM ARGUMENT...: run a kubeadm upgrade that changes nothing on this host, such as a dry run.
# Standard input has a line ":BASE64 kubeconfig" if it is to use one, and a line ":BASE64 patches/NAME" for each patch.
set -eu
kubeadm=$1
shift
dir=$(mktemp -d /run/kwiz-rehearse.XXXXXX)
trap 'rm -rf "$dir"' EXIT
trap 'exit 1' HUP PIPE TERM
mkdir "$dir/patches" "$dir/out"
while read -r content file; do
	printf %s "${content#:}" | base64 -d >"$dir/$file"
done
[ ! -f "$dir/kubeconfig" ] || set -- "$@" "--kubeconfig=$dir/kubeconfig"
rmdir "$dir/patches" 2>/dev/null || set -- "$@" "--patches=$dir/patches"
# It would print the manifests, in which there may be secrets.
KUBEADM_UPGRADE_DRYRUN_DIR=$dir/out PATH=$PATH:${kubeadm%/*} "$kubeadm" upgrade "$@" >/dev/null
