// Package certs has kwiz certs renew and add-san, and reads the certificates for kwiz certs status.
package certs

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/pki"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// Renewal is the facts of kwiz certs renew.
type Renewal struct {
	Cluster  *cluster.Facts
	PKI      PKI
	NoClient bool // no credentials for the API could be had
	Resumed  bool // the files may be new, and the cluster still down from the old ones
}

// Renew signs the certificates again. It has no options.
var Renew = &op.Spec[struct{}, Renewal]{
	Info: op.Info{
		Name:    "certs renew",
		Short:   "Renew the certificates, even if they have expired",
		Example: "  kwiz certs renew --dry-run",
		Menu: op.Menu{
			Group: "Cluster", Key: "C", Title: "Renew certificates",
			Summary: "Renews the certificates, even if they have expired and the API is down.",
			Points: []string{
				"Control planes are renewed one at a time. etcd is not restarted.",
				"A TLS handshake verifies that each new certificate is served.",
				"The old files are kept on each host.",
			},
		},
		Lock: op.LeaseIfPossible, Hooks: op.AroundEachTurn, Sessions: true,
	},
	Gather: func(ctx context.Context, e *op.Env, _ struct{}) (Renewal, error) {
		s := e.Read(ctx, e.Config.Hosts...)
		r := Renewal{Cluster: s.Facts, PKI: ReadPKI(ctx, s), Resumed: e.Earlier != nil}
		renewCredentials(ctx, s, &r.PKI)
		r.NoClient = !s.Facts.EtcdOnly && s.API == nil
		return r, nil
	},
	Check: func(f *cluster.Facts, _ struct{}, r Renewal) finding.List {
		if r.cannotHelp() {
			return lists.Distinct(append(checkRenewal(f, r.PKI), check.Reach(f)...))
		}
		return checkRenewal(f, r.PKI)
	},
	Plan: func(e *op.Env, _ struct{}, r Renewal) op.Plan {
		if r.cannotHelp() {
			return op.Plan{Preview: r.preview()}
		}
		unreadable := r.Cluster.ReadError() != nil || r.Cluster.EtcdProblem != nil
		if r.hasWork() && (unreadable || slices.ContainsFunc(r.PKI.Holders, r.isUnhealthy)) {
			return r.plan(r.recovery(e.Survey))
		}
		return r.plan(r.rolling(e.Survey))
	},
}

// cannotHelp reports whether the cluster is down, and a renewal would not bring it back.
func (r Renewal) cannotHelp() bool {
	downOtherwise := !r.hasWork() && r.Cluster.ReadError() != nil && !event.Blocked(checkRenewal(r.Cluster, r.PKI))
	return len(r.PKI.Holders) > 0 && (r.NoClient || downOtherwise)
}

// rolling is for a healthy cluster. It finishes one host before it touches the next, and never restarts etcd.
func (r Renewal) rolling(s *cluster.Survey) []op.Stage {
	whole := func(h *Holder) []engine.Step {
		return slices.Concat(r.sign(s, h), restartAll(s, h, r.PKI.restarts(h)), r.verify(s, h))
	}
	due := lists.Filter(r.PKI.Holders, r.concerns)
	controlPlanes := lists.Filter(due, (*Holder).RunsAPIServer)
	others := lists.Without(due, controlPlanes...)
	return []op.Stage{
		perHolder("members", "etcd members", op.InTurn, lists.Filter(others, (*Holder).runsEtcd), whole),
		perHolder("control-planes", "Control planes", op.InTurn, controlPlanes, whole).As(op.Rolling),
		perHolder("workers", "Kubelets", op.Together, lists.Reject(others, (*Holder).runsEtcd), whole),
	}
}

// recovery replaces all files first: no member is healthy until most are, and no API server until etcd is.
// That way the kubelets are also back before a controller manager could mark their nodes as lost.
func (r Renewal) recovery(s *cluster.Survey) []op.Stage {
	sign := func(h *Holder) []engine.Step { return r.sign(s, h) }
	revive := func(h *Holder) []engine.Step { return []engine.Step{reviveMember(s, h.Machine)} }
	restart := func(h *Holder) []engine.Step { return restartAll(s, h, step.APIComponents) }
	verify := func(h *Holder) []engine.Step { return r.verify(s, h) }

	expectHealthy := lists.Filter(r.PKI.Holders, r.expectHealthy)
	members := lists.Filter(expectHealthy, func(h *Holder) bool { return h.runsEtcd() && s.Etcd != nil })
	controlPlanes := lists.Filter(expectHealthy, (*Holder).RunsAPIServer)
	down := lists.Filter(controlPlanes, func(h *Holder) bool { return h.APIProblem != nil })
	downFirst := lists.Distinct(append(down, controlPlanes...))
	changed := lists.Filter(expectHealthy, func(h *Holder) bool { return h.RunsAPIServer() || r.concerns(h) })
	return []op.Stage{
		perHolder("renew", "Renew", op.Together, r.PKI.Holders, sign),
		perHolder("members", "etcd members", 0, members, revive),
		perHolder("control-planes", "Control planes", op.InTurn, downFirst, restart).As(op.Rolling),
		perHolder("verify", "Verify", op.Together, changed, verify),
	}
}

func (r Renewal) sign(s *cluster.Survey, h *Holder) []engine.Step {
	if due := r.PKI.renewals(h); len(due) > 0 {
		return []engine.Step{renew(s, r.PKI, h.Machine, due)}
	}
	return nil
}

func restartAll(s *cluster.Survey, h *Holder, components []string) (steps []engine.Step) {
	for _, component := range components {
		if h.StaticPod(component).Exists() {
			steps = append(steps, restartComponent(s, h, component))
		}
	}
	if h.RunsAPIServer() {
		steps = append(steps, step.RestartConsumers(s, h.Machine, h.lendable()))
	}
	return steps
}

func (r Renewal) verify(s *cluster.Survey, h *Holder) (steps []engine.Step) {
	if served := lists.Filter(h.Certs, func(c Cert) bool { return c.Address != "" }); len(served) > 0 {
		steps = append(steps, awaitServed(s, h.Machine, served))
	}
	if !r.Cluster.EtcdOnly && slices.ContainsFunc(r.PKI.renewals(h), func(c Cert) bool { return c.User == kubelet }) {
		steps = append(steps, awaitHeartbeat(s, h.Machine))
	}
	if h.RunsAPIServer() {
		steps = append(steps, awaitRestarted(s, h.Machine))
	} else if h.runsEtcd() {
		steps = append(steps, step.AwaitMember(s, h.Machine))
	}
	return steps
}

func (r Renewal) hasWork() bool { return r.Resumed || slices.ContainsFunc(r.PKI.Holders, r.concerns) }

// concerns reports whether a host has a certificate to renew, or a component that still uses an old one.
func (r Renewal) concerns(h *Holder) bool {
	return len(r.PKI.renewals(h))+len(h.Stale)+len(h.StaleConsumers) > 0 || slices.ContainsFunc(h.Certs, Cert.Outdated)
}

func (r Renewal) isUnhealthy(h *Holder) bool {
	own, isMember := r.Cluster.Member(h.Machine)
	return h.APIProblem != nil || isMember && !own.Healthy()
}

// expectHealthy is false for a host that is unhealthy while the cluster works, though its certificates are valid.
// Such a host gets new certificates, but the others do not wait for it.
func (r Renewal) expectHealthy(h *Holder) bool {
	expired := slices.ContainsFunc(h.Certs, func(c Cert) bool { return c.expired(r.PKI.Term.From) })
	return !r.isUnhealthy(h) || expired || r.Resumed || r.Cluster.ReadError() != nil || !r.Cluster.Etcd.HasQuorum()
}

// preview shows the dates that change, and any names that an API server's certificate gains.
func (r Renewal) preview() event.Preview {
	var dates, names []event.Edit
	for _, h := range r.PKI.Holders {
		files := map[string][]string{}
		for _, c := range r.PKI.renewals(h) {
			change := " " + date(c.Certificate.NotAfter) + " → " + date(c.Issuer.End(r.PKI.Term))
			files[change] = append(files[change], path.Base(c.File))
			if c.servesAPI() {
				lacking := pki.Beyond(pki.Names(c.Certificate), wantedSANs(r.Cluster, h.Machine, nil))
				names = op.WithEdit(names, c.File, h.Name, added(lacking))
			}
		}
		var diff []string
		for _, change := range slices.Sorted(maps.Keys(files)) {
			diff = append(diff, change+": "+strings.Join(files[change], ", "))
		}
		dates = op.WithEdit(dates, "the certificates", h.Name, diff)
	}
	return event.Preview{Edits: append(dates, names...)}
}

func (h *Holder) runsEtcd() bool { return len(h.Etcd().PeerURLs()) > 0 }

func perHolder(id, title string, window int, holders []*Holder, steps func(*Holder) []engine.Step) op.Stage {
	lanes := lists.Map(holders, func(h *Holder) engine.Lane { return engine.On(h.Name, steps(h)...) })
	return op.Stage{ID: id, Title: title, Window: window, Lanes: lanes}
}
