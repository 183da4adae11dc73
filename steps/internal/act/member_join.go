package act

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
)

func owedLearner(m *cluster.Machine) event.Cleanup {
	return event.Cleanup{Kind: learnerDebt, Object: m.Name, Title: "Take " + m.Name + " out of etcd if it is still a learner"}
}

// TestPeerPort connects from the machine to each of the members, and from each of them back.
func (a Actor) TestPeerPort(m, model *cluster.Machine) engine.Step {
	step := engine.Step{ID: "peer-port", Title: "Test the peer port both ways", Timeout: a.Config.Timeouts.Step, Harmless: true, Interruptible: true}
	joined := func(context.Context, *host.Facts) (bool, error) {
		own, _ := a.Member(m)
		return own.Name != "" && own.Healthy(), nil
	}
	return a.onHost(m, step, joined, func(ctx context.Context, h host.Host, f *host.Facts) error {
		like, _ := a.Member(model)
		own := addressIn(a.Renaming(model, m).Words(cmp.Or(append(like.PeerURLs, model.Etcd().PeerURLs()...)...)))
		_, port, _ := net.SplitHostPort(own)
		// If the port is taken, whatever has it answers just as well.
		defer alongside(ctx, func(ctx context.Context) { _ = h.Listen(ctx, f, port) })()
		for _, peer := range a.MemberHosts() {
			if member, isMember := a.Member(peer); isMember && peer != m && member.Healthy() {
				if err := a.connect(ctx, m, addressIn(member.PeerURLs[0])); err != nil {
					return err
				}
				if err := a.connect(ctx, peer, own); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func addressIn(link string) string {
	if u, err := url.Parse(link); err == nil {
		return u.Host
	}
	return link
}

// connect refuses if from cannot connect to the address within a few requests' time.
func (a Actor) connect(ctx context.Context, from *cluster.Machine, address string) error {
	patience, cancel := context.WithTimeout(ctx, 3*a.Config.Timeouts.Request)
	defer cancel()
	err := engine.Await(patience, from.Name+" to reach "+address, func(ctx context.Context) error {
		conn, err := a.Host(from).Dial(ctx, address)
		if err == nil {
			_ = conn.Close()
		}
		return engine.Retryable(err)
	})
	if err != nil && ctx.Err() == nil {
		return engine.WithFix(engine.Refuse("%v", err), "Open that port in the firewalls between the members, in both directions.")
	}
	return err
}

// AddLearner announces the machine's member. Unless it is promoted, it is taken out again when the run ends.
func (a Actor) AddLearner(m *cluster.Machine) engine.Step {
	var all etcd.Members
	step := engine.Step{
		ID: "add-learner", Title: "Add it as a learner", Timeout: a.Config.Timeouts.Step,
		Guard: func(ctx context.Context) (err error) {
			all, err = a.guard(ctx, "etcd to be able to take "+m.Name, etcd.Members.CanAdd)
			return err
		},
	}
	return a.onHost(m, step,
		func(ctx context.Context, _ *host.Facts) (bool, error) {
			_, own, isMember, err := a.member(ctx, m)
			if isMember && own.Learner {
				err = engine.AddCleanup(ctx, owedLearner(m))
			}
			return isMember, err
		},
		func(ctx context.Context, _ host.Host, f *host.Facts) error {
			setup := f.Etcd()
			if hosts := etcdconf.Hosts(setup.PeerURLs()...); !slices.ContainsFunc(hosts, a.Identity(m).Is) {
				return engine.WithFix(fmt.Errorf("its peer URLs, %v, do not name it", setup.PeerURLs()), "Set etcd's initial-advertise-peer-urls on "+m.Name+".")
			}
			if slices.ContainsFunc(all, func(o etcd.Member) bool { return o.Name == setup.Name() }) {
				return engine.WithFix(fmt.Errorf("another member is called %s", setup.Name()), "Give etcd on "+m.Name+" a name of its own.")
			}
			// With data of an earlier life, it would not join but carry on as that.
			if err := a.retire(ctx, m); err != nil {
				return err
			}
			if err := engine.AddCleanup(ctx, owedLearner(m)); err != nil {
				return err
			}
			leader, _ := all.Leader()
			return a.EtcdClient.AddLearner(ctx, setup.PeerURLs(), leader)
		})
}

// StartLearner starts the machine's member, and waits until it follows the leader.
func (a Actor) StartLearner(m *cluster.Machine, puppetOwns bool) engine.Step {
	step := engine.Step{ID: "start", Title: "Start etcd", Timeout: a.Config.Timeouts.CatchUp, Interruptible: true}
	return a.onHost(m, step,
		func(ctx context.Context, _ *host.Facts) (bool, error) {
			_, own, isMember, err := a.member(ctx, m)
			return isMember && own.Healthy(), err
		},
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			all, own, isMember, err := a.member(ctx, m)
			if err != nil || !isMember {
				return cmp.Or(err, engine.NotYet("the member list does not have it"))
			}
			if err := a.EtcdClient.KnownToAll(ctx, all, own); err != nil {
				return err
			}
			setup := f.Etcd()
			settings := map[string]string{"initial-cluster": all.InitialCluster(setup.Name()), "initial-cluster-state": "existing"}
			var override []string
			if puppetOwns {
				override = overriding(setup, settings)
			} else if err := a.setAll(ctx, h, setup, settings); err != nil {
				return err
			}
			if err := a.startMember(ctx, h, setup, override...); err != nil {
				return err
			}
			began := time.Now()
			err = unlessDoomed(ctx, func(ctx context.Context) error {
				return a.awaitMember(ctx, m, m.Name+" to follow the leader", asItIs)
			}, a.peersReject(m))
			if err != nil { // one that is turned away dies sooner than the omen is read
				return cmp.Or(a.peersReject(m)(ctx, began), err)
			}
			return nil
		})
}

// overriding gives the variables that make a first start join, whatever files that are not kwiz's to change say.
func overriding(setup etcdconf.Setup, settings map[string]string) []string {
	for _, discovery := range setup.Given("discovery") {
		settings[discovery] = ""
	}
	for setting := range settings {
		if setup.IsFlag(setting) {
			delete(settings, setting)
		}
	}
	return etcdconf.Variables(settings)
}

// Promote waits until the learner has caught up, and makes it a voter.
func (a Actor) Promote(m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "promote", Title: "Promote it once it has caught up", Timeout: a.Config.Timeouts.CatchUp, Interruptible: true,
		Do: func(ctx context.Context) error {
			err := a.awaitMember(ctx, m, m.Name+" to catch up", func(all etcd.Members, own etcd.Member) error {
				if !own.Learner {
					return nil
				}
				if err := all.CanPromote(own); err != nil {
					return err
				}
				leader, _ := all.Leader()
				return cmp.Or(a.EtcdClient.Promote(ctx, own, leader), engine.NotYet("the member list has yet to confirm it"))
			})
			if err == nil {
				engine.DropCleanup(ctx, owedLearner(m))
				engine.DropCleanup(ctx, owedHiera(m))
			}
			return err
		},
	}
}

// FinishJoin takes kwiz's marks off a new member's host. Until then, a later run goes through all of its add again.
func (a Actor) FinishJoin(m *cluster.Machine) engine.Step {
	step := engine.Step{ID: "finish", Title: "Finish the join", Timeout: a.Config.Timeouts.Step}
	return a.onHost(m, step,
		func(_ context.Context, f *host.Facts) (bool, error) { return f.Jobs[host.JoinEtcd] == "", nil },
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			if unit := f.Etcd().Unit; unit != "" {
				if err := h.Service(ctx, host.Reload, unit); err != nil {
					return err
				}
			}
			return h.ClearPending(ctx, host.JoinEtcd)
		})
}
