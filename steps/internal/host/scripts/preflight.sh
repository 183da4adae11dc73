# preflight KUBEADM DIR...: run the preflight checks of kubeadm join. Standard input has a line "BASE64 PATH" for each
# file that they need: the configuration, which has no PATH, and files in the DIRs. Only kubeadm sees these files.
set -eu
kubeadm=$1
shift
PATH=$PATH:${kubeadm%/*} # kubeadm runs the kubelet, which is beside it
work=$(mktemp -d /run/kwiz-preflight.XXXXXX)
trap 'while read -r dir; do rmdir "$dir" 2>/dev/null || true; done <"$work/made"; rm -rf "$work"' EXIT
trap exit HUP PIPE TERM
: >"$work/made"
for dir; do
	missing=$dir
	while [ ! -e "$missing" ]; do
		echo "$missing" >>"$work/made"
		missing=${missing%/*}
		missing=${missing:-/}
	done
	mkdir -p "$dir"
done

# shellcheck disable=SC2016 # the inner shell expands them
unshare --mount sh -euc 'kubeadm=$1 config=$2
	shift 2
	for dir; do mount -t tmpfs -o mode=700 kwiz "$dir"; done
	while read -r content path; do
		path=${path:-$config}
		mkdir -p "${path%/*}"
		printf %s "$content" | base64 -d >"$path"
	done
	exec "$kubeadm" join phase preflight --config "$config"' preflight "$kubeadm" "$work/config" "$@"
