package join

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
)

// CheckPodCIDRs finds whether the controller manager has a pod CIDR left for each joining node.
func CheckPodCIDRs(fs *finding.List, f *cluster.Facts, joining []*cluster.Machine) {
	joining = lists.Filter(joining, func(m *cluster.Machine) bool { _, exists := f.Node(m.Name); return !exists })
	if len(joining) == 0 || len(f.APIServers()) == 0 {
		return
	}
	manager := f.APIServers()[0].StaticPod(kubeadm.ControllerManager)
	// A node that works without one has a CNI plugin with its own IPAM.
	doesWithout := func(n kube.Node) bool { return n.Ready() && len(n.PodCIDRs) == 0 }
	if manager.Flag("allocate-node-cidrs") != "true" || slices.ContainsFunc(f.Nodes, doesWithout) {
		return
	}
	for _, text := range manager.List("cluster-cidr") {
		whole, err := netip.ParsePrefix(text)
		family, size := "ipv6", "64"
		if whole.Addr().Is4() {
			family, size = "ipv4", "24"
		}
		const flag = "node-cidr-mask-size"
		bits, _ := strconv.Atoi(cmp.Or(manager.Flag(flag+"-"+family), manager.Flag(flag), size))
		if err != nil || bits < whole.Bits() || bits-whole.Bits() > 16 {
			continue
		}
		if free := 1<<(bits-whole.Bits()) - takenCIDRs(f.Nodes, whole, bits); free < len(joining) {
			fs.Add(finding.NoPodCIDR, finding.Some(cluster.Names(joining)),
				"the pod subnet %s has %d pod CIDRs of /%d left, for %d new nodes", whole, free, bits, len(joining))
		}
	}
}

func takenCIDRs(nodes []kube.Node, whole netip.Prefix, bits int) int {
	taken := map[netip.Prefix]bool{}
	for _, node := range nodes {
		for _, text := range node.PodCIDRs {
			if own, err := netip.ParsePrefix(text); err == nil && whole.Contains(own.Addr()) {
				taken[netip.PrefixFrom(own.Addr(), bits).Masked()] = true
			}
		}
	}
	return len(taken)
}
