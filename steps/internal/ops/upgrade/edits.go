package upgrade

import (
	"context"
	"slices"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/drift"
)

// Drift is how the cluster differs from what kubeadm would write.
type Drift struct {
	Nodes   map[string]*drift.Node // by host
	Objects drift.Objects
	Unread  map[string]error // by host, or by the cluster's name for the objects
}

// readDrift inspects the machines, and compares what kubeadm is to write there and in the API.
func (u *Facts) readDrift(ctx context.Context, s *cluster.Survey, on []*cluster.Machine, c drift.ConfigMaps,
) map[string]*host.Inspection {
	inspect := func(ctx context.Context, m *cluster.Machine) (*host.Inspection, error) {
		return s.Host(m).Inspect(ctx, m.Facts)
	}
	inspections, unread := cluster.ReadEach(ctx, s, on, inspect)
	compare := func(ctx context.Context, m *cluster.Machine) (*drift.Node, error) {
		if err := unread[m.Name]; err != nil {
			return nil, err
		}
		return drift.ReadNode(ctx, s, m, inspections[m.Name], c, u.replacesPodsOf(m))
	}
	u.Drift.Nodes, u.Drift.Unread = cluster.ReadEach(ctx, s, on, compare)
	if controlPlanes := lists.Filter(on, (*cluster.Machine).RunsAPIServer); len(controlPlanes) > 0 {
		u.Drift.readObjects(ctx, s, controlPlanes)
	}
	return inspections
}

func (u *Facts) replacesPodsOf(m *cluster.Machine) bool {
	return slices.ContainsFunc(u.Hops, func(hop *Hop) bool { return slices.Contains(hop.ControlPlanes, m) })
}

// readObjects asks the control plane that knows best what the cluster was like before this upgrade.
func (d *Drift) readObjects(ctx context.Context, s *cluster.Survey, controlPlanes []*cluster.Machine) {
	isUnderway := func(m *cluster.Machine) bool { return d.Nodes[m.Name].IsUnderway() }
	m := controlPlanes[max(0, slices.IndexFunc(controlPlanes, isUnderway))]
	var err error
	if d.Objects, err = drift.ReadObjects(ctx, s, m, d.Nodes[m.Name]); err != nil {
		d.Unread[s.Facts.Config.Name] = err
	}
}

// toRecord lists the machines that have to keep the comparison.
func (d *Drift) toRecord(machines []*cluster.Machine) []*cluster.Machine {
	return lists.Filter(machines, func(m *cluster.Machine) bool { return d.Nodes[m.Name].NeedsRecord() })
}

func (h hopSteps) recordEdits(m *cluster.Machine) engine.Step {
	return drift.Record(h.s, m, h.facts.Drift.Nodes[m.Name], h.facts.Drift.Objects)
}

// patches has the hop's kubeadm keep the machine's edits. They are nil if there are none.
func (u *Facts) patches(ctx context.Context, s *cluster.Survey, m *cluster.Machine, hop *Hop, binary string,
) (host.Files, error) {
	node := u.Drift.Nodes[m.Name]
	if len(node.Edited()) == 0 {
		return nil, nil
	}
	parts := []host.Part{host.KubeletFiles}
	if m.RunsAPIServer() {
		parts = append(parts, host.ControlPlaneManifests)
	}
	next, err := drift.Render(ctx, s, m, binary, u.input(s, hop.Target, hop.Config), parts...)
	if err != nil {
		return nil, err
	} else if next.Refused != "" {
		return nil, refusedByKubeadm("cannot write the patches that keep the edits", next)
	}
	return node.Patches(ctx, s.Host(m), s.Facts.Config.Kubeadm.Patches, next)
}
