# withdraw find ADDRESS...: print the pods and services that are set up to hold a floating address. Changes nothing.
# withdraw pods: stop the kubelet, and then the pods that may hold any. kubeadm reset kills them, so they would keep it.
# withdraw stop ADDRESS...: the same, and then stop and disable those that find prints, and stop the API server.
# withdraw release ADDRESS...: the same, and take the addresses off the host if their holder has left them there.
# withdraw undo: start again what stop or release has stopped.
set -u
trap '' HUP PIPE
action=$1 stopped=/var/lib/kwiz/withdrawn
shift
# A holder names the address alone. A client or a listener names it with a port, or in a URL.
alone="(^|[^[:alnum:].:/-])($(printf '%s|' "$@" | sed 's/\./\\./g; s/|$//'))(\$|[^[:alnum:].:-])"

# candidates: print PROCESS CAPABILITIES OWNER for each process that may change the host's addresses (NET_ADMIN).
# The owner is its unit, or the control group of its container.
candidates() {
	grep -sH '^CapEff:.*[13579bdf]...$' /proc/[0-9]*/status | while read -r file capabilities; do
		process=${file%/status:*} owner=
		# shellcheck disable=SC3013 # every sh on Linux has -ef
		[ "$process/ns/net" -ef /proc/self/ns/net ] || continue
		while IFS=: read -r _ controller group; do
			case $controller:$group in
			*kubepods*) owner=$group && break ;;
			*/user@*) ;;
			:*.service | name=systemd:*.service) owner=${group##*/} ;;
			esac
		done <"$process/cgroup"
		case $owner in
		'' | kubelet.* | containerd.* | cri* | docker.* | etcd* | ssh* | cron* | systemd-* | [Nn]etwork*) ;;
		*) echo "$process $capabilities $owner" ;;
		esac
	done 2>/dev/null
}

# settings PROCESS NAME: print its arguments, its variables, the files that the arguments name, and its configuration.
settings() {
	tr '\0' '\n' <"$1/cmdline"
	tr '\0' '\n' <"$1/environ" | grep -Eiv '^([a-z]*_proxy=|KUBERNETES_)'
	for file in $(tr '\0=' '\n' <"$1/cmdline" | sed '1d; /^\//!d; /\/log\//d'); do
		[ ! -f "$1/root$file" ] || head -c 262144 "$1/root$file"
	done
	for file in "$1/root/etc/$2"/* "$1/root/etc/$2"/*/* "$1/root/var/lib/${2%d}/cib/cib.xml"; do
		[ ! -f "$file" ] || head -c 262144 "$file"
	done
}

# holders: print OWNER NAME.
holders() {
	echo "$all" | while read -r process _ owner; do
		read -r name <"$process/comm" && settings "$process" "$name" | grep -aEq "$alone" && echo "$owner $name"
	done 2>/dev/null | awk '!seen[$1]++'
}

# end GROUP...: end the processes of containers as the kubelet would: by SIGTERM, and ten seconds later by SIGKILL.
end() {
	signal=TERM
	for try in $(seq 110); do
		running=$(for group; do grep -slF ":$group" /proc/[0-9]*/cgroup; done | sed 's/[^0-9]//g' | sort -u)
		[ -n "$running" ] || return 0
		[ "$try" != 100 ] || signal=KILL
		for pid in ${signal:+$running}; do kill -s "$signal" "$pid" 2>/dev/null; done
		signal=
		sleep 0.1
	done
}

# stop_unit UNIT: note how to undo that first.
stop_unit() {
	! systemctl is-active --quiet "$1" || echo "start $1" >>$stopped
	systemctl stop "$1" || ! systemctl is-active --quiet "$1" || exit # a host may have no such unit
}

if [ "$action" = undo ]; then
	[ ! -e $stopped ] || while read -r verb unit; do systemctl "$verb" "$unit" || exit; done <$stopped
	rm -f $stopped
	exit
fi

all=$(candidates)
found=
[ $# -eq 0 ] || found=$(holders)
if [ "$action" = find ]; then
	echo "$found" | awk '$1 ~ /\.service$/ { print "service", $1; next } NF { print "pod", $2 }'
	exit
fi

# The CNI plugin and the storage drivers also have SYS_ADMIN. They go on, since kubeadm reset needs them.
pods=$(echo "$all" | awk '$3 ~ "kubepods" && $2 !~ /[2367abef].....$/ { print $3 }'
	echo "$found" | awk '$1 ~ "kubepods" { print $1 }')
mkdir -p "${stopped%/*}"
stop_unit kubelet
for unit in $(echo "$found" | awk '$1 ~ /\.service$/ { print $1 }'); do
	if [ "$(systemctl is-enabled "$unit")" = enabled ]; then
		echo "enable $unit" >>$stopped
		systemctl disable --quiet "$unit" || exit
	fi
	stop_unit "$unit"
done
# shellcheck disable=SC2086 # these paths have no spaces
end $pods
[ "$action" != pods ] || exit 0

if [ "$action" = release ] && [ -n "$found" ]; then
	for address; do
		ip -o addr show | awk -v address="$address/" 'index($4, address) == 1 { print $4, $2 }' |
			while read -r prefix device; do ip addr del "$prefix" dev "$device" && echo "took $prefix off $device"; done
	done
fi
# shellcheck disable=SC2013,SC3013 # these paths have no spaces, and every sh on Linux has -ef
for comm in $(grep -slx kube-apiserver /proc/[0-9]*/comm); do
	process=${comm%/comm}
	[ ! "$process/ns/net" -ef /proc/self/ns/net ] || kill -s TERM "${process##*/}"
done
exit 0
