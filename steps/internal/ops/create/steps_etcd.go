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
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
)

// A new external etcd is binaries under systemd. Its hosts are marked as pending until the cluster is finished.

// beforeStart makes a step that prepares a host for its member, and has nothing to do once the member has data.
func beforeStart(s *cluster.Survey, m *cluster.Machine, base engine.Step, do step.HostWork) engine.Step {
	started := func(_ context.Context, f *host.Facts) (bool, error) { return ownEtcdStarted(f), nil }
	return step.OnHost(s, m, base, started, do)
}

// downloadEtcd fetches and verifies etcd's release, and installs nothing.
func downloadEtcd(s *cluster.Survey, m *cluster.Machine, v release.Version) engine.Step {
	base := engine.Step{ID: "download-etcd", Title: "Download etcd " + v.String(), Timeout: s.Timeouts.Download}
	base.Harmless, base.Interruptible = true, true
	return beforeStart(s, m, base, func(ctx context.Context, h host.Host, f *host.Facts) error {
		download := func() error { return h.DownloadEtcd(ctx, f, s.Facts.Config.Mirrors.Etcd, v) }
		err := step.AsRefusal(step.WaitForDownload(ctx, "the mirror to send etcd", download))
		return engine.WithFix(err, "Check mirrors.etcd, or set --etcd-version to a release that the mirror has.")
	})
}

// caHost is the member whose copy of etcd's CA counts: one that has started, or else the first.
func (n *Bootstrap) caHost() *cluster.Machine {
	started := slices.IndexFunc(n.Members, func(m *cluster.Machine) bool { return ownEtcdStarted(m.Facts) })
	return n.Members[max(0, started)]
}

// makeEtcdCA makes a new CA on every try, until a member has started.
func makeEtcdCA(s *cluster.Survey, m *cluster.Machine) engine.Step {
	base := engine.Step{ID: "etcd-ca", Title: "Create the etcd CA", Timeout: s.Timeouts.Step}
	return beforeStart(s, m, base, func(ctx context.Context, h host.Host, _ *host.Facts) error {
		ca, err := blueprint.NewEtcdCA(time.Now())
		if err != nil {
			return err
		}
		return placeEtcdCA(ctx, h, ca)
	})
}

// placeEtcdCA makes the key readable only by root. Every member has a copy, so that any member may be lost.
func placeEtcdCA(ctx context.Context, h host.Host, ca blueprint.Pair) error {
	if err := h.Place(ctx, blueprint.EtcdCAKey, ca.Key, inEtcdPKI("root:root:600")); err != nil {
		return err
	}
	return h.Place(ctx, blueprint.EtcdCA, ca.Certificate, nil)
}

func inEtcdPKI(access string) host.Access {
	return host.Access{"root:root:755", "root:root:755", "root:root:755", access}
}

// issue reads etcd's CA, and signs a certificate with it.
func issue(
	ctx context.Context, s *cluster.Survey, n *Bootstrap, name string, sans ...string,
) (ca, issued blueprint.Pair, _ error) {
	files, err := s.Host(n.caHost()).Read(ctx, blueprint.EtcdCA, blueprint.EtcdCAKey)
	if err != nil {
		return ca, issued, err
	}
	ca = blueprint.Pair{Certificate: files[blueprint.EtcdCA], Key: files[blueprint.EtcdCAKey]}
	issued, err = ca.Issue(time.Now(), name, sans...)
	return ca, issued, err
}

// setUpEtcd gives a member its certificate, its settings, its unit and its binaries.
func setUpEtcd(s *cluster.Survey, m *cluster.Machine, n *Bootstrap) engine.Step {
	base := engine.Step{ID: "install-etcd", Title: "Set up etcd", Timeout: s.Timeouts.Step}
	return beforeStart(s, m, base, func(ctx context.Context, h host.Host, _ *host.Facts) error {
		sans := slices.Concat(m.NodeIPs, []string{m.Name, "localhost", "127.0.0.1", "::1"})
		ca, own, err := issue(ctx, s, n, m.Name, sans...)
		if err != nil {
			return err
		}
		settings := strings.Join(n.etcdSettings(m), "\n") + "\n"
		for _, do := range []func() error{
			func() error { return h.MarkPending(ctx, host.JoinEtcd) },
			func() error { return placeEtcdCA(ctx, h, ca) },
			func() error { return h.Place(ctx, blueprint.EtcdKey, own.Key, inEtcdPKI("etcd:etcd:600")) },
			func() error { return h.Place(ctx, blueprint.EtcdCert, own.Certificate, nil) },
			func() error { return h.Place(ctx, blueprint.EtcdSettings, []byte(settings), nil) },
			func() error { return h.Place(ctx, blueprint.EtcdUnitFile, []byte(blueprint.EtcdUnitText), nil) },
			func() error { return h.InstallEtcd(ctx, n.EtcdVersion, blueprint.EtcdBinary) },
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
			ca, own, err := issue(ctx, s, n, "kwiz")
			if err != nil {
				return err
			}
			client := etcd.Client{Endpoints: []string{member.ClientURL()}, Dial: h.Dial, Timeout: s.Timeouts.Request}
			if client.TLS, err = kube.ClientTLS(ca.Certificate, own.Certificate, own.Key); err != nil {
				return err
			}
			err = engine.Await(ctx, "the etcd member on "+m.Name+" to be healthy", func(ctx context.Context) error {
				all, err := client.Members(ctx)
				if now, _ := all.ByPeerURL(member.PeerURL()); err == nil && (now.Name == "" || !now.Healthy()) {
					return engine.NotYet("the member has not joined the other members yet: %s", now.Problem)
				}
				return engine.Retryable(err)
			})
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				h.LogComplaints(ctx, blueprint.EtcdUnit)
			}
			return engine.WithFix(err, "Read etcd's log: `kwiz node logs "+m.Name+" etcd`. "+
				"Check that the members can reach each other on ports 2379 and 2380.")
		},
	}
}
