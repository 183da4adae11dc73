package check

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/release"
)

const (
	maxClockSkew = time.Minute
	minFreeBytes = 1 << 30 // the programs twice over, and a control plane's images
)

// joining finds what stands in the way of joining the machine as a node.
func (fs *Findings) joining(f *cluster.Facts, m *cluster.Machine) {
	node, _ := f.Node(m.Name)
	switch {
	case m.Is(config.Etcd) && !m.IsPlane() && !f.External():
		fs.add(stackedEtcd, m.Name, "this cluster's etcd is stacked: its members are on the control planes")
	case m.IsKubernetes() && f.Standalone:
		fs.add(noAPI, f.Config.Name, "%s cannot become a node: %v", m.Name, f.APIProblem)
	case m.Facts == nil || !m.IsKubernetes():
	case !f.Joined(m):
		fs.newcomer(f, m)
	case node.ControlPlane && !m.IsPlane():
		fs.add(otherRole, m.Name, "it has joined already, as a control plane")
	case !node.ControlPlane && m.IsPlane():
		fs.add(otherRole, m.Name, "it has joined already, as a worker")
	}
}

// HasLeftovers reports whether the machine holds an install that is not a join of kwiz's own in progress.
func HasLeftovers(f *cluster.Facts, m *cluster.Machine) bool {
	if m.Facts == nil || m.Jobs[host.Join] != "" {
		return false
	}
	keepsMember := m.Is(config.Etcd) && m.EtcdUnit.Unit != "" || f.External() && f.RunsMember(m)
	return slices.ContainsFunc(m.Traces, func(trace string) bool { return !keepsMember || !strings.Contains(trace, "/etcd") })
}

// ownMember finds what a join would do to a member that the machine runs already.
func (fs *Findings) ownMember(f *cluster.Facts, m *cluster.Machine) {
	if !f.External() && m.IsPlane() || !f.RunsMember(m) { // a stacked one is taken out before a reset
		return
	}
	member, _ := f.Member(m)
	needsReset := HasLeftovers(f, m) || m.Jobs[host.Join] == host.Unfinished
	switch {
	case f.EtcdProblem != nil:
		fs.add(quorum, "etcd", "%v", f.EtcdProblem)
	case needsReset && f.ResetDestroysMember(m):
		kind := quorum
		kind.Fix = "Run kwiz node remove " + m.Name + ", which takes the member out safely. Then add the host again."
		fs.add(kind, m.Name, "it must be reset before it joins, and kubeadm reset would destroy its etcd member %s", member)
	case m.MemberStopsWith(engine.StaticPods):
		fs.spare(f.Etcd, member, m.Name)
	}
}

// newcomer finds what would keep m from joining.
func (fs *Findings) newcomer(f *cluster.Facts, m *cluster.Machine) {
	if other, found := otherNode(f, m); found {
		fs.add(alreadyNode, m.Name, "the machine at %s has the machine ID or the address of the node %s", m.Address, other.Name)
		return
	}
	if node, exists := f.Node(m.Name); exists && (m.Jobs[host.Join] == "" || !f.IsNode(m)) {
		fs.add(nameTaken, m.Name, "the cluster has a node of this name, at %s, and this host is not joined as it", some(node.Addresses))
	}
	if i := slices.IndexFunc(f.Nodes, func(n kube.Node) bool { return n.Name != m.Name && strings.EqualFold(n.UUID, m.UUID) }); i >= 0 && m.UUID != "" {
		fs.add(sameUUID, m.Name, "it has the product_uuid of the node %s", f.Nodes[i].Name)
	}
	switch {
	case m.Foreign:
		fs.add(leftovers, m.Name, "it is a node of another cluster")
	case HasLeftovers(f, m):
		fs.add(leftovers, m.Name, "an earlier install left %s", some(m.Traces))
	case m.Jobs[host.Join] == "":
		fs.ports(f, m)
	}
	if !m.Systemd {
		fs.add(noSystemd, m.Name, "systemd is not running")
	}
	fs.ownMember(f, m)
	fs.preparation(f, m)
	if m.ClosedRoutes != nil {
		fs.add(noRoute, m.Name, "there is no way from %s", some(m.ClosedRoutes))
	}
	fs.clock(m, f.ControlPlanes()[0])
	fs.programs(m, f.Kubeadm.Version)
	for _, plane := range f.ControlPlanes() {
		if v := plane.APIServer().Version(); !v.IsZero() && v.Minor < f.Kubeadm.Version.Minor {
			fs.add(versionSkew, plane.Name, "its API server is still at %s, behind the kubelet %s that would join", v, f.Kubeadm.Version)
		}
	}
	if m.Is(config.ControlPlane) {
		fs.newControlPlane(f, m)
	}
}

func (fs *Findings) ports(f *cluster.Facts, m *cluster.Machine) {
	needed := []int{10250}
	if m.Is(config.ControlPlane) {
		api, _ := strconv.Atoi(f.ControlPlanes()[0].APIServer().Port())
		needed = append(needed, api, 10257, 10259)
	}
	if m.IsPlane() && !f.External() {
		needed = append(needed, 2379, 2380)
	}
	for _, port := range needed {
		if slices.Contains(m.Ports, port) {
			fs.add(portTaken, m.Name, "port %d is in use by %s", port, listener(m, port))
		}
	}
}

func listener(m *cluster.Machine, port int) string {
	if m.Setup != nil && m.Setup.Listeners[strconv.Itoa(port)] != "" {
		return m.Setup.Listeners[strconv.Itoa(port)]
	}
	return "a program that ss -ltnp names"
}

func (fs *Findings) clock(m, peer *cluster.Machine) {
	if skew := m.ClockAhead - peer.ClockAhead; skew.Abs() > maxClockSkew {
		fs.add(clockSkew, m.Name, "its clock is %v off that of %s", skew.Abs().Round(time.Second), peer.Name)
	}
}

func (fs *Findings) newControlPlane(f *cluster.Facts, m *cluster.Machine) {
	if f.Kubeadm.Endpoint == "" {
		fs.add(noEndpoint, f.Config.Name, "the cluster has no controlPlaneEndpoint, so kubeadm will not join a second control plane")
	}
	fs.peerSource(f, m)
	if own, isMember := f.Member(m); isMember && !f.External() && m.Jobs[host.Join] == "" && !own.Version.IsZero() {
		fs.add(quorum, m.Name, "it runs the etcd member %s already, without being a node; remove it first", own)
	}
}

// programs finds what would keep a machine from getting the programs of version v.
func (fs *Findings) programs(m *cluster.Machine, v release.Version) {
	if m.Lacks(v) == nil {
		return
	}
	switch {
	case errors.Is(m.MirrorProblem, host.ErrChecksum):
		fs.add(wrongChecksum, v.String(), "%v", m.MirrorProblem)
	case m.MirrorProblem != nil && !m.Downloader:
		fs.add(noDownloader, m.Name, "it has nothing to download with, and %v", m.MirrorProblem)
	case m.MirrorProblem != nil:
		fs.merge(mirrorFailed, m.Name, "%v", m.MirrorProblem)
	}
	if m.FreeBytes < minFreeBytes {
		fs.add(lowDisk, m.Name, "/var has %d MiB free, and needs %d", m.FreeBytes>>20, minFreeBytes>>20)
	}
	if m.Supply.PackageProblem != nil {
		fs.merge(packagedInstall, m.Name, "%v", m.Supply.PackageProblem)
	}
}
