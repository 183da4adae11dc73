package supply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
)

// Download fetches and verifies the binaries that the machine lacks, and installs nothing.
func Download(s *cluster.Survey, b *Facts, m *cluster.Machine, v release.Version) engine.Step {
	return step.OnHost(s, m, downloadStep(s, "download", "Download "+v.String()),
		func(_ context.Context, f *host.Facts) (bool, error) { return f.Lacks(v) == nil, nil },
		func(ctx context.Context, h host.Host, f *host.Facts) (err error) {
			if src := b.Of(m); src.Renewals != nil && src.PackageProblem == nil {
				if err := src.renewKeys(ctx, h, src.packaging(f), clockOf(m)); err != nil {
					return step.AsRefusal(err)
				}
				if f, err = h.Probe(ctx); err != nil { // the key may be in the source's file
					return err
				}
			}
			return step.AsRefusal(b.download(ctx, s, m.With(f), b.Of(m).packaging(f), v, f.Lacks(v)))
		})
}

func (b *Facts) download(ctx context.Context, s *cluster.Survey, m *cluster.Machine, packaging host.Packaging,
	v release.Version, binaries []host.Binary,
) (err error) {
	packaged, plain := packaging.Split(m.Facts, binaries)
	if packaged != nil {
		err = step.WaitForDownload(ctx, string(packaging.Manager)+" to download "+list(packaged), func() error {
			return s.Host(m).DownloadPackages(ctx, host.Keep, packaging, v, packaged)
		})
	}
	if err == nil && plain != nil {
		err = step.WaitForDownload(ctx, "the mirror to send "+list(plain), func() error {
			_, err := b.fetch(ctx, s, m, host.Keep, v, plain)
			return err
		})
	}
	return err
}

// Prefetch downloads kubeadm and the kubelet of version v, so that they can be asked before a run.
// It follows Ask, and reports whether all the machines have them. If not, Check finds why.
func (b *Facts) Prefetch(ctx context.Context, s *cluster.Survey, on []*cluster.Machine, v release.Version) bool {
	isBlocked := func(m *cluster.Machine) bool { return cmp.Or(b.Of(m).MirrorProblem, b.Of(m).SignatureProblem) != nil }
	cluster.Each(lists.Reject(on, isBlocked), func(m *cluster.Machine) {
		src := b.Of(m)
		packaging, err := src.packaging(m.Facts), error(nil)
		if src.Renewals != nil && src.PackageProblem == nil { // only the run renews the host's own keys
			packaging, err = src.tryKeys(ctx, s.Host(m), packaging, v, clockOf(m))
		}
		if err == nil {
			err = b.download(ctx, s, m, packaging, v, m.Lacks(v, host.Kubeadm, host.Kubelet))
		}
		src.MirrorProblem = err
	})
	return !slices.ContainsFunc(on, isBlocked)
}

func downloadStep(s *cluster.Survey, id, title string) engine.Step {
	return engine.Step{ID: id, Title: title, Timeout: s.Timeouts.Download, Harmless: true, Interruptible: true}
}

// PullImages gets a control plane's images for a configuration, so that none is pulled while it is down.
func PullImages(s *cluster.Survey, m *cluster.Machine, config kubeadm.ClusterConfig) engine.Step {
	v, base := config.Version, downloadStep(s, "pull-images", "Pull images")
	base.Skippable = true // kubeadm pulls what it needs before it changes anything
	return step.OnHost(s, m, base,
		func(_ context.Context, f *host.Facts) (bool, error) { return step.ControlPlaneAt(f, v), nil },
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			pull := func() error { return h.PullImages(ctx, f, v, config.Text()) }
			return step.AsRefusal(step.WaitForDownload(ctx, "the registry to send the images", pull))
		})
}

// Install puts downloaded binaries into place, as packages or as plain files. It starts none of them.
func Install(s *cluster.Survey, b *Facts, m *cluster.Machine, v release.Version, names ...host.Binary) engine.Step {
	base := engine.Step{ID: "install-" + string(names[0]), Title: "Install " + list(names), Timeout: s.Timeouts.Step}
	if b.Of(m).packaging(m.Facts).Manager != "" {
		base.Timeout = s.Timeouts.Download // an unattended upgrade may hold the lock for minutes
	}
	// A package's binary is in place before its install has finished.
	cutShort := func(f *host.Facts) bool { return f.Installing && b.Of(m).packaging(f).Manager != "" }
	return step.OnHost(s, m, base,
		func(_ context.Context, f *host.Facts) (bool, error) {
			return f.Lacks(v, names...) == nil && !cutShort(f), nil
		},
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			packaging := b.Of(m).packaging(f)
			packaged, plain := packaging.Split(f, f.Lacks(v, names...))
			if cutShort(f) {
				packaged, _ = packaging.Split(f, names)
			}
			if plain != nil {
				if err := h.Install(ctx, b.Placing(m, f), v, plain); err != nil {
					return err
				}
			}
			if packaged == nil {
				return nil
			}
			install := func() error { return h.InstallPackages(ctx, f, packaging, v, packaged) }
			if err := engine.During(ctx, string(packaging.Manager)+" to install "+list(packaged), install); err != nil {
				return err
			}
			return finishInstall(ctx, h, v, packaged)
		})
}

// finishInstall checks the result, since a package manager finds nothing to do where a package's file was
// overwritten. A rollback does that, and leaves the package's own file among the downloads.
func finishInstall(ctx context.Context, h host.Host, v release.Version, packaged []host.Binary) error {
	f, err := h.Probe(ctx)
	if err != nil {
		return err
	}
	if overwritten := f.Lacks(v, packaged...); overwritten != nil {
		if err := h.Install(ctx, f, v, overwritten); engine.IsRetryable(err) {
			return err
		} else if err != nil {
			return engine.WithFix(fmt.Errorf("after the install, %s is not at %s", list(overwritten), v),
				"Reinstall the package on "+h.Name+".")
		}
	}
	if len(lists.Without(f.Lacks(v), packaged...)) > 0 { // a later install needs the rest of the download
		return nil
	}
	return h.DiscardDownloads(ctx, v)
}

func list(names []host.Binary) string { return lists.Join(names, ", ") }
