# etcd-host: print the facts that are slow to gather and matter only to etcd's membership. Changes nothing.
PATH=$PATH:/opt/puppetlabs/bin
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
if command -v puppet >/dev/null; then
	settings=$(puppet config print --section agent \
		hostcert hostprivkey localcacert resourcefile client_datadir agent_catalog_run_lockfile)
	printf '%s\n' "$settings" | sed -n 's,^\([a-z_]*\) = ,puppet-\1 ,p'
	setting() { printf '%s\n' "$settings" | sed -n "s,^$1 = ,,p"; }
	# A resource's title need not be its path, which only the cached catalog has.
	{
		sed -n 's/^\(concat_\)\{0,1\}file\[\(.*\)\]$/\2/p' "$(setting resourcefile)"
		grep -ho '"path": *"[^"]*"' "$(setting client_datadir)"/catalog/*.json | cut -d '"' -f 4
	} 2>/dev/null | grep -i etcd | sed 's/^/managed /'
fi
exit 0
