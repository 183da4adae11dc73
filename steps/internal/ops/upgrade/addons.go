package upgrade

import (
	"context"
	"slices"
	"strings"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
)

// Addons says which of kubeadm's add-ons an upgrade must keep kubeadm away from.
type Addons struct {
	Skipped []string // their phases
	// RetagProxy is set for a kube-proxy that is kubeadm's, except for its way to the API, which kubeadm would undo.
	RetagProxy bool
}

// readAddons asks the API whether something else manages DNS, and where kube-proxy looks for the API.
func readAddons(ctx context.Context, s *cluster.Survey) (Addons, error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	managedDNS, err := s.API.DNSIsManaged(ctx)
	if err != nil {
		return Addons{}, err
	}
	proxyConfig, err := s.API.ReadIfAny(ctx, kube.ProxyConfig)
	return addonsOf(s.Facts, managedDNS, proxyConfig), err
}

func addonsOf(f *cluster.Facts, managedDNS bool, proxyConfig []byte) (a Addons) {
	skipped := slices.Clone(f.Kubeadm.Disabled)
	for _, m := range f.APIServers() {
		skipped = append(skipped, kubeadm.ParseFile(m.Files[host.KubeadmFile]).Skipped()...)
	}
	skips := func(phase string) bool { return slices.Contains(skipped, phase) || slices.Contains(skipped, "addon") }
	if managedDNS || skips(kubeadm.CoreDNS) {
		a.Skipped = append(a.Skipped, kubeadm.CoreDNS)
	}
	server := kube.ServerIn(proxyConfig)
	a.RetagProxy = !skips(kubeadm.KubeProxy) && cluster.IsLoopback(server) && server != "https://"+f.Kubeadm.Endpoint
	if a.RetagProxy || skips(kubeadm.KubeProxy) && len(proxyConfig) > 0 {
		a.Skipped = append(a.Skipped, kubeadm.KubeProxy)
	}
	return a
}

// checkAddons finds those that a kubeadm on the way to target cannot be kept away from.
func checkAddons(f *cluster.Facts, addons Addons, target release.Version) (fs finding.List) {
	first := target
	if next := f.Kubeadm.Version.NextMinor(); next.Minor < target.Minor {
		first = next
	}
	if len(addons.Skipped) > 0 && !release.Of(first).SkipsAddons {
		names := strings.ReplaceAll(strings.Join(addons.Skipped, " and "), "addon/", "")
		fs.Add(finding.OwnAddons, f.Config.Name, "before v1.%d, kubeadm cannot be kept from overwriting the cluster's own %s",
			release.Since(func(k release.Kubernetes) bool { return k.SkipsAddons }), names)
	}
	return fs
}
