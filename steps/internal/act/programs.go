package act

import (
	"context"
	"errors"
	"fmt"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/mirror"
	"kwiz/steps/internal/release"
)

// Download fetches and verifies the programs that the machine lacks, and installs nothing.
func (a Actor) Download(m *cluster.Machine, v release.Version) engine.Step {
	step := engine.Step{
		ID: "download", Title: "Download " + v.String(),
		Timeout: a.Config.Timeouts.Download, Harmless: true, Interruptible: true,
	}
	return a.onHost(m, step,
		func(_ context.Context, f *host.Facts) (bool, error) { return f.Lacks(v) == nil, nil },
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			packaging := m.Packaging(f)
			packaged, plain := packaging.Split(f, f.Lacks(v))
			if packaged != nil {
				if err := awaitDownload(ctx, string(packaging.Manager)+" to download "+list(packaged), func() error {
					return h.DownloadPackages(ctx, host.Keep, packaging, v, packaged)
				}); err != nil {
					return refusal(err)
				}
			}
			if plain == nil {
				return nil
			}
			return refusal(awaitDownload(ctx, "the mirror to send "+list(plain), func() error {
				_, err := a.Fetch(ctx, m, f, host.Keep, v, plain)
				return err
			}))
		})
}

// awaitDownload is engine.During, with advice for a source that neither sends nor hangs up.
func awaitDownload(ctx context.Context, what string, download func() error) error {
	err := engine.During(ctx, what, download)
	if errors.Is(err, context.DeadlineExceeded) {
		return engine.WithFix(err, "The source has stalled, or the way to it is slow. Repair it or name another; for a slow link, raise timeouts.download.")
	}
	return err
}

// refusal makes one of what a host or the mirror said no to, ahead of any change.
func refusal(err error) error {
	if !engine.IsRetryable(err) && (errors.As(err, new(*host.CommandError)) || errors.As(err, new(mirror.Error))) {
		return engine.Refuse("%w", err)
	}
	return err
}

// PullImages gets a control plane's images for version v, so that none is pulled while it is down.
func (a Actor) PullImages(m *cluster.Machine, v release.Version) engine.Step {
	step := engine.Step{
		ID: "pull-images", Title: "Pull images",
		Timeout: a.Config.Timeouts.Download, Harmless: true, Interruptible: true,
		Skippable: true, // kubeadm pulls what it needs before it changes anything
	}
	return a.onHost(m, step,
		func(_ context.Context, f *host.Facts) (bool, error) { return ControlPlaneAt(f, v), nil },
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			config, err := a.Kubeadm.At(v)
			if err != nil {
				return err
			}
			return refusal(awaitDownload(ctx, "the registry to send the images", func() error { return h.PullImages(ctx, f, v, config) }))
		})
}

// Install puts downloaded programs into place, as packages or as binaries. It starts none of them.
func (a Actor) Install(m *cluster.Machine, v release.Version, programs ...host.Program) engine.Step {
	step := engine.Step{ID: "install-" + string(programs[0]), Title: "Install " + list(programs), Timeout: a.Config.Timeouts.Step}
	if m.Packaging(m.Facts).Manager != "" {
		step.Timeout = a.Config.Timeouts.Download // an unattended upgrade may hold the lock for minutes
	}
	// A package's program is in place before its install has finished.
	cutShort := func(f *host.Facts) bool { return f.Installing && m.Packaging(f).Manager != "" }
	return a.onHost(m, step,
		func(_ context.Context, f *host.Facts) (bool, error) {
			return f.Lacks(v, programs...) == nil && !cutShort(f), nil
		},
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			packaging := m.Packaging(f)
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
