# inspect KUBEADM ETCD_DIR: print what an upgrade needs to know beyond the probe, a fact a line. Changes nothing.
# On a control plane, standard input is kubeadm's configuration; ETCD_DIR is empty where etcd is not kubeadm's.
kubeadm=$1 data=$2 config=$(cat)

grep -Eq '^[^ ]+ [^ ]+ cgroup [^ ]*memory' /proc/mounts && echo cgroup-v1
for file in /etc/cni/net.d/*.conf*; do
	[ ! -f "$file" ] || echo "network ${file##*/}"
done

# Only the flags' names are printed, because their values may be secret.
flags() {
	grep -v '^[[:space:]]*[#;]' | grep -Eo '(^|[^[:alnum:]-])--[a-z][a-z0-9-]+' | sed 's/^[^-]*--//' |
		while read -r flag; do echo "flag $flag $1"; done
}
unit=$(systemctl show kubelet -p ExecStart -p Environment -p EnvironmentFiles)
printf '%s\n' "$unit" | flags kubelet.service
printf '%s\n' "$unit" | sed -n 's/^EnvironmentFiles\{0,1\}=\(.*\) (ignore_errors=.*/\1/p' | while read -r file; do
	# shellcheck disable=SC2094 # flags only prints the name
	[ ! -f "$file" ] || flags "$file" <"$file"
done

free() { df -Pk "$2" 2>/dev/null | awk -v what="$1" 'NR == 2 { print what, $4 }'; }
free programs "${kubeadm%/*}"
[ -n "$config" ] || exit 0
free backups /etc/kubernetes/tmp | grep . || free backups /etc/kubernetes
[ -z "$data" ] || du -sk "$data" | awk '{ print "etcd", $1 }'

# Render the manifests as kubeadm would write them now.
dir=$(mktemp -d /run/kwiz-inspect.XXXXXX) || exit
trap 'rm -rf "$dir"' EXIT
printf '%s\n' "$config" >"$dir/config"
render() {
	mkdir "$dir/$1"
	KUBEADM_INIT_DRYRUN_DIR=$dir/$1 "$kubeadm" init phase "$1" "$2" --config "$dir/config" --dry-run \
		>/dev/null 2>"$dir/$1.log" ||
		echo "unrendered $(grep -v '^To see the stack' "$dir/$1.log" | tail -n 1)"
}
render control-plane all &
[ -z "$data" ] || render etcd local
wait
find "$dir" -name '*.yaml' | while read -r file; do
	printf 'manifest %s %s\n' "${file##*/}" "$(base64 <"$file" | tr -d '\n')"
done
