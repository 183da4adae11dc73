package act

import (
	"context"
	"errors"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
)

// FetchEtcd gets version v onto the machine, and installs nothing.
func (a Actor) FetchEtcd(m *cluster.Machine, v release.Version) engine.Step {
	step := engine.Step{ID: "download", Title: "Download etcd " + v.String(), Timeout: a.Config.Timeouts.Download, Harmless: true, Interruptible: true}
	return a.onHost(m, step,
		func(_ context.Context, f *host.Facts) (bool, error) { return f.Etcd().Version == v, nil },
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			err := awaitDownload(ctx, "etcd to be downloaded", func() error {
				switch setup := f.Etcd(); setup.Layout {
				case etcdconf.StaticPod:
					return h.HaveImage(ctx, setup.ImageAt(v))
				case etcdconf.Binaries:
					return h.DownloadEtcd(ctx, f, a.Config.Mirrors.Etcd, v)
				}
				version, err := a.choosePackage(ctx, m, exactly(v))
				if err != nil {
					return err
				}
				return h.DownloadEtcdPackage(ctx, version)
			})
			if errors.As(err, new(*host.CommandError)) && !engine.IsRetryable(err) {
				return engine.Refuse("%w", err)
			}
			return err
		})
}

func exactly(v release.Version) func([]string) (string, bool) {
	return func(candidates []string) (string, bool) {
		if at := slices.IndexFunc(candidates, func(c string) bool { return host.PackageVersion(c) == v }); at >= 0 {
			return candidates[at], true
		}
		return "", false
	}
}

// Runs reports whether a member is at version v. An image may hold a later patch than its tag says.
func Runs(setup etcdconf.Setup, member etcd.Member, v release.Version) bool {
	return member.Version == v || setup.Layout == etcdconf.StaticPod && setup.Version == v && member.Version.Minor == v.Minor
}

// ReplaceEtcd restarts the machine's member at version v.
func (a Actor) ReplaceEtcd(m *cluster.Machine, v release.Version) engine.Step {
	step := engine.Step{
		ID: "upgrade-etcd", Title: "Restart etcd at " + v.String(), Timeout: a.Config.Timeouts.Ready,
		Disrupts: engine.WholeHost,
	}
	return a.onHost(m, step,
		func(ctx context.Context, f *host.Facts) (bool, error) {
			_, own, _, err := a.member(ctx, m)
			return own.Healthy() && Runs(f.Etcd(), own, v) && f.Etcd().Version == v, err
		},
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			setup := f.Etcd()
			var old [][]string
			if setup.Layout == etcdconf.StaticPod && setup.Version != v {
				old, _ = h.Processes(ctx, kubeadm.Etcd) // at worst, the version alone tells
			}
			if err := a.switchVersion(ctx, m, setup, v); err != nil {
				return err
			}
			setup.Version = v
			return a.awaitMember(ctx, m, m.Name+"'s member to be back at "+v.String(), func(_ etcd.Members, own etcd.Member) error {
				if now, _ := h.Processes(ctx, kubeadm.Etcd); !Runs(setup, own, v) || old != nil && slices.EqualFunc(old, now, slices.Equal) {
					return engine.NotYet("the old one, %s, is still running", own.Version)
				}
				return nil
			})
		})
}

func (a Actor) switchVersion(ctx context.Context, m *cluster.Machine, setup etcdconf.Setup, v release.Version) error {
	h := a.Host(m)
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
		version, _ := exactly(v)(details.Candidates)
		if err := h.InstallEtcdPackage(ctx, version); err != nil {
			return err
		}
		// The package has restarted it, unless the host's policy forbids that.
		if _, own, _, _ := a.member(ctx, m); own.Version == v {
			return nil
		}
	}
	return h.Service(ctx, host.Restart, setup.Unit)
}
