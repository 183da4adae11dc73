package certs

import (
	"slices"
	"strings"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
	"kwiz/steps/op"
)

// plan adds the summary to the stages: the certificates with their first expiry before and after, and the restarts.
func (r Renewal) plan(stages []op.Stage) op.Plan {
	p := op.Plan{Stages: stages, Preview: r.preview()}
	var hosts []string
	var due []Cert
	for _, h := range r.PKI.Holders {
		if own := r.PKI.renewals(h); len(own) > 0 {
			hosts, due = append(hosts, h.Name), append(due, own...)
		}
	}
	if len(due) > 0 {
		first := func(end func(Cert) time.Time) string {
			return date(slices.MinFunc(lists.Map(due, end), time.Time.Compare))
		}
		p.Results = []event.Change{
			{Object: op.Count(len(due), "certificate"), To: "renewed on " + finding.Some(hosts)},
			{
				Object: "First expiry",
				From:   first(func(c Cert) time.Time { return c.Certificate.NotAfter }),
				To:     first(func(c Cert) time.Time { return c.Issuer.End(r.PKI.Term) }),
			},
		}
	}
	restarts := func(s engine.Step) bool { return strings.HasPrefix(s.ID, "restart-kube-") }
	if restarted := hostsWith(stages, restarts); len(restarted) > 0 {
		object := "Control planes " + finding.Some(restarted)
		p.Results = append(p.Results, event.Change{Object: object, To: "components restarted, except etcd"})
	}
	if checked := hostsWith(stages, func(engine.Step) bool { return true }); p.Results == nil {
		p.Results = []event.Change{{Object: "Certificates on " + finding.Some(checked), To: "verified as in use"}}
	}
	p.Preview.Summary = p.Results
	if slices.ContainsFunc(due, func(c Cert) bool { return c.File == host.AdminConf }) {
		p.Next = []string{"Replace your copies of " + host.AdminConf + ": they still have the old certificate."}
	}
	return p
}

func hostsWith(stages []op.Stage, matches func(engine.Step) bool) (hosts []string) {
	for _, stage := range stages {
		for _, lane := range stage.Lanes {
			if slices.ContainsFunc(lane.Steps, matches) {
				hosts = append(hosts, lane.Host)
			}
		}
	}
	return lists.Distinct(hosts)
}
