package upgrade

import (
	"slices"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/ops/etcdupgrade"
	"kwiz/steps/internal/phase/drift"
	"kwiz/steps/internal/phase/evict"
	"kwiz/steps/internal/phase/member"
	"kwiz/steps/internal/phase/rolling"
	"kwiz/steps/internal/phase/supply"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// plan is kwiz upgrade. kubeadm cannot skip a minor, so the way is split into hops of one minor, or of a patch.
// Each hop is finished on every node before the next. The runner adds the lock, the quorum guards and the hooks.
//
// The checks in check.go take the place of kubeadm upgrade plan. The CNI plugin is not upgraded, and a finding says so.
func plan(e *op.Env, o Options, u *Facts) op.Plan {
	p := op.Plan{Title: u.title(), Next: u.next(e.Survey.Facts)}
	p.Preview = event.Preview{Versions: u.versions(e.Survey.Facts), Forecast: u.Drain.Preview()}
	p.Preview.Summary = u.summary(e.Survey.Facts, o, p.Preview.Versions)
	p.Preview.Edits = append(p.Preview.Edits, u.versionEdits(e.Survey.Facts)...)
	p.Preview.Edits = append(p.Preview.Edits, u.Runtime.Preview()...)
	hops := lists.Map(u.Hops, func(hop *Hop) hopSteps {
		roll := &rolling.Roll{Env: e, Pace: o.Pace, Chosen: o.Selection, Drain: u.Drain}
		return hopSteps{e.Survey, u, hop, roll, u.runtimeSteps(e, hop)}
	})
	// Every hop is downloaded, and has validated its settings, before the first change.
	for _, part := range []func(hopSteps) []op.Stage{downloads, runbook} {
		for _, h := range hops {
			for _, stage := range part(h) {
				if h.hop != u.lastHop() {
					stage = stage.For(h.hop.Target.String())
				}
				p.Stages = append(p.Stages, stage)
			}
		}
	}
	// Or kubespray's next run would downgrade.
	p.Stages = append(p.Stages, u.Inventory.Stage(e.Survey), u.Runtime.Inventory.Stage(e.Survey).For("containerd"))
	if len(u.lastHop().ControlPlanes) > 0 {
		verify := verifyCAsUnchanged(e.Survey, u.Preflight.Keys)
		p.Stages = append(p.Stages, op.Once("verify", "Verify", op.LocalLane, verify))
	}
	return p
}

func downloads(h hopSteps) []op.Stage {
	return []op.Stage{op.PerHost("download", "Download", op.Together, h.withRuntimes(h.hop.Machines), h.download)}
}

// runbook is one hop. It follows kubeadm's manual, "Upgrading kubeadm clusters", and upgrades every
// control plane before any kubelet, since no kubelet may be newer than an API server that it can reach.
func runbook(h hopSteps) []op.Stage {
	s, f, u, hop, roll := h.s, h.s.Facts, h.facts, h.hop, h.roll

	nodes := h.withRuntimes(hop.Kubelets)
	stages := []op.Stage{roll.AwaitEarlierDrains(nodes)}
	if len(hop.Machines)+len(nodes) == 0 { // an earlier run has finished the hop
		return stages
	}
	stages = append(stages, roll.HealthHook(slices.Concat(hop.ControlPlanes, nodes)))
	if hop == u.firstHop() {
		stages = append(stages,
			op.Each("edits", "Record manual edits", op.Together, u.Drift.toRecord(u.lastHop().Machines), h.recordEdits))
	}
	if len(hop.ControlPlanes) > 0 {
		stages = append(stages, roll.Env.AutoSnapshot())
	}
	stages = append(stages,
		op.Each("early-kubelets", "Kubelets upgraded early", op.Together, hop.Early, h.earlyKubelet),
		// etcd's next minor needs a late patch on every member, and kubeadm does not see to that.
		rolling.OneByOne("etcd-patch", "etcd "+hop.Etcd.Patch.String(), needPatch(f, hop), h.etcdPatch),
	)
	if hop.Etcd.Unpin {
		stages = append(stages, op.Once("kubeadm-config", "Update kubeadm-config", op.EtcdLane, unpinEtcd(s)))
	}
	stages = append(stages, rolling.OneByOne("control-planes", "Control planes", hop.ControlPlanes, h.controlPlane))
	for _, addon := range u.Addons.Retagged { // kubeadm is kept away from an add-on with edits, so kwiz sets its image
		stages = append(stages, op.Once(addon.Name, addon.Name, op.LocalLane, retag(s, addon, hop)))
	}
	if count := len(hop.ControlPlanes); count > 0 { // kubeadm upgrades the add-ons with the last control plane
		prove := proveAddons(s, u, hop.ControlPlanes[count-1], hop)
		stages = append(stages, op.Once("addons", "Add-ons", op.LocalLane, prove))
	}
	// kubespray keeps a copy of kubeadm's configuration on each control plane.
	copies := lists.Filter(f.APIServers(), func(m *cluster.Machine) bool { return m.Files[host.KubeadmFile] != nil })
	if len(hop.Machines) > 0 {
		stages = append(stages, op.Each("kubeadm-files", "kubeadm config files", op.Together, copies, h.kubeadmFile))
	}

	controlPlanes := lists.Filter(nodes, (*cluster.Machine).RunsAPIServer)
	workers := lists.Without(nodes, controlPlanes...)
	members := lists.Filter(workers, h.runsEtcdPod)
	kubelets := func(on []*cluster.Machine) op.Stage {
		return rolling.OneByOne("control-plane-kubelets", "Control-plane kubelets", on, h.controlPlaneKubelet)
	}
	// The waiting workers get a PreferNoSchedule taint. Then the --canary goes, and the rest
	// by --max-unavailable, one zone after another.
	if len(members) == 0 && canOverlap(f, u, roll.Pace, nodes) {
		// The nodes' own API server goes last, since evictions would wait for up to a minute while they reconnect.
		last := lists.Filter(controlPlanes, f.HasEndpoint)
		beside := roll.Workers(workers, h.worker, last...)
		stages = append(stages, op.SideBySide(kubelets(lists.Without(controlPlanes, last...)), beside)...)
		return append(stages, kubelets(last).For("endpoint"))
	}
	stages = append(stages, kubelets(controlPlanes),
		rolling.OneByOne("members", "Workers with etcd", members, h.worker))
	return append(stages, roll.Workers(lists.Without(workers, members...), h.worker)...)
}

// canOverlap reports whether the workers need not wait for the control planes' kubelets: the API stays up, the control
// planes are no capacity for ordinary pods, and nothing of the operator's expects one node at a time.
func canOverlap(f *cluster.Facts, u *Facts, pace rolling.Pace, nodes []*cluster.Machine) bool {
	hooks, controlPlanes := f.Config.Hooks, lists.Filter(nodes, (*cluster.Machine).RunsAPIServer)
	if pace.Canary > 0 || hooks.Health != "" || len(hooks.BeforeNode)+len(hooks.AfterNode) > 0 {
		return false
	}
	runsWorkloads := func(m *cluster.Machine) bool {
		node, _ := f.Node(m.Name)
		return !node.Tainted || u.Drain.HasPDBs(m.Name)
	}
	isRedundant := len(f.APIServers()) > 1 && f.Etcd.Survives() > 0
	return isRedundant && len(controlPlanes) > 1 && len(controlPlanes) < len(nodes) &&
		!slices.ContainsFunc(controlPlanes, runsWorkloads)
}

// hopSteps lists each kind of host's steps in one hop.
type hopSteps struct {
	s       *cluster.Survey
	facts   *Facts
	hop     *Hop
	roll    *rolling.Roll
	runtime runtimeSteps
}

// download fetches and verifies all that a host will need, has it validate the host's settings and rehearse the
// upgrade, and installs nothing.
func (h hopSteps) download(m *cluster.Machine) (steps []engine.Step) {
	if runtime, has := h.runtime[m.Name]; has {
		steps = append(steps, runtime.try)
	}
	if !slices.Contains(h.hop.Machines, m) {
		return steps
	}
	steps = append(steps, supply.Download(h.s, &h.facts.Binaries, m, h.hop.Target))
	if slices.Contains(h.hop.ControlPlanes, m) {
		steps = append(steps, supply.PullImages(h.s, m, h.hop.Config))
	}
	if image := h.newProxyImage(); image != "" && !m.RunsAPIServer() {
		steps = append(steps, pullProxy(h.s, m, image))
	}
	if slices.Contains(needPatch(h.s.Facts, h.hop), m) {
		steps = append(steps, pullEtcdPatch(h.s, m, h.hop))
	}
	steps = append(steps, validateSettings(h.roll.Env, h.facts, m, h.hop))
	if m == h.hop.First && h.facts.hasPreflight(h.hop) {
		steps = append(steps, preflight(h.roll.Env, h.facts, h.hop))
	}
	return steps
}

// newProxyImage is the image that kube-proxy gets in this hop, if it gets one.
func (h hopSteps) newProxyImage() string {
	addons := h.facts.Addons
	next := addons.imageAfter(h.s.Facts, kube.KubeProxy, addons.Proxy.Image, h.hop)
	if len(h.hop.ControlPlanes) == 0 || next == addons.Proxy.Image || !addons.Proxy.RollsOut {
		return ""
	}
	return next
}

func (h hopSteps) earlyKubelet(m *cluster.Machine) engine.Step { return backUpEarlyKubelet(h.s, m) }

func (h hopSteps) etcdPatch(m *cluster.Machine) []engine.Step {
	return etcdupgrade.Turn(h.s, m, h.hop.Etcd.Patch)
}

// controlPlane is the manual's "Call kubeadm upgrade". The node is not drained for this.
func (h hopSteps) controlPlane(m *cluster.Machine) (steps []engine.Step) {
	s := h.s
	// kubeadm will write kubeadm-config's paths for the etcd client certificate, and those may be a peer's.
	if s.Facts.Kubeadm.HasOwnEtcdClientCert(m.Name, m.APIServer()) {
		steps = append(steps, member.LinkClientCert(s, m))
	}
	steps = append(steps,
		h.install(m, host.Kubeadm),
		// A kubelet whose own API server is down is slow to start the new one, so it restarts with a peer's.
		step.PointKubeletAtPeer(s, m),
	)
	// Whatever does not become healthy is rolled back.
	pods := []engine.Step{replaceStaticPods(s, h.facts, m, h.hop)}
	if s.Facts.HasStackedMember(m) {
		pods = slices.Insert(pods, 0, step.MoveLeader(s, m))
	}
	// kubeadm upgrade apply on the first and kubeadm upgrade node on the others, with --etcd-upgrade=false.
	// The edits to its files reach kubeadm as patches.
	kubeadm := []engine.Step{upgradeControlPlane(s, h.facts, m, h.hop)}
	if objects := h.facts.Drift.Objects; len(objects.Rewritten()) > 0 {
		kubeadm = append(kubeadm, drift.RestoreObjects(s, objects))
	}
	switch {
	case h.facts.stopsOnce(m, h.hop) || isStopped(m): // kubeadm then finds its own manifests in place
		if m == h.hop.First && h.hop != h.facts.firstHop() {
			// First, while kubeadm is still among the downloads.
			steps = slices.Insert(steps, 0, preflight(h.roll.Env, h.facts, h.hop))
		}
		if h.facts.rollsDNSFirst(s.Facts, m, h.hop) {
			pods = append(pods, rollDNSFirst(s, h.facts, m, h.hop))
		}
		steps = slices.Concat(steps, pods, kubeadm)
	case s.Facts.HasStackedMember(m):
		steps = slices.Concat(steps, kubeadm, []engine.Step{step.AwaitServing(s, m)}, pods)
	default:
		steps = append(steps, kubeadm...)
	}
	steps = append(steps, step.AwaitControlPlane(s, m), step.PointKubeletBack(s, m)) // which restarts it again
	return append(steps, h.roll.PostponedHealthHook(m)...)
}

// controlPlaneKubelet is the manual's "Drain the node", "Upgrade kubelet and kubectl" and "Uncordon the node".
func (h hopSteps) controlPlaneKubelet(m *cluster.Machine) []engine.Step {
	if !slices.Contains(h.hop.Kubelets, m) {
		return h.onlyRuntime(m)
	}
	s, target := h.s, h.hop.Target
	configure, install := upgradeKubeletConfig(s, h.facts, m, h.hop), h.install(m, host.Kubelet, host.Kubectl)
	kubeadm := []engine.Step{backUpKubelet(s, m, target)}
	if !slices.Contains(h.hop.ControlPlanes, m) {
		kubeadm = append(kubeadm, h.install(m, host.Kubeadm))
	}
	kubeadm = append(kubeadm, configure)
	drain, uncordon := h.roll.DrainAndUncordon(m, h.needsDrain(m))
	// A kubelet of a new minor restarts the static pods, etcd and the API server among them.
	kubelet := append(h.replace(m),
		install,
		step.MoveLeader(s, m),
		restartKubelet(s, m, target, configure, install), // with a peer's API server
		step.AwaitControlPlane(s, m),
		step.RestartConsumers(s, m, drift.CertificateFiles(s.Facts.Kubeadm)), // such as kube-vip
		step.PointKubeletBack(s, m),
	)
	return slices.Concat(kubeadm, drain, evict.KeepCordonedUntilHealthy(s, m.Name, kubelet), uncordon)
}

// worker is the manual's "Upgrading Linux nodes".
func (h hopSteps) worker(m *cluster.Machine) []engine.Step {
	if !slices.Contains(h.hop.Kubelets, m) {
		return h.onlyRuntime(m)
	}
	s, target := h.s, h.hop.Target
	configure, install := upgradeKubeletConfig(s, h.facts, m, h.hop), h.install(m, host.Kubelet, host.Kubectl)

	// "Upgrade kubeadm" and "Call kubeadm upgrade", which runs kubeadm upgrade node.
	kubeadm := []engine.Step{backUpKubelet(s, m, target), h.install(m, host.Kubeadm), configure}

	// "Drain the node", unless an earlier run has replaced its kubelet already, and "Uncordon the node".
	// After the uncordon, kwiz waits until the evicted workloads are ready again and hooks.health passes.
	drain, uncordon := h.roll.DrainAndUncordon(m, h.needsDrain(m))

	// "Upgrade kubelet and kubectl", and restart the kubelet. One that does not make the node Ready is rolled back.
	kubelet := append(h.replace(m), install) // containerd comes first, since the new kubelet may need it
	if h.runsEtcdPod(m) {
		kubelet = append(kubelet, step.MoveLeader(s, m))
	}
	kubelet = append(kubelet, restartKubelet(s, m, target, configure, install), step.AwaitReady(s, m, target))

	// Once the kubelet is touched, a run that stops leaves the node cordoned unless it is healthy.
	return slices.Concat(kubeadm, drain, evict.KeepCordonedUntilHealthy(s, m.Name, kubelet), uncordon)
}

func (h hopSteps) install(m *cluster.Machine, binaries ...host.Binary) engine.Step {
	return supply.Install(h.s, &h.facts.Binaries, m, h.hop.Target, binaries...)
}

func (h hopSteps) kubeadmFile(m *cluster.Machine) engine.Step {
	return step.UpdateKubeadmFile(h.s, m, cluster.ControlPlaneChanges{}) // none joins or leaves
}

// runsEtcdPod reports whether a new kubelet would restart a member of etcd on the host.
func (h hopSteps) runsEtcdPod(m *cluster.Machine) bool {
	return h.s.Facts.StopsMember(m, engine.StaticPods)
}
