package create

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"kwiz/engine"
	"kwiz/steps/internal/blueprint"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/step"
)

// A new external etcd is binaries under systemd. Its hosts are promised to it until the cluster is founded.

// unstarted makes a step that readies a host for a founding member, and has nothing to do once that has data.
func unstarted(s *cluster.Survey, m *cluster.Machine, base engine.Step, do func(context.Context, host.Host, *host.Facts) error) engine.Step {
	return step.OnHost(s, m, base, func(_ context.Context, f *host.Facts) (bool, error) {
		_, started := bootstrapsEtcd(f)
		return started, nil
	}, do)
}

// downloadEtcd fetches and verifies etcd's release, and installs nothing.
func downloadEtcd(s *cluster.Survey, m *cluster.Machine, n *Bootstrap) engine.Step {
	base := engine.Step{ID: "download-etcd", Title: "Download etcd " + n.EtcdVersion.String(), Timeout: s.Timeouts.Download, Harmless: true, Interruptible: true}
	return unstarted(s, m, base, func(ctx context.Context, h host.Host, f *host.Facts) error {
		err := step.WaitForDownload(ctx, "the mirror to send etcd", func() error { return h.DownloadEtcd(ctx, f, s.Facts.Config.Mirrors.Etcd, n.EtcdVersion) })
		return engine.WithFix(step.AsRefusal(err), "Check mirrors.etcd, or name a release that it has with --etcd-version.")
	})
}

// caHost is the member whose copy of etcd's CA counts.
func caHost(n *Bootstrap) *cluster.Machine {
	return n.Members[max(0, slices.IndexFunc(n.Members, func(m *cluster.Machine) bool { _, started := bootstrapsEtcd(m.Facts); return started }))]
}

// makeEtcdCA starts afresh for as long as no member has run.
func makeEtcdCA(s *cluster.Survey, m *cluster.Machine) engine.Step {
	base := engine.Step{ID: "etcd-ca", Title: "Make etcd's CA", Timeout: s.Timeouts.Step}
	return unstarted(s, m, base, func(ctx context.Context, h host.Host, _ *host.Facts) error {
		ca, err := blueprint.NewEtcdCA(time.Now())
		if err != nil {
			return err
		}
		return placeEtcdCA(ctx, h, ca)
	})
}

// placeEtcdCA keeps the key from etcd's own user. Every member has it, so that any may be lost.
func placeEtcdCA(ctx context.Context, h host.Host, ca blueprint.Pair) error {
	if err := h.Place(ctx, blueprint.EtcdCAKey, ca.Key, inEtcdPKI("root:root:600")); err != nil {
		return err
	}
	return h.Place(ctx, blueprint.EtcdCA, ca.Certificate, nil)
}

func inEtcdPKI(access string) host.Access {
	return host.Access{"root:root:755", "root:root:755", "root:root:755", access}
}

func etcdCA(ctx context.Context, s *cluster.Survey, n *Bootstrap) (blueprint.Pair, error) {
	files, err := s.Host(caHost(n)).Read(ctx, blueprint.EtcdCA, blueprint.EtcdCAKey)
	return blueprint.Pair{Certificate: files[blueprint.EtcdCA], Key: files[blueprint.EtcdCAKey]}, err
}

func etcdClient(ctx context.Context, s *cluster.Survey, n *Bootstrap, name string) (trusted []byte, client blueprint.Pair, _ error) {
	ca, err := etcdCA(ctx, s, n)
	if err == nil {
		client, err = ca.Issue(time.Now(), name)
	}
	return ca.Certificate, client, err
}

// setUpEtcd gives a member its certificate, its settings, its unit and its programs.
func setUpEtcd(s *cluster.Survey, m *cluster.Machine, n *Bootstrap) engine.Step {
	base := engine.Step{ID: "install-etcd", Title: "Set etcd up", Timeout: s.Timeouts.Step}
	return unstarted(s, m, base, func(ctx context.Context, h host.Host, _ *host.Facts) error {
		ca, err := etcdCA(ctx, s, n)
		if err != nil {
			return err
		}
		own, err := ca.Issue(time.Now(), m.Name, slices.Concat(m.NodeIPs, []string{m.Name, "localhost", "127.0.0.1", "::1"})...)
		if err != nil {
			return err
		}
		settings := strings.Join(asMember(m).Settings(n.etcdMembers()), "\n") + "\n"
		for _, do := range []func() error{
			func() error { return h.MarkPending(ctx, host.JoinEtcd) },
			func() error { return placeEtcdCA(ctx, h, ca) },
			func() error { return h.Place(ctx, blueprint.EtcdKey, own.Key, inEtcdPKI("etcd:etcd:600")) },
			func() error { return h.Place(ctx, blueprint.EtcdCert, own.Certificate, nil) },
			func() error { return h.Place(ctx, blueprint.EtcdSettings, []byte(settings), nil) },
			func() error { return h.Place(ctx, blueprint.EtcdUnitFile, []byte(blueprint.EtcdUnitText), nil) },
			func() error { return h.InstallEtcd(ctx, n.EtcdVersion, blueprint.EtcdProgram) },
		} {
			if err := do(); err != nil {
				return err
			}
		}
		return nil
	})
}

// startEtcd starts a member, and waits until it has a leader in common with the others.
func startEtcd(s *cluster.Survey, m *cluster.Machine, n *Bootstrap) engine.Step {
	return engine.Step{
		ID: "start-etcd", Title: "Start etcd", Timeout: s.Timeouts.Ready, Interruptible: true,
		Do: func(ctx context.Context) error {
			h, member := s.Host(m), asMember(m)
			if err := h.Service(ctx, host.Start, blueprint.EtcdUnit); err != nil {
				return err
			}
			ca, own, err := etcdClient(ctx, s, n, "kwiz")
			if err != nil {
				return err
			}
			client := etcd.Client{Endpoints: []string{member.ClientURL()}, Dial: h.Dial, Timeout: s.Timeouts.Request}
			if client.TLS, err = kube.ClientTLS(ca, own.Certificate, own.Key); err != nil {
				return err
			}
			err = engine.Await(ctx, m.Name+"'s member to be healthy", func(ctx context.Context) error {
				all, err := client.Members(ctx)
				if now, _ := all.ByPeerURL(member.PeerURL()); err == nil && (now.Name == "" || !now.Healthy()) {
					return engine.NotYet("it has yet to join the others: %s", now.Problem)
				}
				return engine.Retryable(err)
			})
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				h.LogComplaints(ctx, blueprint.EtcdUnit)
			}
			return engine.WithFix(err, "See journalctl -u etcd on "+m.Name+", and that the members can reach each other's ports 2379 and 2380.")
		},
	}
}
