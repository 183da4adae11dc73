package upgrade

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
)

// Hop is what is left of an upgrade by a patch or by one minor, wherever an earlier run stopped.
type Hop struct {
	From, Target release.Version

	Nodes         []kube.Node        // all that are not finished
	Machines      []*cluster.Machine // those of them that can take part
	First         *cluster.Machine   // where kubeadm upgrade apply has yet to run, if anywhere
	ControlPlanes []*cluster.Machine // whose static pods are not finished; First comes first
	Kubelets      []*cluster.Machine // whose kubelets are not finished; the control planes come first
	NeedDrain     []string           // those of them whose kubelet is still the old one
	Early         []*cluster.Machine // those workers whose kubelet came to Target without kubeadm

	// What Target's own programs have said on the Samples.
	Samples          []*cluster.Machine
	Config           kubeadm.ClusterConfig // as its kubeadm will find it
	Images           kubeadm.Images        // nil if its kubeadm gave no answer
	PullError        error
	DropsSandboxFlag bool // its kubeadm no longer writes kubeadm.SandboxFlag
	Etcd             EtcdPlan
	Verdicts         map[string]Verdict // by host
}

// takesPart includes every control plane, whichever nodes were chosen: no kubelet may get ahead of one.
func (o Options) takesPart(node kube.Node) bool { return node.ControlPlane || o.Has(node) }

func isControlPlane(node kube.Node) bool { return node.ControlPlane }

// NewHop finds what is left to do on the way to target.
func NewHop(f *cluster.Facts, o Options, target release.Version) *Hop {
	hop := &Hop{From: f.Kubeadm.Version, Target: target}
	if servers := f.APIServers(); f.Kubeadm.Version != target {
		// An apply that was cut short is continued where it began.
		hop.First = servers[max(0, slices.IndexFunc(servers, (*cluster.Machine).Upgrading))]
	}
	nodes := lists.Filter(f.Nodes, o.takesPart)
	for _, node := range slices.Concat(lists.Filter(nodes, isControlPlane), lists.Reject(nodes, isControlPlane)) {
		m := f.Machines[node.Name]
		read := m != nil && m.WasRead()
		podsLeft := node.ControlPlane && read &&
			(m == hop.First || !step.ControlPlaneAt(m.Facts, target) || m.Upgrading())
		early := read && isEarly(hop, node, m)
		interrupted := node.TempCordoned ||
			read && (m.APIOverride || m.Jobs[host.KubeletTrial] != "" || !node.ControlPlane && m.Upgrading())
		// A kubelet that is beyond this hop already waits for a later one.
		kubeletLeft := node.Kubelet.Compare(target) < 0 || node.Kubelet == target && (early || interrupted)
		if !podsLeft && !kubeletLeft {
			continue
		}
		hop.Nodes = append(hop.Nodes, node)
		if !node.Kubelet.IsZero() && node.Kubelet.Compare(hop.From) < 0 {
			hop.From = node.Kubelet
		}
		if !read || cannotUpgrade(f, node) != "" {
			continue
		}
		hop.Machines = append(hop.Machines, m)
		if m == hop.First {
			hop.ControlPlanes = slices.Insert(hop.ControlPlanes, 0, m)
		} else if podsLeft {
			hop.ControlPlanes = append(hop.ControlPlanes, m)
		}
		if kubeletLeft {
			hop.Kubelets = append(hop.Kubelets, m)
		}
		if node.Kubelet.Compare(target) < 0 {
			hop.NeedDrain = append(hop.NeedDrain, node.Name)
		}
		if early {
			hop.Early = append(hop.Early, m)
		}
	}
	return hop
}

// isEarly reports whether a worker has the hop's kubelet, though the hop's kubeadm cannot have upgraded it:
// the cluster is not at that version yet, or the worker lacks that kubeadm. An unattended update does this.
func isEarly(hop *Hop, node kube.Node, m *cluster.Machine) bool {
	own := m.Binary(host.Kubeadm).Version
	return !node.ControlPlane && node.Kubelet == hop.Target &&
		(hop.First != nil || !own.IsZero() && own.Compare(hop.Target) < 0)
}

// findHops lists the rest of an upgrade that has begun, and then a hop for each minor. Or it finds why it cannot.
func findHops(ctx context.Context, s *cluster.Survey, o Options) (hops []*Hop, fs finding.List) {
	f, target := s.Facts, release.Reported(o.Version)
	stays := func(name string) bool {
		node, _ := f.Node(name)
		return !o.takesPart(node) || cannotUpgrade(f, node) != ""
	}
	if skew := CheckSkew(f, target, stays); skew != nil {
		return nil, skew
	}
	oldest, newest := controlPlaneVersions(f)
	unfinished := func(n kube.Node) bool { return !stays(n.Name) && lags(n, newest.Minor) }
	if target.Minor > newest.Minor && (oldest.Minor < newest.Minor || slices.ContainsFunc(f.Nodes, unfinished)) {
		hops = append(hops, NewHop(f, o, newest))
	}
	for minor := newest.NextMinor(); minor.Minor < target.Minor; minor = minor.NextMinor() {
		via, err := releaseOf(ctx, s, minor, o.Via)
		if via.IsZero() {
			why := cmp.Or(err, errors.New("the mirror has no release of that minor version"))
			fs.Add(finding.VersionSkew, target.String(), "v%d.%d cannot be skipped, and %v",
				minor.Major, minor.Minor, why)
			return nil, fs
		}
		hops = append(hops, NewHop(f, o, via))
	}
	return append(hops, NewHop(f, o, target)), nil
}

// releaseOf chooses the release of a minor that is only passed through: one of via, or the mirror's newest.
func releaseOf(ctx context.Context, s *cluster.Survey, minor release.Version, via []string) (release.Version, error) {
	for _, v := range lists.Map(via, release.Reported) {
		if v.Major == minor.Major && v.Minor == minor.Minor {
			return v, nil
		}
	}
	return latest(ctx, s, minor)
}

// latest is the mirror's newest patch of a minor, as a control plane sees it; zero if there is none.
func latest(ctx context.Context, s *cluster.Survey, minor release.Version) (release.Version, error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	m := s.Facts.APIServers()[0]
	return s.Host(m).Latest(ctx, m.Facts, s.Facts.Config.Mirrors.Kubernetes, minor)
}

// controlPlaneVersions is the oldest and the newest among the control planes. They differ during an upgrade.
func controlPlaneVersions(f *cluster.Facts) (oldest, newest release.Version) {
	oldest, newest = f.Kubeadm.Version, f.Kubeadm.Version
	for _, m := range f.APIServers() {
		if v := m.APIServer().Version(); v.Compare(newest) > 0 {
			newest = v
		} else if !v.IsZero() && v.Compare(oldest) < 0 {
			oldest = v
		}
	}
	return oldest, newest
}

// lags reports whether the node's kubelet is known to be older than a minor.
func lags(node kube.Node, minor int) bool {
	return !node.Kubelet.IsZero() && node.Kubelet.Minor < minor
}

// CheckSkew finds what puts target out of the cluster's reach. stays says which nodes keep their kubelets.
func CheckSkew(f *cluster.Facts, target release.Version, stays func(node string) bool) (fs finding.List) {
	oldest, newest := controlPlaneVersions(f)
	switch {
	case target.Compare(newest) < 0:
		fs.Add(finding.Downgrade, target.String(), "the cluster is already at %s", newest)
	case target.Major != oldest.Major:
		fs.Add(finding.VersionSkew, target.String(), "there is no upgrade path from %s", oldest)
	default:
		for _, node := range f.Nodes {
			if node.Kubelet.Compare(target) > 0 {
				fs.Merge(finding.Downgrade, node.Name, "the kubelet is already at %s", node.Kubelet)
			} else if stays(node.Name) && lags(node, target.Minor-check.MaxKubeletLag) {
				fs.Merge(finding.VersionSkew, node.Name,
					"the kubelet, at %s, would be more than %d minor versions behind",
					node.Kubelet, check.MaxKubeletLag)
			}
		}
	}
	return fs
}

// Offered lists the versions to upgrade to: the mirror's newest patch of the cluster's minor, and of each later one
// that kwiz supports.
func Offered(ctx context.Context, s *cluster.Survey) (versions []string) {
	_, now := controlPlaneVersions(s.Facts)
	for minor := now; minor == now || release.IsSupported(minor); minor = minor.NextMinor() {
		newest, err := latest(ctx, s, minor)
		if err != nil || newest.IsZero() && minor != now {
			break
		}
		behind := func(n kube.Node) bool { return n.Kubelet.Compare(newest) < 0 }
		if newest.Compare(now) >= 0 && slices.ContainsFunc(s.Facts.Nodes, behind) {
			versions = append(versions, newest.String())
		}
	}
	return versions
}

// cannotUpgrade says why a worker cannot take part in an upgrade, or is empty if it can.
func cannotUpgrade(f *cluster.Facts, node kube.Node) string {
	switch m := f.Machines[node.Name]; {
	case node.ControlPlane:
		return ""
	case m == nil:
		return "the node is not in the configuration"
	case m.Problem != nil:
		return m.Problem.Error()
	case !node.Ready() && !node.TempCordoned: // a run's own cordon shows where that run stopped
		return "the node is not Ready: " + node.Problem
	}
	return ""
}
