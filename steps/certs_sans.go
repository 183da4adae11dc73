package steps

import (
	"context"
	"errors"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/act"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/pki"
)

// maxSANs bounds one request. A certificate must fit into a handshake, of which Go takes 256 KiB.
const maxSANs = 100

func (r Request) validateSANs(cfg *config.Config) (err error) {
	switch {
	case len(r.SANs)+len(cfg.Certs.ExtraSANs) == 0:
		return errors.New("name at least one DNS name or IP address")
	case len(r.SANs) > maxSANs:
		return usagef("name at most %d at a time", maxSANs)
	}
	for _, name := range r.SANs {
		err = errors.Join(err, config.CheckSAN(name))
	}
	return err
}

func (c *Cluster) addSAN(ctx context.Context, cfg *config.Config, r Request) (act.Actor, engine.Plan, error) {
	a := c.survey(ctx, cfg, nil)
	if a.APIProblem != nil {
		return a, engine.Plan{Findings: check.ReachAPI(a.Facts)}, nil
	}
	return a, planSANs(a, a.ReadPKI(ctx), r.SANs), nil
}

// planSANs restarts nothing: an API server takes up its new certificate by itself.
func planSANs(a act.Actor, p cluster.PKI, asked []string) (plan engine.Plan) {
	roll := engine.Stage{ID: planesStage, Title: "Control planes", Window: inTurn}
	var lacking []*cluster.Holder
	for _, h := range p.Holders {
		serving, found := h.Serving()
		wanted := a.SANs(h.Machine, asked)
		if !found {
			continue
		}
		names := pki.Beyond(pki.Names(serving.Certificate), wanted)
		lacking = append(lacking, when(len(names) > 0, h)...)
		if signs := len(names) > 0 && serving.Signable(p.Term.From); signs || serving.Outdated() {
			roll.Lanes = append(roll.Lanes, engine.On(h.Name, slices.Concat(
				when(signs, a.AddNames(p, h.Machine, serving, wanted)),
				when(h.APIProblem == nil, a.AwaitServed(h.Machine, []cluster.Held{serving})),
			)...))
			plan.Preview.Edits = withEdit(plan.Preview.Edits, serving.File, h.Name, gained(names))
		}
	}
	record := pki.Beyond(a.Kubeadm.SANs, pki.Union(a.SharedSANs(asked), commonSANs(a.Facts, p)))
	if len(record) > 0 {
		plan.Preview.Edits = append(plan.Preview.Edits, event.Edit{File: "apiServer.certSANs in kubeadm-config", Diff: gained(record)})
	}
	plan.Findings = check.SANs(a.Facts, p, lacking)
	plan.Stages = []engine.Stage{
		roll,
		{ID: "record", Title: "Record the names", Lanes: []engine.Lane{onNoHost(localLane, when(len(record) > 0, a.RecordSANs(record))...)}},
	}
	return plan
}

// commonSANs lists the names that all API servers have now, and that kubeadm would not give a new one by itself.
func commonSANs(f *cluster.Facts, p cluster.PKI) (common []string) {
	first := true
	for _, h := range p.Holders {
		if serving, found := h.Serving(); found {
			own := pki.Beyond(f.Kubeadm.ServiceNames(h.APIServer()), pki.Names(serving.Certificate))
			common = only(own, func(name string) bool {
				return config.CheckSAN(name) == nil && (first || slices.Contains(common, name))
			})
			first = false
		}
	}
	return common
}

func gained(names []string) []string { return when(len(names) > 0, "+"+strings.Join(names, ", ")) }
