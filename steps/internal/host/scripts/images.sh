# images KUBEADM [IMAGE]: pull the control plane's images if any is missing, or if IMAGE is.
# Standard input is kubeadm's configuration.
set -eu
kubeadm=$1
config=$(mktemp /run/kwiz-images.XXXXXX)
trap 'rm -f "$config"' EXIT
trap 'exit 1' HUP PIPE TERM
cat >"$config"

present() { crictl inspecti -q "$1" || ctr -n k8s.io images ls -q | grep -qxF "$1"; } >/dev/null 2>&1

images=${2:-$("$kubeadm" config images list --config "$config")}
for image in $images; do
	if ! present "$image"; then
		echo "$image is missing"
		"$kubeadm" config images pull --config "$config" && exit
		# kubeadm pulls them all, and names the first that fails, even if the host has that one.
		present "$image" || echo "failed to pull image $image, which the host does not have" >&2
		exit 1
	fi
	echo "$image is present"
done
