# setup ADDRESSES PATH...: print how this host is set up to be a node, a fact a line; its own address on the way
# to each of ADDRESSES; and the small files at or below each PATH. Changes nothing.
addresses=$1
shift
grep -qsw overlay /proc/filesystems && echo "module overlay"
[ -d /proc/sys/net/bridge ] && echo "module br_netfilter"
awk '$1 == "overlay" || $1 == "br_netfilter" { print "loaded", $1 }' /proc/modules 2>/dev/null
grep -hsxE ' *(overlay|br_netfilter) *' /etc/modules /etc/modules-load.d/*.conf /lib/modules-load.d/*.conf |
	sed 's/^ */listed /'

# dash's read takes a byte at a time, and these files end after the first read, so cat reads them.
for key in net/ipv4/ip_forward net/ipv6/conf/all/forwarding \
	net/bridge/bridge-nf-call-iptables net/bridge/bridge-nf-call-ip6tables; do
	value=$(cat "/proc/sys/$key") && echo "sysctl $key $value"
done 2>/dev/null
grep -HsE '^\s*-?net[./].*(forward|bridge-nf-call|accept_ra)' \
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
for name in containerd containerd-shim-runc-v2 ctr runc iptables conntrack ip; do
	path=$(command -v $name) && echo "program $name $path"
done
for name in loopback bridge host-local ptp portmap bandwidth firewall tuning; do
	for path in /opt/cni/bin/$name /usr/lib/cni/$name /usr/libexec/cni/$name; do
		[ ! -x "$path" ] || echo "plugin $path"
	done
done

if command -v containerd >/dev/null; then
	printf 'effective '
	containerd config dump 2>/dev/null | base64 -w 0
	echo
	systemctl show containerd -p ActiveState -p UnitFileState -p FragmentPath | sed 's/^/unit /'
	# containerd makes its socket as it starts, so a newer file is one that it has not read.
	find /etc/containerd/config.toml /etc/systemd/system/containerd.service.d -type f \
		-newer /run/containerd/containerd.sock 2>/dev/null | grep -q . && echo outdated
fi

find -L /etc/fstab /etc/containerd/config.toml "$@" -type f -size -1025k -printf '%m %p\n' 2>/dev/null | head -n 500 |
	while read -r mode path; do
		printf 'file %s ' "$mode"
		base64 -w 0 2>/dev/null <"$path"
		printf ' %s\n' "$path"
	done
exit 0
