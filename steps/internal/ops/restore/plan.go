package restore

import (
	"context"
	"slices"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/verify"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// plan is the runbook of both operations. A stage is left out where it has nothing to do.
func (r *Facts) plan(e *op.Env) op.Plan {
	if r.Source == NothingLost || len(r.hosts()) == 0 {
		return op.Plan{}
	}
	p := planner{r, e}
	var replaceData []op.Stage
	switch r.Source {
	case FromFile: // the new data is ready on every member before anything stops
		replaceData = slices.Concat(p.unpack(), p.stop(), p.swap())
	case FromMember:
		replaceData = slices.Concat(p.stop(), p.readMember(), p.unpack(), p.swap())
	case Unpacked:
		replaceData = slices.Concat(p.stop(), p.swap())
	}
	work := op.Plan{
		Stages: slices.Concat(
			p.download(),
			p.each("record", "Record", r.hosts(), r.writeRecord),
			p.rebuild(), // blank hosts get an old host's files; nothing starts yet
			replaceData,
			p.each("start-etcd", "Start etcd", r.Members, startEtcd),
			p.each("start-api", "Start the API servers", r.Servers, startAPIServer),
			p.reconcile(), // the controllers are still stopped, and act on none of what is out of date
			p.each("start-controllers", "Start the controllers", r.Servers, r.startControllers),
			p.prove(),
			p.each("finish", "Finish", r.hosts(), finish),
		),
		Preview: event.Preview{Summary: r.summary()},
		Results: r.results(),
		Next:    r.next(),
	}
	if r.Source == FromFile {
		work.Inputs = map[string]string{r.File.Path: r.hash}
	}
	if r.Source != InPlace {
		work.Preview.Members = op.Membership(r.Cluster.Etcd, r.Rebuild.Members)
		for i := range work.Preview.Members.After.Members {
			work.Preview.Members.After.Members[i].Leader = false // they elect one
		}
	}
	return work
}

type planner struct {
	*Facts
	e *op.Env
}

func (p planner) download() []op.Stage {
	lane := func(m *cluster.Machine) []engine.Step { return p.downloads(p.e.Survey, p.blank(m)) }
	return []op.Stage{op.PerHost("download", "Download", op.Together, lists.Map(p.Blanks, (*Blank).machine), lane)}
}

func (p planner) rebuild() []op.Stage {
	s, blanks := p.e.Survey, lists.Map(p.Blanks, (*Blank).machine)
	if len(blanks) == 0 {
		return nil
	}
	lane := func(m *cluster.Machine) []engine.Step {
		return append(p.preparation(s, p.blank(m)), p.writeFiles(s, p.blank(m)))
	}
	rebuild := op.PerHost("rebuild", "Rebuild", op.Together, blanks, lane)
	return append([]op.Stage{rebuild}, p.readAgain("rebuilt", "Read the new hosts", false)...)
}

func (p planner) unpack() []op.Stage {
	return p.each("unpack", "Unpack the snapshot", p.Members, p.unpackSnapshot)
}

func (p planner) stop() []op.Stage {
	return slices.Concat(
		p.each("stop-api", "Stop the API servers", p.Servers, p.stopAPIServer),
		p.each("stop-etcd", "Stop etcd", p.Members, stopEtcd),
	)
}

func (p planner) readMember() []op.Stage {
	return p.once("read-member", "Read the newest data", func(s *cluster.Survey) engine.Step {
		return p.saveNewestData(s, p.e.SnapshotDir, p.e.Allow)
	})
}

func (p planner) swap() []op.Stage {
	return p.each("swap", "Replace etcd's data", p.Members, p.swapData)
}

// reconcile makes the cluster's records agree with the hosts that exist now.
func (p planner) reconcile() []op.Stage {
	if len(p.Servers) == 0 {
		return nil
	}
	stages := p.readAgain("read", "Read the cluster", true)
	if hook := p.e.Config.Hooks.Balancer; hook != "" && p.changesControlPlanes() {
		stages = append(stages, p.once("balancer", "Load balancer", p.tellBalancer(p.e))...)
	}
	if len(p.Record.OldEndpoints) > 0 || len(p.toRepoint()) > 0 {
		addSAN := func(s *cluster.Survey, m *cluster.Machine) engine.Step { return p.move(s).AddSAN(s, m) }
		stages = slices.Concat(stages,
			p.each("endpoint", "Prepare the endpoint", p.Servers, addSAN),
			p.once("reach", "Test the new endpoint", p.awaitEndpoint),
			p.each("repoint", "Switch nodes' endpoint", p.toRepoint(), p.repoint),
		)
	}
	hasFile := func(m *cluster.Machine) bool {
		b := p.blank(m)
		return m.Files[host.KubeadmFile] != nil || b != nil && b.Templates()[0].Files[host.KubeadmFile].Content != nil
	}
	return slices.Concat(stages,
		p.each("proxies", "Local proxies", lists.Filter(p.nodes(), p.hasLocalProxy), p.updateLocalProxy),
		p.each("no-proxy", "Update no_proxy", lists.Filter(p.nodes(), p.lacksExemptions), p.updateNoProxy),
		p.once("nodes", "Nodes", p.registerNodes, p.deleteNodes),
		p.once("settings", "Settings", p.updateSettings),
		p.each("kubeadm-files", "kubeadm config files", lists.Filter(p.Servers, hasFile), updateKubeadmFile),
	)
}

// prove waits for every node's kubelet, and runs a test pod on the nodes that the run has changed.
func (p planner) prove() []op.Stage {
	if len(p.Servers) == 0 {
		return nil
	}
	stages := p.each("ready", "Wait for nodes", lists.Filter(p.nodes(), p.shouldReport), p.awaitNode)
	tested := lists.Filter(p.nodes(), func(m *cluster.Machine) bool {
		return slices.Contains(p.Record.Verify, m.Name) && p.shouldReport(m)
	})
	if len(tested) == 0 {
		return stages
	}
	test := func(s *cluster.Survey, m *cluster.Machine) engine.Step { return verify.Restarted(s, m.Name, p.e.Allow) }
	return slices.Concat(stages, p.once("dns", "DNS", verify.AwaitDNS), p.each("verify", "Verify", tested, test))
}

// each builds a host's step for the outline, and again from the survey of the moment when the step runs.
func (p planner) each(id, title string, on []*cluster.Machine,
	build func(*cluster.Survey, *cluster.Machine) engine.Step,
) []op.Stage {
	return []op.Stage{op.Each(id, title, op.Together, on, func(m *cluster.Machine) engine.Step {
		return p.later(func(s *cluster.Survey) engine.Step { return build(s, s.Facts.Machines[m.Name]) })
	})}
}

// once is each for steps that are no host's.
func (p planner) once(id, title string, builders ...func(*cluster.Survey) engine.Step) []op.Stage {
	return []op.Stage{op.Once(id, title, op.LocalLane, lists.Map(builders, p.later)...)}
}

func (p planner) later(build func(*cluster.Survey) engine.Step) engine.Step {
	outline := build(p.e.Survey)
	outline.Done, outline.Permissions = nil, nil // the permissions that count are the snapshot's
	outline.Do = func(ctx context.Context) error { return step.Run(ctx, build(p.e.Survey.Current())) }
	return outline
}

// readAgain replaces the survey that the later steps go by.
func (p planner) readAgain(id, title string, withAPI bool) []op.Stage {
	s := p.e.Survey
	read := engine.Step{
		ID: "read", Title: title, Timeout: s.Timeouts.Step, Harmless: true, Interruptible: true,
		Do: func(ctx context.Context) error {
			now, err := s.Current().Again(ctx, p.hosts())
			if err != nil {
				return engine.Retryable(err)
			}
			if withAPI {
				if now.Reconnect(ctx); now.Facts.APIProblem != nil {
					return engine.Retryable(now.Facts.APIProblem)
				}
			}
			for _, member := range p.Rebuild.Members { // the API servers may not list them yet
				now.Etcd.Endpoints = append(now.Etcd.Endpoints, member.ClientURLs...)
			}
			s.Created(now)
			return nil
		},
	}
	return []op.Stage{op.Once(id, title, op.LocalLane, read)}
}
