package member

import (
	"context"
	"fmt"
	"path"
	"slices"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/step"
)

// A new external member is set up as a copy of a model, one that runs already.

// beforeStart makes a step that readies a host for its member, and has nothing to do once that has started.
func beforeStart(s *cluster.Survey, m *cluster.Machine, base engine.Step, do func(context.Context, host.Host, *host.Facts) error) engine.Step {
	return step.OnHost(s, m, base,
		func(ctx context.Context, _ *host.Facts) (bool, error) {
			_, own, isMember, err := s.Member(ctx, m)
			return isMember && own.Name != "", err
		}, do)
}

// HoldEtcd stops any etcd on the machine, and keeps a package or Puppet from starting a cluster of its own there.
func HoldEtcd(s *cluster.Survey, m, template *cluster.Machine) engine.Step {
	base := engine.Step{ID: "hold", Title: "Keep etcd from starting", Timeout: s.Timeouts.Step}
	return beforeStart(s, m, base, func(ctx context.Context, h host.Host, f *host.Facts) error {
		if err := h.MarkPending(ctx, host.JoinEtcd); err != nil {
			return err
		}
		if err := step.StopMember(ctx, s, h, f.Etcd(), host.Retire); err != nil || template.Etcd().Unit == "" {
			return err
		}
		return h.Service(ctx, host.Hold, template.Etcd().Unit)
	})
}

// InstallEtcd gives the machine the model's programs, in the model's way.
func InstallEtcd(s *cluster.Survey, e *Facts, m, template *cluster.Machine) engine.Step {
	base := engine.Step{ID: "install-etcd", Title: "Install etcd", Timeout: s.Timeouts.Download}
	install := map[etcdconf.Layout]func(context.Context, *cluster.Survey, *Facts, *cluster.Machine, *cluster.Machine, *host.Facts) error{
		etcdconf.Package: installPackage, etcdconf.Binaries: installBinaries, etcdconf.StaticPod: installKubelet,
	}[template.Etcd().Layout]
	return beforeStart(s, m, base, func(ctx context.Context, _ host.Host, f *host.Facts) error {
		return engine.During(ctx, "etcd to be installed", func() error { return install(ctx, s, e, m, template, f) })
	})
}

func installPackage(ctx context.Context, s *cluster.Survey, _ *Facts, m, template *cluster.Machine, f *host.Facts) error {
	if own := f.Etcd(); own.Layout == etcdconf.Package && s.Facts.Etcd.CanRun(own.Version) == nil {
		engine.Logf(ctx, "etcd-server %s is installed already", own.Version)
		return nil
	}
	version, err := ChoosePackage(ctx, s, m, func(candidates []string) (string, bool) { return packageFor(s.Facts, template, candidates) })
	if err != nil {
		return err
	}
	return s.Host(m).InstallEtcdPackage(ctx, version)
}

// ChoosePackage chooses from lists that are fresh, since a version in an old one may be gone from the archive.
func ChoosePackage(ctx context.Context, s *cluster.Survey, m *cluster.Machine, choose func([]string) (string, bool)) (string, error) {
	if err := s.Host(m).UpdatePackageLists(ctx); err != nil {
		engine.Logf(ctx, "going on with the package lists as they are: %v", err)
	}
	details, err := s.Host(m).Details(ctx)
	version, found := choose(details.Candidates)
	if err == nil && !found {
		err = engine.WithFix(engine.Refuse("apt has no etcd-server that fits; it offers %v", details.Candidates), "Give "+m.Name+" a package source that has one.")
	}
	return version, err
}

// installBinaries copies the model's very programs, which takes no mirror unless the architectures differ.
func installBinaries(ctx context.Context, s *cluster.Survey, e *Facts, m, template *cluster.Machine, f *host.Facts) error {
	h, setup := s.Host(m), template.Etcd()
	if f.Arch != template.Arch {
		if err := h.DownloadEtcd(ctx, f, s.Facts.Config.Mirrors.Etcd, setup.Version); err != nil {
			return err
		}
		return h.InstallEtcd(ctx, setup.Version, setup.Program)
	}
	beside, err := s.Host(template).List(ctx, path.Dir(setup.Program))
	if err != nil {
		return err
	}
	for _, name := range []string{"etcd", "etcdctl", "etcdutl"} {
		if name == "etcd" || slices.Contains(beside, name) {
			if err := copyFile(ctx, s, e, template, m, path.Join(path.Dir(setup.Program), name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// installKubelet gives a static pod a kubelet like the model's, unless the host runs one already.
func installKubelet(ctx context.Context, s *cluster.Survey, e *Facts, m, template *cluster.Machine, f *host.Facts) error {
	h := s.Host(m)
	if err := h.HaveImage(ctx, template.Etcd().Image); err != nil || f.KubeletActive {
		return err
	}
	if v := template.Programs[host.Kubelet].Version; f.Lacks(v) != nil {
		if err := h.Download(ctx, host.Keep, f, s.Facts.Config.Mirrors.Kubernetes, v); err != nil {
			return err
		}
		if err := h.Install(ctx, f, v, f.Lacks(v)); err != nil {
			return err
		}
	}
	renaming := e.Renaming(template, m)
	renaming[template.Path(host.Kubelet)] = f.Path(host.Kubelet)
	for _, file := range e.Details[template.Name].KubeletFiles {
		text, err := s.Host(template).Fetch(ctx, file)
		if err != nil {
			return err
		}
		if err := h.PlaceLike(ctx, file, []byte(renaming.Text(string(text))), s.Host(template), file); err != nil {
			return err
		}
	}
	if err := h.PlaceDir(ctx, host.Manifests, nil); err != nil {
		return err
	}
	return h.Service(ctx, host.Start, "kubelet.service")
}

func copyFile(ctx context.Context, s *cluster.Survey, e *Facts, from, to *cluster.Machine, file string) error {
	content, err := s.Host(from).Fetch(ctx, file)
	if err != nil {
		return err
	}
	target := e.Renaming(from, to).Path(file)
	if err := s.Host(to).PlaceLike(ctx, target, content, s.Host(from), file); err != nil {
		return err
	}
	engine.Logf(ctx, "copied %s from %s", target, from.Name)
	return nil
}

// ConfigureEtcd writes the model's settings, with the machine's own names and addresses.
func ConfigureEtcd(s *cluster.Survey, e *Facts, m, template *cluster.Machine) engine.Step {
	base := engine.Step{ID: "configure", Title: "Copy " + template.Name + "'s settings", Timeout: s.Timeouts.Step}
	return beforeStart(s, m, base, func(ctx context.Context, h host.Host, _ *host.Facts) error {
		setup, renaming := template.Etcd(), e.Renaming(template, m)
		settings := map[string]string{"name": e.MemberName(template, m)}
		// These were for the model's own first start.
		for _, discovery := range setup.Given("discovery") {
			settings[discovery] = ""
		}
		if setup.Given("force-new-cluster") != nil {
			settings["force-new-cluster"] = "false"
		}
		files, err := setup.Files.Rename(renaming).SetAll(settings)
		if err != nil {
			return err
		}
		for _, file := range files {
			target := renaming.Path(file.Path)
			if file.Kind == etcdconf.Manifest {
				target = host.Parked + "/" + kubeadm.Etcd + ".yaml"
			}
			if err := h.PlaceLike(ctx, target, []byte(file.Text), s.Host(template), file.Path); err != nil {
				return err
			}
			engine.Logf(ctx, "wrote %s", target)
		}
		if err := placeDataDir(ctx, s, e, m, template); err != nil || setup.Unit == "" {
			return err
		}
		return h.Service(ctx, host.Reload, setup.Unit)
	})
}

func placeDataDir(ctx context.Context, s *cluster.Survey, e *Facts, m, template *cluster.Machine) error {
	dir := template.Etcd().DataDir()
	access, err := s.Host(template).Access(ctx, dir)
	if err != nil {
		return fmt.Errorf("%s on %s: %w", dir, template.Name, err)
	}
	return s.Host(m).PlaceDir(ctx, e.Renaming(template, m).Path(dir), access)
}
