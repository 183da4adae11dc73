package etcdupgrade

import (
	"context"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/phase/member"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
)

// download gets version v onto the machine, and installs nothing.
func download(s *cluster.Survey, m *cluster.Machine, v release.Version) engine.Step {
	base := engine.Step{ID: "download", Title: "Download etcd " + v.String(), Timeout: s.Timeouts.Download}
	base.Harmless, base.Interruptible = true, true
	return step.OnHost(s, m, base,
		func(_ context.Context, f *host.Facts) (bool, error) { return f.Etcd().Version == v, nil },
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			return step.AsRefusal(step.WaitForDownload(ctx, "etcd to be downloaded", func() error {
				switch setup := f.Etcd(); setup.Layout {
				case etcdconf.StaticPod:
					return h.HaveImage(ctx, setup.ImageAt(v))
				case etcdconf.Binaries:
					return h.DownloadEtcd(ctx, f, s.Facts.Config.Mirrors.Etcd, v)
				}
				version, err := member.ChoosePackage(ctx, h, exactly(v))
				if err != nil {
					return err
				}
				return h.DownloadEtcdPackage(ctx, version)
			}))
		})
}

// exactly chooses the package of version v.
func exactly(v release.Version) func(offered []string) string {
	return func(offered []string) string {
		return member.FirstPackage(offered, func(other release.Version) bool { return other == v })
	}
}

// runs reports whether a member is at version v. An image may hold a later patch than its tag says.
func runs(setup etcdconf.Setup, own etcd.Member, v release.Version) bool {
	tagged := setup.Layout == etcdconf.StaticPod && setup.Version == v
	return own.Version == v || tagged && own.Version.Minor == v.Minor
}

// restartAt restarts the machine's member at version v.
func restartAt(s *cluster.Survey, m *cluster.Machine, v release.Version) engine.Step {
	base := engine.Step{ID: "upgrade-etcd", Title: "Restart etcd at " + v.String(), Timeout: s.Timeouts.Ready}
	base.Disrupts = engine.WholeHost
	return step.OnHost(s, m, base,
		func(ctx context.Context, f *host.Facts) (bool, error) {
			_, own, _, err := s.Member(ctx, m)
			return own.Healthy() && runs(f.Etcd(), own, v) && f.Etcd().Version == v, err
		},
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			setup := f.Etcd()
			var old [][]string
			if setup.Layout == etcdconf.StaticPod && setup.Version != v {
				old, _ = h.Processes(ctx, kubeadm.Etcd) // at worst, the version alone tells
			}
			if err := switchVersion(ctx, s, m, setup, v); err != nil {
				return err
			}
			setup.Version = v
			awaited := m.Name + "'s member to be back at " + v.String()
			return step.WaitForMember(ctx, s, m, awaited, func(_ etcd.Members, own etcd.Member) error {
				now, _ := h.Processes(ctx, kubeadm.Etcd)
				if !runs(setup, own, v) || old != nil && slices.EqualFunc(old, now, slices.Equal) {
					return engine.NotYet("the old one, %s, is still running", own.Version)
				}
				return nil
			})
		})
}

func switchVersion(
	ctx context.Context, s *cluster.Survey, m *cluster.Machine, setup etcdconf.Setup, v release.Version,
) error {
	h := s.Host(m)
	switch {
	case setup.Layout == etcdconf.StaticPod:
		manifest := setup.Files[0]
		return h.Replace(ctx, manifest.Path, []byte(strings.ReplaceAll(manifest.Text, setup.Image, setup.ImageAt(v))))
	case setup.Version == v:
	case setup.Layout == etcdconf.Binaries:
		if err := h.InstallEtcd(ctx, v, setup.Program); err != nil {
			return err
		}
	default:
		details, err := h.Details(ctx)
		if err != nil {
			return err
		}
		if err := h.InstallEtcdPackage(ctx, exactly(v)(details.Candidates)); err != nil {
			return err
		}
		// The package has restarted etcd, unless the host's policy forbids that.
		if _, own, _, _ := s.Member(ctx, m); own.Version == v {
			return nil
		}
	}
	return h.Service(ctx, host.Restart, setup.Unit)
}

// pinImageTag has kubeadm give stacked members this tag from now on. kubeadm's older default could not join them.
func pinImageTag(s *cluster.Survey, tag string) engine.Step {
	edit := func(ctx context.Context, _ kubeadm.ClusterConfig, text []byte) ([]byte, error) {
		engine.Logf(ctx, "etcd.local.imageTag: %s", tag)
		return kubeadm.Set(text, tag, "etcd", "local", "imageTag")
	}
	return step.EditKubeadmConfig(s, "etcd-tag", edit)
}
