# image NAME [ahead]: pull an image, unless the runtime has it.
# With ahead, the kubelet would pull it anyway, so nothing is pulled in a way that the runtime's settings do not name.

# ctr knows of containerd's mirrors and of the registries' CAs only when it is given their directory.
pull() {
	for dir in $(containerd config dump | sed -n 's/^ *config_path = //p' | tr "'\":" '   '); do
		if [ -d "$dir" ]; then
			set -- --hosts-dir "$dir" "$1"
			break
		fi
	done
	ctr -n k8s.io images pull "$@" >/dev/null
}

if command -v crictl >/dev/null; then
	crictl inspecti -q "$1" >/dev/null 2>&1 || crictl pull "$1"
elif [ -n "${2-}" ] && { ! command -v ctr >/dev/null || containerd config dump | grep -q '^ *endpoint = \[.*http'; }; then
	echo "left $1 to the kubelet"
else
	ctr -n k8s.io images list -q | grep -qxF "$1" || pull "$1"
fi || { echo "failed to pull image $1" >&2; exit 1; }
