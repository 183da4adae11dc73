# old-bridges: delete the CNI plugins' bridges that have no ports. kubeadm reset leaves them with an address from the
# node's old pod CIDR, with which no pod starts. The plugin makes them again.
for bridge in cni0 kube-bridge; do
	if ports=$(ip -o link show master $bridge 2>/dev/null) && [ -z "$ports" ]; then
		ip link delete $bridge type bridge && echo "deleted the unused bridge $bridge"
	fi
done
exit 0
