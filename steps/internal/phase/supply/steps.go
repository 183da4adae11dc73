package supply

import (
	"context"
	"fmt"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
)

// Download fetches and verifies the programs that the machine lacks, and installs nothing.
func Download(s *cluster.Survey, b *Facts, m *cluster.Machine, v release.Version) engine.Step {
	base := engine.Step{
		ID: "download", Title: "Download " + v.String(),
		Timeout: s.Timeouts.Download, Harmless: true, Interruptible: true,
	}
	return step.OnHost(s, m, base,
		func(_ context.Context, f *host.Facts) (bool, error) { return f.Lacks(v) == nil, nil },
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			packaging := b.Of(m).packaging(f)
			packaged, plain := packaging.Split(f, f.Lacks(v))
			if packaged != nil {
				if err := step.WaitForDownload(ctx, string(packaging.Manager)+" to download "+list(packaged), func() error {
					return h.DownloadPackages(ctx, host.Keep, packaging, v, packaged)
				}); err != nil {
					return step.AsRefusal(err)
				}
			}
			if plain == nil {
				return nil
			}
			return step.AsRefusal(step.WaitForDownload(ctx, "the mirror to send "+list(plain), func() error {
				_, err := b.fetch(ctx, s, m.With(f), host.Keep, v, plain)
				return err
			}))
		})
}

// PullImages gets a control plane's images for version v, so that none is pulled while it is down.
func PullImages(s *cluster.Survey, m *cluster.Machine, v release.Version) engine.Step {
	base := engine.Step{
		ID: "pull-images", Title: "Pull images",
		Timeout: s.Timeouts.Download, Harmless: true, Interruptible: true,
		Skippable: true, // kubeadm pulls what it needs before it changes anything
	}
	return step.OnHost(s, m, base,
		func(_ context.Context, f *host.Facts) (bool, error) { return step.ControlPlaneAt(f, v), nil },
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			config, err := s.Facts.Kubeadm.At(v)
			if err != nil {
				return err
			}
			return step.AsRefusal(step.WaitForDownload(ctx, "the registry to send the images", func() error { return h.PullImages(ctx, f, v, config) }))
		})
}

// Install puts downloaded programs into place, as packages or as binaries. It starts none of them.
func Install(s *cluster.Survey, b *Facts, m *cluster.Machine, v release.Version, programs ...host.Program) engine.Step {
	base := engine.Step{ID: "install-" + string(programs[0]), Title: "Install " + list(programs), Timeout: s.Timeouts.Step}
	if b.Of(m).packaging(m.Facts).Manager != "" {
		base.Timeout = s.Timeouts.Download // an unattended upgrade may hold the lock for minutes
	}
	// A package's program is in place before its install has finished.
	cutShort := func(f *host.Facts) bool { return f.Installing && b.Of(m).packaging(f).Manager != "" }
	return step.OnHost(s, m, base,
		func(_ context.Context, f *host.Facts) (bool, error) {
			return f.Lacks(v, programs...) == nil && !cutShort(f), nil
		},
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			packaging := b.Of(m).packaging(f)
			packaged, plain := packaging.Split(f, f.Lacks(v, programs...))
			if cutShort(f) {
				packaged, _ = packaging.Split(f, programs)
			}
			if plain != nil {
				if err := h.Install(ctx, f, v, plain); err != nil {
					return err
				}
			}
			if packaged == nil {
				return nil
			}
			return installPackages(ctx, h, f, packaging, v, packaged)
		})
}

// installPackages does not take the manager's word: it finds nothing to do where a package's file was overwritten.
func installPackages(ctx context.Context, h host.Host, f *host.Facts, p host.Packaging, v release.Version, programs []host.Program) error {
	err := engine.During(ctx, string(p.Manager)+" to install "+list(programs), func() error { return h.InstallPackages(ctx, f, p, v, programs) })
	if err != nil {
		return err
	}
	if f, err = h.Probe(ctx); err != nil || f.Lacks(v, programs...) == nil {
		return err
	}
	return engine.WithFix(fmt.Errorf("after the install, %s is not at %s", list(f.Lacks(v, programs...)), v), "Reinstall its package on "+h.Name+".")
}

func list(programs []host.Program) string { return lists.Join(programs, ", ") }
