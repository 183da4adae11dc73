// Package setendpoint has kwiz endpoint set. The old endpoint works throughout, so no node is cut off.
package setendpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/endpoint"
	"kwiz/steps/internal/phase/rolling"
	"kwiz/steps/internal/phase/rollout"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// Options are those of kwiz endpoint set.
type Options struct {
	Endpoint string       `json:"endpoint,omitempty"`
	Pace     rolling.Pace `json:"pace,omitzero"`
}

// Set moves the controlPlaneEndpoint, or gives a cluster its first.
var Set = &op.Spec[Options, *Facts]{
	Info: op.Info{
		Name:    "endpoint set",
		Short:   "Move the API endpoint to a load balancer or a virtual IP",
		Example: "  kwiz endpoint set api.example.com\n  kwiz endpoint set 192.0.2.10:8443 --yes",
		Menu: op.Menu{
			Group: "Cluster", Key: "P", Title: "Set the API endpoint",
			Summary: "Points the nodes at a load balancer or a virtual IP that you have set up.",
			Points: []string{
				"Every node must reach the API there before anything changes.",
				"Nodes switch one at a time. If one fails, all are rolled back.",
				"A cluster needs an endpoint before it can get a second control plane.",
			},
		},
		NeedsNodes: true, Lock: op.HostsAndLease, Hooks: op.AroundEachTurn, Sessions: true,
	},
	Params: func(o *Options) []op.Param {
		return append([]op.Param{{Arg: "HOST[:PORT]", Value: &o.Endpoint, Kind: op.Endpoint}}, o.Pace.Params()...)
	},
	Form: func(o *Options, _ *config.Config) []op.Field {
		return append([]op.Field{{
			Value: &o.Endpoint, Label: "Endpoint", Help: "HOST or HOST:PORT; by default the API servers' port",
			Hint: "such as api.example.com", Missing: "the name or address of the new endpoint",
		}}, o.Pace.Form(true)...)
	},
	Validate: func(o Options, _ *config.Config) error { return errors.Join(o.validate(), o.Pace.Validate()) },
	Gather:   gather,
	Check:    checkMove,
	Plan:     plan,
}

// split leaves the port empty if there is none.
func (o Options) split() (name, port string) {
	name, port, err := net.SplitHostPort(o.Endpoint)
	if err != nil {
		name = strings.Trim(o.Endpoint, "[]")
	}
	return strings.ToLower(name), port
}

func (o Options) validate() error {
	name, port := o.split()
	if o.Endpoint == "" {
		return errors.New("name the new endpoint, as HOST or HOST:PORT")
	}
	if config.CheckSAN(name) != nil || strings.Contains(name, "*") {
		return fmt.Errorf("%q is not HOST or HOST:PORT, with a DNS name or an IP address", o.Endpoint)
	}
	if cluster.IsLoopbackName(name) || net.ParseIP(name).IsUnspecified() {
		return fmt.Errorf("%s leads each node to itself; name a load balancer or a virtual IP", name)
	}
	if port != "" || strings.HasSuffix(o.Endpoint, ":") && net.ParseIP(name) == nil {
		_, err := config.ParsePort(port)
		return err
	}
	return nil
}

// plan is kwiz endpoint set. A SAN that is added stays after a rollback, where it does no harm.
func plan(e *op.Env, o Options, m *Facts) op.Plan {
	s, f, r := e.Survey, e.Survey.Facts, m.rollout
	if !m.hasWork(e) {
		return op.Plan{Stages: r.Stages(e)}
	}
	addSAN := func(server *cluster.Machine) []engine.Step {
		return []engine.Step{m.move.AddSAN(s, server), m.awaitSAN(s, server)}
	}
	stages := []op.Stage{op.PerHost("endpoint", "Prepare the new endpoint", op.Together, f.APIServers(), addSAN)}

	// Each node's kubeconfigs, one node after another, and then what joining nodes and kube-proxy are told.
	if m.movesKubeProxy || e.Earlier.Pending(op.LocalLane, "kube-proxy") {
		r.After = []engine.Step{endpoint.RestartKubeProxy(s)}
	}
	stages = append(stages, r.Stages(e)...)

	// kubespray keeps a copy of kubeadm's configuration on each control plane.
	copies := lists.Filter(f.APIServers(), func(server *cluster.Machine) bool {
		return server.Files[host.KubeadmFile] != nil
	})
	stages = append(stages, op.Each("kubeadm-files", "kubeadm config files", op.Together, copies,
		func(server *cluster.Machine) engine.Step {
			return step.UpdateKubeadmFile(s, server, cluster.ControlPlaneChanges{SetsEndpoint: true})
		}))

	p := op.Plan{Stages: stages, Preview: event.Preview{Summary: m.summary(f, o)}}
	for _, name := range slices.Sorted(maps.Keys(r.Changes)) {
		for _, file := range slices.Sorted(maps.Keys(r.Changes[name].Files)) {
			p.Preview.Edits = op.WithEdit(p.Preview.Edits, file, name, []string{"+server: https://" + m.move.To})
		}
	}
	if f.Kubeadm.Endpoint == "" {
		p.Next = []string{"Point kubeconfigs outside the cluster to https://" + m.move.To + "."}
	}
	return p
}

// awaitSAN waits until the API server has reloaded its certificate, since the endpoint may lead a node to any of them.
func (m *Facts) awaitSAN(s *cluster.Survey, server *cluster.Machine) engine.Step {
	name, _, _ := net.SplitHostPort(m.move.To)
	return step.Wait(s, "served", "Wait for the new certificate", func(ctx context.Context) error {
		return engine.Await(ctx, server.Name+" to serve a certificate for "+name, func(ctx context.Context) error {
			return s.API.Answers(ctx, s.Server(server, server.Facts), name)
		})
	})
}

func (m *Facts) summary(f *cluster.Facts, o Options) []event.Change {
	var changes []event.Change
	isKubeadms := func(c rollout.ConfigMap) bool { return c.Setting == kube.KubeadmConfig }
	if slices.ContainsFunc(m.rollout.ConfigMaps, isKubeadms) {
		changes = append(changes,
			event.Change{Object: "Endpoint", From: cmp.Or(f.Kubeadm.Endpoint, "none"), To: m.move.To})
	}
	switched := m.rollout.Restarted(rollout.Kubelet)
	controlPlanes := len(lists.Filter(f.Named(switched...), f.IsControlPlane))
	changes = append(changes, op.NodesChange(switched, "", "kubelet restarts with the new endpoint")...)
	if m.movesKubeProxy {
		changes = append(changes, event.Change{Object: "kube-proxy", To: "restarts with the new endpoint"})
	}
	if len(changes) == 0 {
		changes = append(changes, event.Change{Object: "Kubeconfigs", To: m.move.To})
	}
	return append(changes, o.Pace.Order(controlPlanes, len(switched)-controlPlanes)...)
}
