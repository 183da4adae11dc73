# etcd-host: print the facts that are slow to gather and matter only to etcd's membership. Changes nothing.
echo "hostname $(uname -n)"
echo "fqdn $(timeout 5 hostname -f 2>/dev/null)"
if command -v apt-cache >/dev/null; then
	echo apt
	apt-cache madison etcd-server 2>/dev/null | awk '/Packages$/ { print "candidate", $3 }'
fi
if [ -e /etc/kubernetes/manifests/etcd.yaml ]; then
	systemctl show kubelet -p FragmentPath -p DropInPaths -p EnvironmentFiles -p ExecStart |
		grep -Eo '(Paths?=|Files=|--config[= ]| )/(etc|lib|usr/lib|var/lib/kubelet)/[^ ]*' | sed 's|^[^/]*||' |
		while read -r path; do [ ! -f "$path" ] || echo "kubelet-file $path"; done
fi
exit 0
