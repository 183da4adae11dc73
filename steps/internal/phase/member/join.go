package member

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/step"
)

// TestPeerPort connects from the machine to each of the members, and from each of them back.
func TestPeerPort(s *cluster.Survey, e *Facts, m, template *cluster.Machine) engine.Step {
	base := engine.Step{ID: "peer-port", Title: "Test peer port both ways", Timeout: s.Timeouts.Step}
	base.Harmless, base.Interruptible = true, true
	joined := func(context.Context, *host.Facts) (bool, error) {
		own, _ := s.Facts.Member(m)
		return own.Name != "" && own.Healthy(), nil
	}
	return step.OnHost(s, m, base, joined, func(ctx context.Context, h host.Host, f *host.Facts) error {
		like, _ := s.Facts.Member(template)
		peerURL := cmp.Or(slices.Concat(like.PeerURLs, template.Etcd().PeerURLs())...)
		own := addressIn(e.renaming(template, m).Words(peerURL))
		_, port, _ := net.SplitHostPort(own)
		// If the port is taken, whatever has it answers just as well.
		defer step.Background(ctx, func(ctx context.Context) { _ = h.Listen(ctx, f, port) })()
		for _, peer := range s.Facts.MemberHosts() {
			if member, isMember := s.Facts.Member(peer); isMember && peer != m && member.Healthy() {
				if err := connect(ctx, s, m, addressIn(member.PeerURLs[0])); err != nil {
					return err
				}
				if err := connect(ctx, s, peer, own); err != nil {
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
func connect(ctx context.Context, s *cluster.Survey, from *cluster.Machine, address string) error {
	limited, cancel := context.WithTimeout(ctx, 3*s.Timeouts.Request)
	defer cancel()
	err := engine.Await(limited, from.Name+" to reach "+address, func(ctx context.Context) error {
		conn, err := s.Host(from).Dial(ctx, address)
		if err == nil {
			_ = conn.Close()
		}
		return engine.Retryable(err)
	})
	if err != nil && ctx.Err() == nil {
		const fix = "Open the peer port in the firewalls between the etcd members, in both directions."
		return engine.WithFix(engine.Refuse("%v", err), fix)
	}
	return err
}

// AddLearner adds the machine's member as a learner. Unless it is promoted, it is removed again when the run ends.
func AddLearner(s *cluster.Survey, m *cluster.Machine) engine.Step {
	var all etcd.Members
	base := engine.Step{
		ID: "add-learner", Title: "Add as etcd learner", Timeout: s.Timeouts.Step,
		Guard: func(ctx context.Context) (err error) {
			all, err = step.QuorumCheck(ctx, s, "etcd to be ready to accept "+m.Name, etcd.Members.CanAdd)
			return err
		},
	}
	return step.OnHost(s, m, base,
		func(ctx context.Context, _ *host.State) (bool, error) {
			_, own, isMember, err := s.Member(ctx, m)
			if isMember && own.Learner {
				err = step.LearnerCleanup.Add(ctx, m.Name)
			}
			return isMember, err
		},
		func(ctx context.Context, _ host.Host, f *host.State) error {
			setup := f.Etcd()
			if hosts := etcdconf.Hosts(setup.PeerURLs()...); !slices.ContainsFunc(hosts, s.Facts.Identity(m).Is) {
				err := fmt.Errorf("the peer URLs %v do not name %s", setup.PeerURLs(), m.Name)
				return engine.WithFix(err, "Set etcd's initial-advertise-peer-urls on "+m.Name+".")
			}
			if slices.ContainsFunc(all, func(o etcd.Member) bool { return o.Name == setup.Name() }) {
				err := fmt.Errorf("another etcd member is named %s", setup.Name())
				return engine.WithFix(err, "Give the etcd member on "+m.Name+" a unique name.")
			}
			// With an old data directory, etcd would not join but carry on as the member that it was.
			if err := step.Retire(ctx, s, m); err != nil {
				return err
			}
			if err := step.LearnerCleanup.Add(ctx, m.Name); err != nil {
				return err
			}
			leader, _ := all.Leader()
			return s.Etcd.AddLearner(ctx, setup.PeerURLs(), leader)
		})
}

// StartLearner starts the machine's member, and waits until it follows the leader.
func StartLearner(s *cluster.Survey, m *cluster.Machine, puppetOwns bool) engine.Step {
	base := engine.Step{ID: "start", Title: "Start etcd", Timeout: s.Timeouts.CatchUp, Interruptible: true}
	return step.OnHost(s, m, base,
		func(ctx context.Context, _ *host.State) (bool, error) {
			_, own, isMember, err := s.Member(ctx, m)
			return isMember && own.Healthy(), err
		},
		func(ctx context.Context, h host.Host, f *host.State) error {
			all, own, isMember, err := s.Member(ctx, m)
			if err != nil || !isMember {
				return cmp.Or(err, engine.NotYet("etcd does not list the new member"))
			}
			if err := s.Etcd.KnownToAll(ctx, all, own); err != nil {
				return err
			}
			setup := f.Etcd()
			settings := map[string]string{"initial-cluster-state": "existing"}
			settings["initial-cluster"] = all.InitialCluster(setup.Name())
			var override []string
			if puppetOwns {
				override = overriding(setup, settings)
			} else if err := step.SetEtcdSettings(ctx, h, setup, settings); err != nil {
				return err
			}
			if err := step.StartMember(ctx, h, setup, override...); err != nil {
				return err
			}
			began := time.Now()
			err = step.WithFailFast(ctx, func(ctx context.Context) error {
				return step.WaitForMember(ctx, s, m, m.Name+" to follow the leader", step.Healthy)
			}, step.PeersReject(s, m))
			if err != nil { // a member that its peers reject may exit before the fail-fast check has run
				return cmp.Or(step.PeersReject(s, m)(ctx, began), err)
			}
			return nil
		})
}

// overriding turns settings into variables for the first start, which take precedence over Puppet's files.
func overriding(setup etcdconf.Setup, settings map[string]string) []string {
	for _, discovery := range setup.Given("discovery") {
		settings[discovery] = ""
	}
	maps.DeleteFunc(settings, func(setting, _ string) bool { return setup.IsFlag(setting) })
	return etcdconf.Variables(settings)
}

// Promote waits until the learner has caught up, and makes it a voter.
func Promote(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "promote", Title: "Promote the learner", Timeout: s.Timeouts.CatchUp, Interruptible: true,
		Do: func(ctx context.Context) error {
			err := step.WaitForMember(ctx, s, m, m.Name+" to catch up", func(all etcd.Members, own etcd.Member) error {
				if !own.Learner {
					return nil
				}
				if err := all.CanPromote(own); err != nil {
					return err
				}
				leader, _ := all.Leader()
				return cmp.Or(s.Etcd.Promote(ctx, own, leader), engine.NotYet("etcd does not list the promotion yet"))
			})
			if err == nil {
				step.LearnerCleanup.Drop(ctx, m.Name)
				hieraCleanup.Drop(ctx, m.Name)
			}
			return err
		},
	}
}

// FinishJoin clears the pending mark on a new member's host. Until then, a later run repeats the whole join.
func FinishJoin(s *cluster.Survey, m *cluster.Machine) engine.Step {
	base := engine.Step{ID: "finish", Title: "Finish the join", Timeout: s.Timeouts.Step}
	return step.OnHost(s, m, base,
		func(_ context.Context, f *host.State) (bool, error) { return f.Jobs[host.JoinEtcd] == "", nil },
		func(ctx context.Context, h host.Host, f *host.State) error {
			if unit := f.Etcd().Unit; unit != "" {
				if err := h.Service(ctx, host.Reload, unit); err != nil {
					return err
				}
			}
			return h.ClearPending(ctx, host.JoinEtcd)
		})
}

// UpdateInitialCluster brings a member's initial-cluster setting up to date. etcd reads it only if it starts
// without data, so a service is not restarted for it. A static pod restarts with any change.
func UpdateInitialCluster(s *cluster.Survey, m *cluster.Machine) engine.Step {
	base := engine.Step{ID: "initial-cluster", Title: "Update initial-cluster", Timeout: s.Timeouts.Ready}
	base.Skippable, base.Disrupts = true, engine.StaticPods
	const setting = "initial-cluster"
	var want string
	return step.OnHost(s, m, base,
		func(ctx context.Context, f *host.State) (bool, error) {
			all, err := s.Members(ctx)
			setup := f.Etcd()
			want = all.InitialCluster(setup.Name())
			has := strings.Join(slices.Sorted(slices.Values(setup.List(setting))), ",")
			if has == want && setup.Layout == etcdconf.StaticPod {
				// The pod's restart may be yet to come, and the next member must wait for it.
				return step.RunsWith(ctx, s.Host(m), kubeadm.Etcd, setting, setup.Get(setting)) == nil, err
			}
			return has == "" || has == want, err
		},
		func(ctx context.Context, h host.Host, f *host.State) error {
			restarts := f.Etcd().Layout == etcdconf.StaticPod
			if restarts {
				if err := step.Run(ctx, step.MoveLeader(s, m)); err != nil {
					return err
				}
			}
			err := step.SetEtcdSettings(ctx, h, f.Etcd(), map[string]string{setting: want})
			if err != nil || !restarts {
				return err
			}
			return step.WaitForMember(ctx, s, m,
				"the etcd member on "+m.Name+" to be healthy again", func(etcd.Members, etcd.Member) error {
					return step.RunsWith(ctx, h, kubeadm.Etcd, setting, want)
				})
		})
}
