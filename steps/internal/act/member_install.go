package act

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
)

// A new external member is set up as a copy of a model, one that runs already.

// preparing makes a step that readies a host for its member, and has nothing to do once that has started.
func (a Actor) preparing(m *cluster.Machine, step engine.Step, do func(context.Context, host.Host, *host.Facts) error) engine.Step {
	return a.onHost(m, step,
		func(ctx context.Context, _ *host.Facts) (bool, error) {
			_, own, isMember, err := a.member(ctx, m)
			return isMember && own.Name != "", err
		}, do)
}

// HoldEtcd stops any etcd on the machine, and keeps a package or Puppet from starting a cluster of its own there.
func (a Actor) HoldEtcd(m, model *cluster.Machine) engine.Step {
	step := engine.Step{ID: "hold", Title: "Keep etcd from starting", Timeout: a.Config.Timeouts.Step}
	return a.preparing(m, step, func(ctx context.Context, h host.Host, f *host.Facts) error {
		if err := h.MarkPending(ctx, host.JoinEtcd); err != nil {
			return err
		}
		if err := a.stopMember(ctx, h, f.Etcd(), host.Retire); err != nil || model.Etcd().Unit == "" {
			return err
		}
		return h.Service(ctx, host.Hold, model.Etcd().Unit)
	})
}

// InstallEtcd gives the machine the model's programs, in the model's way.
func (a Actor) InstallEtcd(m, model *cluster.Machine) engine.Step {
	step := engine.Step{ID: "install-etcd", Title: "Install etcd", Timeout: a.Config.Timeouts.Download}
	install := map[etcdconf.Layout]func(context.Context, *cluster.Machine, *cluster.Machine, *host.Facts) error{
		etcdconf.Package: a.installPackage, etcdconf.Binaries: a.installBinaries, etcdconf.StaticPod: a.installKubelet,
	}[model.Etcd().Layout]
	return a.preparing(m, step, func(ctx context.Context, _ host.Host, f *host.Facts) error {
		return engine.During(ctx, "etcd to be installed", func() error { return install(ctx, m, model, f) })
	})
}

func (a Actor) installPackage(ctx context.Context, m, model *cluster.Machine, f *host.Facts) error {
	if own := f.Etcd(); own.Layout == etcdconf.Package && a.Etcd.CanRun(own.Version) == nil {
		engine.Logf(ctx, "etcd-server %s is installed already", own.Version)
		return nil
	}
	version, err := a.choosePackage(ctx, m, func(candidates []string) (string, bool) { return a.PackageFor(model, candidates) })
	if err != nil {
		return err
	}
	return a.Host(m).InstallEtcdPackage(ctx, version)
}

// choosePackage chooses from lists that are fresh, since a version in an old one may be gone from the archive.
func (a Actor) choosePackage(ctx context.Context, m *cluster.Machine, choose func([]string) (string, bool)) (string, error) {
	if err := a.Host(m).UpdatePackageLists(ctx); err != nil {
		engine.Logf(ctx, "going on with the package lists as they are: %v", err)
	}
	details, err := a.Host(m).Details(ctx)
	version, found := choose(details.Candidates)
	if err == nil && !found {
		err = engine.WithFix(engine.Refuse("apt has no etcd-server that fits; it offers %v", details.Candidates), "Give "+m.Name+" a package source that has one.")
	}
	return version, err
}

// installBinaries copies the model's very programs, which takes no mirror unless the architectures differ.
func (a Actor) installBinaries(ctx context.Context, m, model *cluster.Machine, f *host.Facts) error {
	h, setup := a.Host(m), model.Etcd()
	if f.Arch != model.Arch {
		if err := h.DownloadEtcd(ctx, f, a.Config.Mirrors.Etcd, setup.Version); err != nil {
			return err
		}
		return h.InstallEtcd(ctx, setup.Version, setup.Program)
	}
	beside, err := a.Host(model).List(ctx, path.Dir(setup.Program))
	if err != nil {
		return err
	}
	for _, name := range []string{"etcd", "etcdctl", "etcdutl"} {
		if name == "etcd" || slices.Contains(beside, name) {
			if err := a.copyFile(ctx, model, m, path.Join(path.Dir(setup.Program), name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// installKubelet gives a static pod a kubelet like the model's, unless the host runs one already.
func (a Actor) installKubelet(ctx context.Context, m, model *cluster.Machine, f *host.Facts) error {
	h := a.Host(m)
	if err := h.HaveImage(ctx, model.Etcd().Image); err != nil || f.KubeletActive {
		return err
	}
	if v := model.Programs[host.Kubelet].Version; f.Lacks(v) != nil {
		if err := h.Download(ctx, host.Keep, f, a.Config.Mirrors.Kubernetes, v); err != nil {
			return err
		}
		if err := h.Install(ctx, f, v, f.Lacks(v)); err != nil {
			return err
		}
	}
	renaming := a.Renaming(model, m)
	renaming[model.Path(host.Kubelet)] = f.Path(host.Kubelet)
	for _, file := range model.Details.KubeletFiles {
		text, err := a.Host(model).Fetch(ctx, file)
		if err != nil {
			return err
		}
		if err := h.PlaceLike(ctx, file, []byte(renaming.Text(string(text))), a.Host(model), file); err != nil {
			return err
		}
	}
	if err := h.PlaceDir(ctx, host.Manifests, nil); err != nil {
		return err
	}
	return h.Service(ctx, host.Start, "kubelet.service")
}

func (a Actor) copyFile(ctx context.Context, from, to *cluster.Machine, file string) error {
	content, err := a.Host(from).Fetch(ctx, file)
	if err != nil {
		return err
	}
	target := a.Renaming(from, to).Path(file)
	if err := a.Host(to).PlaceLike(ctx, target, content, a.Host(from), file); err != nil {
		return err
	}
	engine.Logf(ctx, "copied %s from %s", target, from.Name)
	return nil
}

// ConfigureEtcd writes the model's settings, with the machine's own names and addresses.
func (a Actor) ConfigureEtcd(m, model *cluster.Machine) engine.Step {
	step := engine.Step{ID: "configure", Title: "Copy " + model.Name + "'s settings", Timeout: a.Config.Timeouts.Step}
	return a.preparing(m, step, func(ctx context.Context, h host.Host, _ *host.Facts) error {
		setup, renaming := model.Etcd(), a.Renaming(model, m)
		settings := map[string]string{"name": a.MemberName(model, m)}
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
			if err := h.PlaceLike(ctx, target, []byte(file.Text), a.Host(model), file.Path); err != nil {
				return err
			}
			engine.Logf(ctx, "wrote %s", target)
		}
		if err := a.placeDataDir(ctx, m, model); err != nil || setup.Unit == "" {
			return err
		}
		return h.Service(ctx, host.Reload, setup.Unit)
	})
}

func (a Actor) placeDataDir(ctx context.Context, m, model *cluster.Machine) error {
	dir := model.Etcd().DataDir()
	access, err := a.Host(model).Access(ctx, dir)
	if err != nil {
		return fmt.Errorf("%s on %s: %w", dir, model.Name, err)
	}
	return a.Host(m).PlaceDir(ctx, a.Renaming(model, m).Path(dir), access)
}
