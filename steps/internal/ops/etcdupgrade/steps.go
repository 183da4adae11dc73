package etcdupgrade

import (
	"context"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/phase/member"
	"kwiz/steps/internal/phase/trial"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// download gets version v onto the machine, and installs nothing.
func download(s *cluster.Survey, m *cluster.Machine, v release.Version) engine.Step {
	base := engine.Step{ID: "download", Title: "Download etcd " + v.String(), Timeout: s.Timeouts.Download}
	base.Harmless, base.Interruptible = true, true
	return step.OnHost(s, m, base,
		func(_ context.Context, f *host.Facts) (bool, error) { return f.Etcd().Version == v, nil },
		func(ctx context.Context, _ host.Host, f *host.Facts) error {
			get := func() error { return fetch(ctx, s, m.With(f), v) }
			return step.AsRefusal(step.WaitForDownload(ctx, "etcd to be downloaded", get))
		})
}

func fetch(ctx context.Context, s *cluster.Survey, m *cluster.Machine, v release.Version) error {
	h := s.Host(m)
	switch setup := m.Etcd(); {
	case s.Facts.HasStackedMember(m):
		config, err := s.Facts.Kubeadm.WithEtcdTag(setup.TagAt(v))
		if err != nil {
			return err
		}
		return h.PullImage(ctx, m.Facts, config.Text(), setup.ImageAt(v))
	case setup.Layout == etcdconf.StaticPod:
		return h.HaveImage(ctx, setup.ImageAt(v))
	case setup.Layout == etcdconf.Binaries:
		return h.DownloadEtcd(ctx, m.Facts, s.Facts.Config.Mirrors.Etcd, v)
	}
	version, err := member.ChoosePackage(ctx, h, exactly(v))
	if err != nil {
		return err
	}
	if err := h.UnpackEtcdPackage(ctx, version); err != nil || h.Scratch != "" {
		return err
	}
	return h.DownloadEtcdPackage(ctx, version)
}

// tryOut has version v validate one member's settings, for the review. The run has each host do so.
// A download that fails is left for the run to report.
func tryOut(ctx context.Context, e *op.Env, m *cluster.Machine, v release.Version) finding.List {
	s := e.Survey
	if !m.WasRead() || m.Etcd().Layout == etcdconf.Unknown || m.Etcd().Version == v {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Download)
	defer cancel()
	defer e.IsolateDownloads()(ctx, m)
	if err := fetch(ctx, s, m, v); err != nil {
		return finding.List{finding.Unchecked.New(m.Name, "kwiz cannot validate the settings with etcd %s: %v", v, err)}
	}
	return member.CheckSettings(ctx, s, m, v)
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

// restartAt restarts the machine's member at version v, and rolls back unless it becomes healthy.
func restartAt(s *cluster.Survey, m *cluster.Machine, v release.Version) engine.Step {
	base := engine.Step{ID: "upgrade-etcd", Title: "Restart etcd at " + v.String(), Disrupts: engine.WholeHost}
	base.Timeout = s.Timeouts.Download + 2*s.Timeouts.Ready
	return step.OnHost(s, m, base,
		func(ctx context.Context, f *host.Facts) (bool, error) {
			_, own, _, err := s.Member(ctx, m)
			return own.Healthy() && runs(f.Etcd(), own, v) && f.Etcd().Version == v && f.Jobs[host.EtcdTrial] == "", err
		},
		func(ctx context.Context, _ host.Host, f *host.Facts) error {
			setup := f.Etcd()
			if setup.Layout == etcdconf.StaticPod {
				manifest := strings.ReplaceAll(setup.Files[0].Text, setup.Image, setup.ImageAt(v))
				return trial.EtcdPod(ctx, s, m, &f.State, []byte(manifest), nil)
			}
			change := func(ctx context.Context) error { return switchUnit(ctx, s, m, setup, v) }
			return trial.EtcdUnit(ctx, s, m, &f.State, v, change)
		})
}

// switchUnit installs version v, and restarts the member's unit.
func switchUnit(ctx context.Context, s *cluster.Survey, m *cluster.Machine, setup etcdconf.Setup, v release.Version,
) error {
	h := s.Host(m)
	if err := migrateSettings(ctx, h, setup, v); err != nil {
		return err
	}
	switch {
	case setup.Version == v:
	case setup.Layout == etcdconf.Binaries:
		if err := h.InstallEtcd(ctx, v, setup.Program); err != nil {
			return err
		}
	default:
		if restarted, err := installPackage(ctx, s, m, v); restarted || err != nil {
			return err
		}
	}
	return h.Service(ctx, host.Restart, setup.Unit)
}

// migrateSettings rewrites the variables that version v has dropped or renamed. The old version reads the result too.
func migrateSettings(ctx context.Context, h host.Host, setup etcdconf.Setup, v release.Version) error {
	next, diff := member.SetupAt(setup, v)
	for i, file := range next.Files {
		if file.Text != setup.Files[i].Text {
			if err := h.Replace(ctx, file.Path, []byte(file.Text)); err != nil {
				return err
			}
			engine.Logf(ctx, "%s: %s", file.Path, strings.Join(diff, " "))
		}
	}
	return nil
}

// installPackage reports whether the package has restarted etcd, as it does unless the host's policy forbids that.
func installPackage(ctx context.Context, s *cluster.Survey, m *cluster.Machine, v release.Version) (bool, error) {
	h := s.Host(m)
	details, err := h.Details(ctx)
	if err != nil {
		return false, err
	}
	// The package's own restart must not get the snapshot-count that snapshotPastV2 has left.
	if err := h.Service(ctx, host.Reload, m.Etcd().Unit); err != nil {
		return false, err
	}
	if err := h.InstallEtcdPackage(ctx, exactly(v)(details.Candidates)); err != nil {
		return false, err
	}
	now, err := h.ProbeState(ctx)
	if err != nil {
		return false, err
	}
	if setup := now.Etcd(); setup.Version != v { // a rollback has overwritten the package's file
		return false, h.InstallEtcd(ctx, v, setup.Program)
	}
	_, own, _, _ := s.Member(ctx, m)
	return own.Version == v, h.DiscardEtcd(ctx, v)
}

// pinImageTag has kubeadm give stacked members this tag from now on. kubeadm's older default could not join them.
// Unless it replaces one of the operator's, the pin is noted as kwiz's, so that an upgrade of Kubernetes can end it.
func pinImageTag(s *cluster.Survey, tag string) engine.Step {
	edit := func(ctx context.Context, c kubeadm.ClusterConfig, text []byte) ([]byte, error) {
		isOwn, err := s.API.IsOwnEtcdPin(ctx, c.EtcdTag)
		if err != nil {
			return nil, err
		}
		if c.EtcdTag == "" || isOwn {
			if err := s.API.Write(ctx, kube.EtcdPins, strings.TrimSpace(c.EtcdTag+" "+tag)); err != nil {
				return nil, err
			}
		}
		engine.Logf(ctx, "etcd.local.imageTag: %s", tag)
		return kubeadm.SetEtcdTag(text, tag)
	}
	return step.EditKubeadmConfig(s, "etcd-tag", edit)
}
