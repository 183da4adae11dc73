# setup ADDRESSES PATH...: print how this host is set up to be a node, a fact a line; its own address on the way
# to each of ADDRESSES; and the small files at or below each PATH. Changes nothing.
addresses=$1 newline='
'
shift
grep -qsw overlay /proc/filesystems && echo "module overlay"
[ -d /proc/sys/net/bridge ] && echo "module br_netfilter"
awk '$1 == "overlay" || $1 == "br_netfilter" { print "loaded", $1 }' /proc/modules 2>/dev/null
grep -hsxE ' *(overlay|br_netfilter) *' /etc/modules /etc/modules-load.d/*.conf /lib/modules-load.d/*.conf |
	sed 's/^ */listed /'

# dash's read takes a byte at a time, and these files end after the first read, so cat reads them.
for key in net/ipv4/ip_forward net/ipv6/conf/all/forwarding net/ipv4/ip_local_reserved_ports \
	net/bridge/bridge-nf-call-iptables net/bridge/bridge-nf-call-ip6tables; do
	value=$(cat "/proc/sys/$key") && echo "sysctl $key $value"
done 2>/dev/null
grep -HsE '^\s*-?net[./].*(forward|bridge-nf-call|accept_ra|reserved_ports)' \
	/lib/sysctl.d/*.conf /run/sysctl.d/*.conf /etc/sysctl.d/*.conf | sed 's/^/at-boot /'
for link in $(ip -6 route show default proto ra 2>/dev/null | sed -n 's/.* dev \([^ ]*\).*/\1/p'); do
	value=$(cat "/proc/sys/net/ipv6/conf/$link/accept_ra") && echo "sysctl net/ipv6/conf/$link/accept_ra $value"
done
ss -Hltnp 2>/dev/null |
	sed -n 's/^[^ ]* *[^ ]* *[^ ]* *[^ ]*:\([0-9]*\) .*users:(("\([^"]*\)",pid=\([0-9]*\).*/\1 \2 (process \3)/p' |
	sed 's/^/listener /'
for address in $addresses; do
	ip -o route get "$address" 2>/dev/null | sed -n "s/.* src \([^ ]*\).*/route $address \1/p"
done

[ "$(grep -cs . /proc/swaps)" -gt 1 ] 2>/dev/null && echo swapping
[ -z "${https_proxy-}${HTTPS_PROXY-}${http_proxy-}${HTTP_PROXY-}" ] || echo proxied
for dir in /usr/local /opt; do
	[ ! -d $dir ] || [ -w $dir ] || [ -w $dir/bin ] || echo "read-only $dir"
done

# The containerd that counts is the one that its unit starts, with the file that the unit names.
unit=$(systemctl show containerd -p ActiveState -p UnitFileState -p FragmentPath -p DropInPaths \
	-p ExecStart -p Environment -p MainPID 2>/dev/null)
property() {
	value=
	case $newline$unit in *"$newline$1="*) value=$newline$unit && value=${value#*"$newline$1="} ;; esac
	value=${value%%"$newline"*}
}
property ExecStart
words=${value#*"argv[]="}
words=${words%% ; *}
case $words in *\$*) # systemd shows variables unexpanded
	property MainPID
	[ ! -r "/proc/$value/cmdline" ] || words=$(tr '\0' ' ' <"/proc/$value/cmdline")
	;;
esac
config='' previous=''
for word in $words; do
	case $previous in -c | --c | -config | --config) config=$word ;; esac
	case $word in
	-c=* | --c=* | -config=* | --config=*) config=${word#*=} ;;
	*/containerd) [ ! -f "$word" ] || PATH=${word%/*}:$PATH ;;
	esac
	previous=$word
done
case $config in \$*)
	name=$(echo "$config" | tr -d '$\173\175') config=
	property Environment
	for word in $value; do
		[ "${word%%=*}" != "$name" ] || config=${word#*=}
	done
	;;
esac

for name in containerd containerd-shim-runc-v2 ctr runc crictl nerdctl iptables conntrack ip; do
	path=$(command -v $name) && echo "program $name $path"
done
plugin_dirs='' unit_files=''
if command -v containerd >/dev/null; then
	dump=$(containerd ${config:+--config "$config"} config dump 2>/dev/null)
	printf 'effective %s\n' "$(printf %s "$dump" | base64 -w 0)"
	plugin_dirs=$(printf '%s\n' "$dump" | sed -n "/^ *bin_dirs* *=/{ s/^[^=]*=//; p; }" | tr "[]'\"," '     ')
	[ -z "$config" ] || echo "config $config"
	for name in ActiveState UnitFileState FragmentPath; do
		property $name
		echo "unit $name=$value"
	done
	unit_files=$value
	property DropInPaths
	for path in $value; do
		grep -qsF -e ExecStart= ${config:+-e "$config"} "$path" && echo "launcher $path" && unit_files="$unit_files $path"
	done
	property ActiveState
	if [ "$value" = active ] && command -v ctr >/dev/null; then
		ctr --timeout 20s plugins list 2>/dev/null | grep -Eq '^io.containerd.grpc.v1 +cri .* ok *$' || echo cri-down
	fi
	# containerd makes its socket as it starts, so a newer file is one that it has not read.
	[ -z "$(find "${config:-/etc/containerd/config.toml}" /etc/containerd/conf.d \
		/etc/systemd/system/containerd.service.d -type f -newer /run/containerd/containerd.sock 2>/dev/null)" ] || echo outdated
fi
for dir in $plugin_dirs /opt/cni/bin /usr/lib/cni /usr/libexec/cni; do
	for path in "${dir%/}"/*; do
		[ ! -f "$path" ] || [ ! -x "$path" ] || echo "plugin $path"
	done
done

# shellcheck disable=SC2086 # unit_files is a list of paths
set -- /etc/fstab /etc/containerd/config.toml ${config:+"$config"} $unit_files "$@"
find -L "$@" -type f -size -1025k -printf '%m %p\n' 2>/dev/null | head -n 500 |
	while read -r mode path; do
		printf 'file %s ' "$mode"
		base64 -w 0 2>/dev/null <"$path"
		printf ' %s\n' "$path"
	done
exit 0
