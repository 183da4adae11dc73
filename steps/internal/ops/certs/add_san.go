package certs

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/pki"
	"kwiz/steps/op"
)

// maxSANs bounds one request. A certificate must fit into a handshake, of which Go takes 256 KiB.
const maxSANs = 100

// SANOptions are those of kwiz certs add-san.
type SANOptions struct {
	SANs []string `json:"sans,omitempty"`
}

// AddSAN adds names to the API servers' certificates. It restarts nothing: they reload the files by themselves.
var AddSAN = &op.Spec[SANOptions, PKI]{
	Info: op.Info{
		Name:    "certs add-san",
		Short:   "Add SANs (DNS names or IP addresses) to the API server certificates",
		Example: "  kwiz certs add-san api.example.com 192.0.2.10",
		Menu: op.Menu{
			Group: "Cluster", Key: "A", Title: "Add an API server SAN",
			Summary: "Adds DNS names or IP addresses to the API server certificates.",
			Points: []string{
				"Existing SANs are kept. Nothing is restarted.",
				"The SANs are also saved in kubeadm-config, for new control planes.",
			},
		},
		NeedsNodes: true, Lock: op.HostsAndLease, Sessions: true,
	},
	Params: func(o *SANOptions) []op.Param { return []op.Param{{Arg: "NAME...", Value: &o.SANs}} },
	Form: func(o *SANOptions, cfg *config.Config) []op.Field {
		names := op.Field{Value: &o.SANs, Label: "Names", Hint: "such as api.example.com"}
		names.Help = "DNS names or IP addresses, separated by spaces"
		if len(cfg.Certs.ExtraSANs) == 0 {
			names.Missing = "a DNS name or an IP address"
		}
		return []op.Field{names}
	},
	Validate: func(o SANOptions, cfg *config.Config) error {
		switch {
		case len(o.SANs)+len(cfg.Certs.ExtraSANs) == 0:
			return errors.New("name at least one DNS name or IP address")
		case len(o.SANs) > maxSANs:
			return fmt.Errorf("name at most %d SANs at a time", maxSANs)
		}
		return errors.Join(lists.Map(o.SANs, config.CheckSAN)...)
	},
	Gather: func(ctx context.Context, e *op.Env, _ SANOptions) (PKI, error) {
		s := e.Read(ctx)
		if err := e.NoAPI(s.Facts.APIProblem); err != nil {
			return PKI{}, err
		}
		return ReadPKI(ctx, s), nil
	},
	Check: checkSANs,
	Plan:  planSANs,
}

// lacking lists the names that a host's API server is to answer to, and does not.
func (o SANOptions) lacking(f *cluster.Facts, h *Holder) []string {
	if serving, found := h.serving(); found {
		return pki.Beyond(pki.Names(serving.Certificate), wantedSANs(f, h.Machine, o.SANs))
	}
	return nil
}

func planSANs(e *op.Env, o SANOptions, p PKI) (plan op.Plan) {
	s, f := e.Survey, e.Survey.Facts
	var names []string
	sign := func(h *Holder) (steps []engine.Step) {
		serving, _ := h.serving()
		if len(o.lacking(f, h)) > 0 && serving.Signable(p.Term.From) {
			steps = append(steps, addNames(s, p, h.Machine, serving, wantedSANs(f, h.Machine, o.SANs)))
			names = pki.Union(names, o.lacking(f, h))
		} else if !serving.Outdated() {
			return nil
		}
		if h.APIProblem == nil {
			steps = append(steps, awaitServed(s, h.Machine, []Cert{serving}))
		}
		plan.Preview.Edits = op.WithEdit(plan.Preview.Edits, serving.File, h.Name, added(o.lacking(f, h)))
		return steps
	}
	plan.Stages = []op.Stage{perHolder("control-planes", "Control planes", op.InTurn, p.Holders, sign)}
	if len(names) > 0 {
		asked := lists.Filter(names, func(name string) bool { return slices.Contains(o.SANs, name) })
		plan.Results = append(addedSANs("API server SANs", asked),
			addedSANs("Other missing SANs", lists.Without(names, asked...))...)
	} else if hosts := plan.Stages[0].Hosts(); len(hosts) > 0 {
		plan.Results = []event.Change{{Object: "Certificates on " + finding.Some(hosts), To: "verified as served"}}
	}
	unrecorded := pki.Beyond(f.Kubeadm.SANs, pki.Union(sharedSANs(f, o.SANs), commonSANs(f, p)))
	if len(unrecorded) > 0 {
		record := op.Once("record", "Update kubeadm-config", op.LocalLane, recordSANs(s, unrecorded))
		plan.Stages = append(plan.Stages, record)
		edit := event.Edit{File: "apiServer.certSANs in kubeadm-config", Diff: added(unrecorded)}
		plan.Preview.Edits = append(plan.Preview.Edits, edit)
		plan.Results = append(plan.Results, addedSANs("kubeadm-config", unrecorded)...)
	}
	plan.Preview.Summary = plan.Results
	return plan
}

// addedSANs is a row of the summary, unless there are no names.
func addedSANs(object string, names []string) []event.Change {
	if len(names) == 0 {
		return nil
	}
	return []event.Change{{Object: object, To: "added " + finding.Some(names)}}
}

// commonSANs lists the names that all API servers have now, and that kubeadm would not give a new one by itself.
func commonSANs(f *cluster.Facts, p PKI) (common []string) {
	first := true
	for _, h := range p.Holders {
		if serving, found := h.serving(); found {
			own := pki.Beyond(f.Kubeadm.ServiceNames(h.APIServer()), pki.Names(serving.Certificate))
			if !first {
				own = lists.Filter(own, func(name string) bool { return slices.Contains(common, name) })
			}
			common, first = lists.Filter(own, isSAN), false
		}
	}
	return common
}

// added is a diff that adds the names.
func added(names []string) []string {
	if len(names) == 0 {
		return nil
	}
	return []string{"+" + strings.Join(names, ", ")}
}

// sharedSANs lists the names that every API server is to answer to, beyond those of its Service:
// the endpoint, each control plane's names and addresses, and the extras of kubeadm, the configuration and the request.
func sharedSANs(f *cluster.Facts, asked []string) []string {
	names := []string{f.Endpoint()}
	for _, m := range f.APIServers() {
		node, _ := f.Node(m.Name)
		names = slices.Concat(names, []string{m.Name, m.APIServer().Flag("advertise-address")}, node.Addresses)
		// A forwarded port, or a name that SSH alone knows, means nothing to others.
		if address, err := netip.ParseAddr(m.Address); err == nil && !address.IsLoopback() {
			names = append(names, m.Address)
		}
	}
	return lists.Filter(pki.Union(names, f.Kubeadm.SANs, f.Config.Certs.ExtraSANs, asked), isSAN)
}

func isSAN(name string) bool { return config.CheckSAN(name) == nil }

// wantedSANs lists all that the certificate of a machine's API server is to have, besides what it has.
func wantedSANs(f *cluster.Facts, m *cluster.Machine, asked []string) []string {
	return pki.Union(f.Kubeadm.ServiceNames(m.APIServer()), sharedSANs(f, asked))
}
