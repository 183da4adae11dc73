# image NAME: pull an image, unless the runtime has it.
if command -v crictl >/dev/null; then
	crictl inspecti -q "$1" >/dev/null 2>&1 || crictl pull "$1"
else
	ctr -n k8s.io images list -q | grep -qxF "$1" || ctr -n k8s.io images pull "$1" >/dev/null
fi || { echo "failed to pull image $1" >&2; exit 1; }
