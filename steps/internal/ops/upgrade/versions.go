package upgrade

import (
	"context"
	"slices"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/release"
)

// latest is the mirror's newest patch of a minor, as a control plane sees it; zero if there is none.
func latest(ctx context.Context, s *cluster.Survey, minor release.Version) (release.Version, error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	m := s.Facts.APIServers()[0]
	return s.Host(m).Latest(ctx, m.Facts, s.Facts.Config.Mirrors.Kubernetes, minor)
}

// controlPlaneVersions is the oldest and the newest among the control planes'. They differ in the middle of an upgrade.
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

// maxKubeletLag is how many minors a kubelet may be behind the API servers.
const maxKubeletLag = 3

// CheckSkew finds what puts target out of the cluster's reach. stays says which nodes keep their kubelets.
func CheckSkew(f *cluster.Facts, target release.Version, stays func(node string) bool) finding.List {
	var fs finding.List
	oldest, newest := controlPlaneVersions(f)
	switch {
	case target.Compare(newest) < 0:
		fs.Add(finding.Downgrade, target.String(), "the cluster is at %s already", newest)
	case target.Major != oldest.Major:
		fs.Add(finding.VersionSkew, target.String(), "there is no way there from %s", oldest)
	default:
		for _, node := range f.Nodes {
			if node.Kubelet.Compare(target) > 0 {
				fs.Merge(finding.Downgrade, node.Name, "the kubelet is at %s already", node.Kubelet)
			} else if stays(node.Name) && !node.Kubelet.IsZero() && node.Kubelet.Minor < target.Minor-maxKubeletLag {
				fs.Merge(finding.VersionSkew, node.Name, "the kubelet, at %s, would be more than %d minors behind", node.Kubelet, maxKubeletLag)
			}
		}
	}
	return fs
}

// noRelease is an upgrade that must pass through a minor of which no release can be found.
func noRelease(target, minor release.Version, problem error) finding.List {
	var fs finding.List
	why := "the mirror has no release of it"
	if problem != nil {
		why = problem.Error()
	}
	fs.Add(finding.VersionSkew, target.String(), "v%d.%d cannot be skipped, and %s", minor.Major, minor.Minor, why)
	return fs
}

// maxOffered bounds the minors that Offered asks about.
const maxOffered = 10

// Offered lists the versions that the mirror has to upgrade to: the newest patch of the cluster's minor, and of each later one.
func Offered(ctx context.Context, s *cluster.Survey) (versions []string) {
	_, now := controlPlaneVersions(s.Facts)
	for minor := now; minor.Minor < now.Minor+maxOffered; minor = minor.NextMinor() {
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
