package check

import (
	"slices"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/release"
)

// MaxKubeletLag is how many minors a kubelet may be behind the API servers.
const MaxKubeletLag = 3

// Supported finds a version of Kubernetes that is newer than any that kwiz has been tested with.
func Supported(fs *finding.List, v release.Version) {
	if !release.IsSupported(v) {
		fs.Add(finding.UnsupportedVersion, v.String(), "this kwiz supports Kubernetes v1.%d to v1.%d",
			release.Oldest.Minor, release.Newest.Minor)
	}
}

// Skew finds the kubelets that Kubernetes does not support with the cluster's API servers.
func Skew(fs *finding.List, f *cluster.Facts, nodes ...kube.Node) {
	servers := lists.Map(f.APIServers(), func(m *cluster.Machine) release.Version { return m.APIServer().Version() })
	if servers = lists.Without(servers, release.Version{}); len(servers) == 0 {
		return
	}
	oldest, newest := slices.MinFunc(servers, release.Version.Compare), slices.MaxFunc(servers, release.Version.Compare)
	for _, node := range nodes {
		if node.Kubelet.Minor > oldest.Minor {
			fs.Merge(finding.KubeletSkew, node.Name,
				"the kubelet is at %s, newer than an API server at %s", node.Kubelet, oldest)
		} else if !node.Kubelet.IsZero() && node.Kubelet.Minor < newest.Minor-MaxKubeletLag {
			fs.Merge(finding.KubeletSkew, node.Name,
				"the kubelet is at %s, more than %d minor versions behind an API server at %s",
				node.Kubelet, MaxKubeletLag, newest)
		}
	}
}
