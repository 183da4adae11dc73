// Package join makes hosts into nodes: it prepares them as their peers are, and runs kubeadm join.
package join

import (
	"context"
	"slices"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/localproxy"
	"kwiz/steps/internal/phase/member"
	"kwiz/steps/internal/phase/supply"
)

// Facts is how the joining hosts are set up, and how the cluster's nodes are. The maps are by host.
type Facts struct {
	Cluster  *cluster.Facts
	Binaries supply.Facts

	Setups        map[string]*host.Setup // of the joining hosts, and of the control planes that they are to be like
	SetupProblems map[string]error
	ClosedRoutes  map[string][]string
	setupPaths    []string // of the files in a Setup
	kubeletConfig []byte

	// Installers such as kubespray lay nodes out in ways of their own. A new node copies a template node.
	WorkerTemplate   *cluster.Machine
	KubeletFiles     map[string]host.Files // what a joining host has in the place of its template's
	EtcdClient       *member.Client        // set if each control plane has a certificate for etcd in its own name
	ProxiedNodes     []string              // those that may have a local proxy to the API servers
	LocalProxies     map[string]*localproxy.Proxy
	KubeProxyIsLocal bool // kube-proxy looks for the API on its own node
}

// Read reads all of them for the hosts that join and the control planes that leave. Its error is the API's.
func (j *Facts) Read(ctx context.Context, s *cluster.Survey, joining, leaving []*cluster.Machine, verify bool) error {
	f := s.Facts
	joining = lists.Filter(joining, (*cluster.Machine).HasNodeRole)
	if f.Standalone || len(joining)+len(leaving) == 0 {
		return nil
	}
	pending, controlPlanes := lists.Filter(joining, f.NeedsNode), lists.Filter(joining, cluster.HasControlPlaneRole)
	j.Binaries.Ask(ctx, s, pending, f.Kubeadm.Version, verify)
	// A control plane that has joined may still lack its peers' static pods.
	if unfinished := lists.Distinct(slices.Concat(pending, controlPlanes)); len(unfinished) > 0 {
		if err := j.ReadSetups(ctx, s, unfinished); err != nil {
			return err
		}
		j.tryRoutes(ctx, s, pending)
	}
	if err := j.readProxiedNodes(ctx, s); err != nil {
		return err
	}
	if len(controlPlanes)+len(leaving) > 0 {
		// A proxy whose pod the API does not show is found if its host has been read anyway.
		j.readLocalProxies(ctx, s, slices.Concat(j.ProxiedNodes, cluster.Names(lists.Filter(f.Surveyed(), f.Joined)))...)
	}
	if len(joining) > 0 {
		j.readTemplates(ctx, s, joining)
	}
	var err error
	if controlPlanes = lists.Filter(controlPlanes, f.NeedsNode); len(controlPlanes) > 0 && f.External() {
		j.EtcdClient, err = member.ReadClient(ctx, s, controlPlanes)
	}
	return err
}
