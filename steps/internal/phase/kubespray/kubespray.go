// Package kubespray keeps up what kubespray has set up beside kubeadm, so that its next run finds the hosts and its
// inventory as it would have left them.
package kubespray

import (
	"context"
	"maps"
	"slices"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
)

// Facts is what a change of hosts needs to know. On other clusters it stays zero, and plans nothing.
type Facts struct {
	certificates map[string]host.Files // by host; see readCertificates
	timers       map[string]timer      // by control plane, if they have one
	problems     map[string]error
}

// Read reads the facts for the hosts that join. It adds the nodes to the survey if their kubelets list the hosts.
func (k *Facts) Read(ctx context.Context, s *cluster.Survey, joining []*cluster.Machine) {
	f := s.Facts
	k.problems = map[string]error{}
	if slices.ContainsFunc(f.APIServers(), HasAllowList) {
		s.ReadHosts(ctx, f.Config.Hosts)
	}
	var problems map[string]error
	if slices.ContainsFunc(joining, getsCertificates) && certificateDir(f) != "" {
		s.ReadEtcdHosts(ctx)
		k.certificates, problems = readCertificates(ctx, s, joining)
		maps.Copy(k.problems, problems)
	}
	if planes := lists.Filter(joining, cluster.HasControlPlaneRole); len(planes) > 0 && f.ByKubespray() {
		k.timers, problems = readTimers(ctx, s, lists.Distinct(slices.Concat(f.APIServers(), planes)))
		maps.Copy(k.problems, problems)
	}
}

// Check reports the hosts that could not be read.
func (k *Facts) Check(fs *finding.List) {
	for _, name := range slices.Sorted(maps.Keys(k.problems)) {
		fs.Add(finding.Unreachable, name, "kubespray's files cannot be read: %v", k.problems[name])
	}
}
