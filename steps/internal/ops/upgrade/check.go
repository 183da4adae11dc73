package upgrade

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/rolling"
	"kwiz/steps/internal/phase/supply"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/internal/release"
)

func checkUpgrade(f *cluster.Facts, o Options, u *Facts) finding.List {
	return lists.Distinct(slices.Concat(checkKubernetes(f, o, u), u.checkRuntime(f, o), u.Drain.Check(f)))
}

// checkKubernetes looks at the last hop. Its checks cover all the minors on the way.
func checkKubernetes(f *cluster.Facts, o Options, u *Facts) finding.List {
	hop := u.lastHop()
	if len(hop.Nodes) == 0 {
		return check.Reach(f)
	}
	// No kubelet may get ahead of an API server, so every control plane must be reachable.
	controlPlanes := cluster.NodeNames(lists.Filter(f.Nodes, isControlPlane))
	fs := lists.Filter(check.Reach(f, controlPlanes...), event.Finding.Blocks)
	for _, node := range lists.Reject(hop.Nodes, o.Has) {
		fs.Merge(finding.ControlPlanesFirst, node.Name, "the control plane was not selected, but is upgraded first, "+
			"with its kubelet: no kubelet may be newer than a control plane")
	}
	c := checker{f: rolling.AfterRestarts(f), u: u, from: f.Kubeadm.Version, target: hop.Target}
	check.Supported(&c.List, hop.Target)
	check.Skew(&c.List, f, f.Nodes...)
	c.nodes(hop.Nodes)
	c.targets()
	c.List = append(c.List, rolling.CheckUncordon(f, hop.Kubelets)...)
	if len(hop.ControlPlanes) > 0 {
		c.addons()
		u.Drift.Objects.Check(&c.List, f.Config.Name)
	}
	if u.DryRun {
		u.notRehearsed(&c.List, f.Config.Name)
	}
	return slices.Concat(fs, c.List, u.Inventory.Check())
}

// checker collects what stands in the way of an upgrade from the cluster's version to target.
type checker struct {
	finding.List
	f            *cluster.Facts
	u            *Facts
	from, target release.Version
}

func (c *checker) nodes(nodes []kube.Node) {
	f, restartsAPI := c.f, false
	for _, node := range nodes {
		switch m, why := f.Machines[node.Name], cannotUpgrade(f, node); {
		case why != "":
			c.Add(finding.LeftBehind, node.Name, "%s", why)
		case m == nil:
			c.Add(finding.NotConfigured, node.Name, "this control plane is not in the configuration")
		case m.WasRead():
			check.Identity(&c.List, f, m)
			supply.Check(&c.List, &c.u.Binaries, m, c.target)
			restartsAPI = restartsAPI || node.ControlPlane
			restartsMember := f.StopsMember(m, engine.StaticPods)
			if node.ControlPlane || restartsMember {
				rolling.CheckRestart(&c.List, f, m, node)
			}
			if f.External() && restartsMember {
				check.FewVoters(&c.List, f.Etcd)
			}
		}
	}
	check.ControlPlanes(&c.List, f)
	if c.u.Preflight.Inspections != nil { // otherwise no node can take part, and the preflight was not read
		c.preflight(nodes)
	}
	_, voters := f.Etcd.Voters()
	losesQuorum := !f.Kubeadm.External && f.EtcdProblem == nil && voters <= 2
	if restartsAPI && (len(f.APIServers()) == 1 || losesQuorum) {
		c.Add(finding.ShortOutage, f.Config.Name, "the API will be down while a control plane restarts")
	}
}

// preflight finds what the upgrade would break, however many minors it crosses.
func (c *checker) preflight(nodes []kube.Node) {
	p := c.u.Preflight
	var plugins []string
	for _, node := range nodes {
		m, in := c.f.Machines[node.Name], p.Inspections[node.Name]
		if m == nil || !m.WasRead() || in == nil {
			continue
		}
		c.u.Drift.Nodes[m.Name].Check(&c.List, m.Name)
		check.KubeletStart(&c.List, c.f, m, in, c.u.Drift.Nodes[m.Name].NextKubeletConfig(in.Files[host.KubeletConfig]))
		c.strayManifests(m)
		c.diskSpace(m, in)
		if node.Kubelet.Minor < c.target.Minor {
			c.cgroups(m, in)
			c.runtime(node)
			plugins = append(plugins, in.Networks...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.u.Drift.Unread)) {
		c.Merge(finding.EditsUnknown, name,
			"kwiz cannot compare the current state with what kubeadm would write: %v", c.u.Drift.Unread[name])
	}
	c.keys(p.Keys)
	for _, name := range slices.Sorted(maps.Keys(p.Unread)) {
		c.Merge(finding.Unchecked, name, "kwiz cannot check %s", p.Unread[name])
	}
	if c.from != c.target {
		c.kubeadmApply(p)
	}
	if c.from.Minor >= c.target.Minor {
		return
	}
	for _, api := range p.DeprecatedAPIs {
		if api.Removed.Compare(c.target) <= 0 && api.Removed.Compare(c.from) > 0 {
			c.Add(finding.RemovedAPI, api.Name,
				"a client has used this API since an API server last started, and v1.%d no longer serves it",
				api.Removed.Minor)
		}
	}
	c.etcdVersion()
	cni := "the CNI plugin"
	if slices.Sort(plugins); plugins != nil {
		cni += " (" + finding.Some(slices.Compact(plugins)) + ")"
	}
	c.Add(finding.NetworkPlugin, c.f.Config.Name, "kwiz does not upgrade %s", cni)
}

// strayManifests finds second manifests for kubeadm's static pods, such as an editor's backup.
func (c *checker) strayManifests(m *cluster.Machine) {
	for _, file := range slices.Sorted(maps.Keys(m.Files)) {
		for _, component := range kubeadm.Components {
			own, manifest := m.Manifest(component)
			beside := manifest != nil && file != own && path.Dir(file) == host.Manifests
			if beside && kubeadm.ParseStaticPod(component, m.Files[file]).Exists() {
				c.Add(finding.StrayManifest, m.Name, "%s is a second manifest for %s", file, component)
			}
		}
	}
}

func (c *checker) diskSpace(m *cluster.Machine, in *host.Inspection) {
	const binaryBytes = 256 << 20 // for the three new binaries, beside those that they replace
	need := func(dir string, free, needed int64, what string) {
		if free > 0 && free < needed {
			c.Add(finding.LowDisk, m.Name, "%s has %d MiB free, and needs %d for %s", dir, free>>20, needed>>20, what)
		}
	}
	hops := int64(max(1, c.target.Minor-c.from.Minor))
	if m.Lacks(c.target) != nil {
		need(path.Dir(m.Path(host.Kubeadm)), in.FreeForBinaries, binaryBytes, "the binaries")
	}
	if m.FreeBytes >= supply.MinFreeBytes { // less has a finding already
		need("/var", m.FreeBytes, hops*supply.MinFreeBytes, "the binaries and images of every minor version")
	}
}

// cgroups finds a node on which the new kubeadm and kubelet would refuse to run.
func (c *checker) cgroups(m *cluster.Machine, in *host.Inspection) {
	config := c.u.Preflight.KubeletConfig
	if _, own := prepare.KubeletConfig(m.Facts); own != nil { // as under kubespray
		config = own
	}
	kubelet := struct{ FailCgroupV1 bool }{true}
	_ = yaml.Unmarshal(config, &kubelet) // what cannot be read allows nothing
	allowed := !kubelet.FailCgroupV1 && c.ignores("SystemVerification")
	if in.CgroupV1 && release.Of(c.target).NeedsCgroupV2 && !allowed {
		c.Merge(finding.CgroupV1, m.Name, "the host has cgroup v1, which kubeadm and the kubelet refuse from v1.%d",
			release.Since(func(k release.Kubernetes) bool { return k.NeedsCgroupV2 }))
	}
}

func (c *checker) runtime(node kube.Node) {
	var has release.Version
	name, version, _ := strings.Cut(node.Runtime, "://")
	if _, err := fmt.Sscanf(strings.TrimPrefix(version, "v"), "%d.%d", &has.Major, &has.Minor); err != nil {
		return
	}
	if c.u.Runtime.Has(node.Name) {
		has, version = c.u.Runtime.Version, c.u.Runtime.Version.String()
	}
	switch least, tested := release.Of(c.target).MinContainerd, release.Of(c.target).TestedContainerd; {
	case name == "containerd" && has.Compare(least) < 0:
		since := release.Since(func(k release.Kubernetes) bool { return k.MinContainerd == least })
		c.Merge(finding.RuntimeTooOld, node.Name, "the node has containerd %s, and the kubelet needs %d.%d from v1.%d",
			version, least.Major, least.Minor, since)
	case name == "containerd" && has.Compare(tested) < 0:
		since := release.Since(func(k release.Kubernetes) bool { return k.TestedContainerd == tested })
		c.Merge(finding.RuntimeBehind, node.Name,
			"the node has containerd %s, and v1.%d is tested only with %d.%d or later",
			version, since, tested.Major, tested.Minor)
	case name == "cri-o" && has.Major == 1 && has.Minor < c.target.Minor:
		c.Merge(finding.RuntimeBehind, node.Name,
			"the node has CRI-O %s, which supports only the same minor version of Kubernetes", version)
	}
}

// keys finds those that differ between control planes. One may lack a file, such as the key of an external CA.
func (c *checker) keys(keys map[string]Keys) {
	first := map[string]string{} // by file, the first host to have it
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		for _, file := range slices.Sorted(maps.Keys(keys[name])) {
			if first[file] == "" {
				first[file] = name
			} else if keys[name][file] != keys[first[file]][file] {
				c.Merge(finding.KeysDiffer, name, "%s differs from the file on %s", file, first[file])
			}
		}
	}
}

// kubeadmApply finds what would fail the preflight checks of kubeadm upgrade apply.
func (c *checker) kubeadmApply(p Preflight) {
	if p.PodsRefused != "" && !c.ignores("CreateJob") {
		c.Add(finding.PodsRefused, "kube-system",
			"kubeadm tests the cluster with a pod in kube-system, which would be refused: %s", p.PodsRefused)
	}
	plugins, kind := kubeadm.Unmigrated(p.Corefile), finding.CustomCorefile
	// A patch seldom brings a new CoreDNS, and without one kubeadm has nothing to migrate.
	if c.target.Minor == c.from.Minor || c.ignores("CoreDNSUnsupportedPlugins") {
		kind.Weight = finding.Warns
	}
	if plugins != nil && !slices.Contains(c.u.Addons.Skipped, kubeadm.CoreDNS) {
		c.Add(kind, "kube-system/coredns", "kubeadm cannot migrate the Corefile plugins %s", finding.Some(plugins))
	}
}

// ignores reports whether kubeadm is told to ignore one of its own preflight checks.
func (c *checker) ignores(check string) bool {
	return slices.ContainsFunc(c.f.Config.Kubeadm.IgnorePreflightErrors, func(name string) bool {
		return strings.EqualFold(name, check) || strings.EqualFold(name, "all")
	})
}

// etcdVersion finds members that are too old, among those that kubeadm leaves as they are.
func (c *checker) etcdVersion() {
	least, oldest := release.Of(c.target).MinEtcd, c.f.Etcd.Oldest()
	stays := c.f.External() || c.u.lastHop().Config.EtcdTag != ""
	if stays && !oldest.IsZero() && oldest.Compare(least) < 0 {
		c.Add(finding.EtcdFloor, "etcd", "an etcd member runs %s, and %s needs at least %s", oldest, c.target, least)
	}
}

// targets finds what each hop's own programs have shown to be in the way.
func (c *checker) targets() {
	for _, hop := range c.u.Hops {
		if hop.PullError != nil {
			c.Add(finding.ImagePull.CausedBy(hop.PullError), hop.Samples[0].Name, "%v", hop.PullError)
		}
		switch etcd := hop.Etcd; {
		case etcd.PatchError != nil:
			floor := finding.EtcdFloor
			floor.Weight, floor.Fix = finding.Blocks, "Put the etcd image in the registry, or on the control planes. "+
				"If you override this finding, "+
				"kwiz upgrades the members to the next minor version without that patch release."
			c.Add(floor, "etcd", "%s comes with etcd %s, which needs %s on every member first, but: %v",
				hop.Target, etcd.To, release.EtcdMinors[etcd.To.Minor].MinPeer, etcd.PatchError)
		case !etcd.From.IsZero() && etcd.To.Minor > etcd.From.Minor+1:
			c.Add(finding.EtcdVersion, "etcd",
				"%s comes with etcd %s, which is more than one minor version ahead of %s, which the members run",
				hop.Target, etcd.To, etcd.From)
		}
	}
	c.u.refusals(&c.List)
}

// addons says which are kept, or finds that the first kubeadm on the way cannot be kept from overwriting them.
func (c *checker) addons() {
	first := c.target
	if next := c.from.NextMinor(); next.Minor < c.target.Minor {
		first = next
	}
	if release.Of(first).UpgradePhases {
		c.List = append(c.List, c.u.Addons.Findings...)
	} else if skipped := lists.Without(c.u.Addons.Skipped, c.u.Addons.Absent...); len(skipped) > 0 {
		since := release.Since(func(k release.Kubernetes) bool { return k.UpgradePhases })
		own := finding.OwnAddons.New(c.f.Config.Name,
			"kubeadm before v1.%d always overwrites the cluster's customized %s",
			since, strings.ReplaceAll(strings.Join(skipped, " and "), "addon/", ""))
		c.MergeDiff(own, c.u.Drift.Objects.Of(host.CoreDNSObjects, host.KubeProxyObjects).Edited().Diff())
	}
}
