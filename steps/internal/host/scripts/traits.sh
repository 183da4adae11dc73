# traits MODULE...: print which of the kernel modules are loaded or could be, and what restricts this host's traffic
# and programs. Changes nothing.
for name; do
	if grep -qs "^$name " /proc/modules; then
		echo "loaded $name"
	elif steps=$(modprobe --dry-run --verbose "$name" 2>/dev/null); then
		# A hardening guide's way to forbid a module is to have it installed by the command false.
		printf '%s\n' "$steps" | grep -Eq '^install ([^ ]*/)?(true|false) *$' || echo "loadable $name"
	elif [ -d "/sys/module/$name" ]; then
		echo "loadable $name" # it is built in
	fi
done

[ "$(cat /sys/fs/selinux/enforce 2>/dev/null)" != 1 ] || echo selinux

# kubeadm gives pods the first file where systemd-resolved runs.
resolver=/run/systemd/resolve/resolv.conf
[ -e $resolver ] || resolver=/etc/resolv.conf
awk '$1 == "nameserver" && $2 ~ /^(127\.|::1$)/ { print "loopback-resolver"; exit }' $resolver 2>/dev/null

# A chain that ends by refusing all is a firewall. Kubernetes' own rules refuse only single destinations.
if [ "$(systemctl show firewalld -p ActiveState --value 2>/dev/null)" = active ]; then
	echo "firewall firewalld"
elif rules=$(iptables -w 5 -S INPUT 2>/dev/null) && printf '%s\n' "$rules" |
	grep -Eq '^-P INPUT DROP|^-A INPUT( -m comment --comment ("[^"]*"|[^ ]*))? -j (DROP|REJECT)'; then
	case $rules in *ufw-*) echo "firewall ufw" ;; *) echo "firewall iptables" ;; esac
elif nft --stateless --terse list ruleset 2>/dev/null | awk '
	$1 == "chain" { input = 0 }
	$3 == "hook" && $4 == "input" { input = 1 }
	input && (/policy drop/ || /^[ \t]*(counter )?(drop|reject)/) { found = 1 }
	END { exit !found }'; then
	echo "firewall nftables"
fi
echo read
