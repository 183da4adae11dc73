# image NAME: pull an image, unless the runtime has it.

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
else
	ctr -n k8s.io images list -q | grep -qxF "$1" || pull "$1"
fi || { echo "failed to pull image $1" >&2; exit 1; }
