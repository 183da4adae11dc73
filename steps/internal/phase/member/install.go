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
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
)

// copier sets the joining host m up like the template host.
type copier struct {
	s           *cluster.Survey
	e           *Facts
	m, template *cluster.Machine
}

// renaming is worked out when a step runs, since a host that the run provisions has no addresses until then.
func (c copier) renaming() etcdconf.Renaming { return c.e.renaming(c.template, c.m) }

// write creates a file with the owner and mode that the file like has on the template host.
func (c copier) write(ctx context.Context, file string, content []byte, like string) error {
	return c.s.Host(c.m).PlaceLike(ctx, file, content, c.s.Host(c.template), like)
}

func (c copier) copyFile(ctx context.Context, file string) error {
	content, err := c.s.Host(c.template).Fetch(ctx, file)
	if err != nil {
		return err
	}
	target := c.renaming().Path(file)
	if err := c.write(ctx, target, content, file); err != nil {
		return err
	}
	engine.Logf(ctx, "copied %s from %s", target, c.template.Name)
	return nil
}

// beforeStart makes a step that prepares a host for its member, and has nothing to do once the member has started.
func beforeStart(s *cluster.Survey, m *cluster.Machine, base engine.Step, do step.HostWork) engine.Step {
	return step.OnHost(s, m, base, func(ctx context.Context, _ *host.Facts) (bool, error) {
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
		if err := step.StopMember(ctx, h, f.Etcd(), host.Retire); err != nil || template.Etcd().Unit == "" {
			return err
		}
		return h.Service(ctx, host.Hold, template.Etcd().Unit)
	})
}

// InstallEtcd installs etcd as the template member has it: as a package, as binaries, or under a kubelet.
func InstallEtcd(s *cluster.Survey, e *Facts, m, template *cluster.Machine) engine.Step {
	c := copier{s, e, m, template}
	install := map[etcdconf.Layout]step.HostWork{
		etcdconf.Package: c.installPackage, etcdconf.Binaries: c.installBinaries, etcdconf.StaticPod: c.installKubelet,
	}[template.Etcd().Layout]
	base := engine.Step{ID: "install-etcd", Title: "Install etcd", Timeout: s.Timeouts.Download}
	return beforeStart(s, m, base, func(ctx context.Context, h host.Host, f *host.Facts) error {
		return engine.During(ctx, "etcd to be installed", func() error { return install(ctx, h, f) })
	})
}

func (c copier) installPackage(ctx context.Context, h host.Host, f *host.Facts) error {
	if own := f.Etcd(); hasUsablePackage(c.s.Facts, own) {
		engine.Logf(ctx, "etcd-server %s is already installed", own.Version)
		return nil
	}
	version, err := ChoosePackage(ctx, h, func(offered []string) string {
		return packageFor(c.s.Facts, c.template, offered)
	})
	if err != nil {
		return err
	}
	return h.InstallEtcdPackage(ctx, version)
}

func hasUsablePackage(f *cluster.Facts, setup etcdconf.Setup) bool {
	return setup.Layout == etcdconf.Package && f.Etcd.CanRun(setup.Version) == nil
}

// ChoosePackage updates apt's lists, since a version in an old list may be gone from the archive,
// and then chooses among the versions of etcd-server. It refuses if choose returns none.
func ChoosePackage(ctx context.Context, h host.Host, choose func(offered []string) string) (string, error) {
	if err := h.UpdatePackageLists(ctx); err != nil {
		engine.Logf(ctx, "continuing with the current package lists: %v", err)
	}
	details, err := h.Details(ctx)
	version := choose(details.Candidates)
	if err == nil && version == "" {
		refusal := engine.Refuse("apt has no suitable etcd-server; apt offers %v", details.Candidates)
		return "", engine.WithFix(refusal, "Give "+h.Name+" a package repository that has a suitable etcd-server.")
	}
	return version, err
}

// FirstPackage returns the first offered version that passes the first test, else the second, and so on; or none.
func FirstPackage(offered []string, tests ...func(release.Version) bool) string {
	for _, fits := range tests {
		for _, version := range offered {
			if fits(host.PackageVersion(version)) {
				return version
			}
		}
	}
	return ""
}

// packageFor prefers the template member's version, then one of its minor, then any that can join.
func packageFor(f *cluster.Facts, template *cluster.Machine, offered []string) string {
	want, _ := f.Member(template)
	return FirstPackage(offered,
		func(v release.Version) bool { return v == want.Version },
		func(v release.Version) bool { return v.Minor == want.Version.Minor },
		func(v release.Version) bool { return f.Etcd.CanRun(v) == nil })
}

// JoiningVersion is the release that m's member will run, as far as can be told before it is installed.
func (e *Facts) JoiningVersion(m *cluster.Machine) release.Version {
	template := e.Cluster.TemplateMember()
	if template == nil {
		return release.Version{}
	}
	if template.Etcd().Layout == etcdconf.Package {
		if hasUsablePackage(e.Cluster, m.Etcd()) {
			return m.Etcd().Version
		}
		if chosen := packageFor(e.Cluster, template, e.Details[m.Name].Candidates); chosen != "" {
			return host.PackageVersion(chosen)
		}
	}
	member, _ := e.Cluster.Member(template)
	return member.Version
}

// installBinaries copies the template member's binaries, so it needs no mirror unless the architectures differ.
func (c copier) installBinaries(ctx context.Context, h host.Host, f *host.Facts) error {
	setup := c.template.Etcd()
	dir := path.Dir(setup.Program)
	present, err := c.s.Host(c.template).List(ctx, dir)
	if err != nil {
		return err
	}
	if slices.Contains(present, etcdctlWrapper) {
		if err := c.copyRenamed(ctx, path.Join(dir, etcdctlWrapper), c.renaming()); err != nil {
			return err
		}
	}
	if f.Arch != c.template.Arch {
		if err := h.DownloadEtcd(ctx, f, c.s.Facts.Config.Mirrors.Etcd, setup.Version); err != nil {
			return err
		}
		return h.InstallEtcd(ctx, setup.Version, setup.Program)
	}
	for _, name := range []string{"etcd", "etcdctl", "etcdutl"} {
		if name == "etcd" || slices.Contains(present, name) {
			if err := c.copyFile(ctx, path.Join(dir, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// CopyBinaries gives m the binaries of a member that systemd runs.
func CopyBinaries(ctx context.Context, s *cluster.Survey, f *cluster.Facts, m, template *cluster.Machine) error {
	return copier{s, &Facts{Cluster: f}, m, template}.installBinaries(ctx, s.Host(m), m.Facts)
}

// etcdctlWrapper is kubespray's script that runs etcdctl with the host's certificate.
const etcdctlWrapper = "etcdctl.sh"

// copyRenamed copies a text, with the joining host's names and addresses in it.
func (c copier) copyRenamed(ctx context.Context, file string, renaming etcdconf.Renaming) error {
	text, err := c.s.Host(c.template).Fetch(ctx, file)
	if err != nil {
		return err
	}
	return c.write(ctx, file, []byte(renaming.Text(string(text))), file)
}

// installKubelet pulls etcd's image, and sets up a kubelet like the template's unless the host runs one already.
func (c copier) installKubelet(ctx context.Context, h host.Host, f *host.Facts) error {
	if err := h.HaveImage(ctx, c.template.Etcd().Image); err != nil || f.KubeletActive {
		return err
	}
	if v := c.template.Binaries[host.Kubelet].Version; f.Lacks(v) != nil {
		if err := h.Download(ctx, host.Keep, f, c.s.Facts.Config.Mirrors.Kubernetes, v); err != nil {
			return err
		}
		if err := h.Install(ctx, f, v, f.Lacks(v)); err != nil {
			return err
		}
	}
	renaming := c.renaming()
	renaming[c.template.Path(host.Kubelet)] = f.Path(host.Kubelet)
	for _, file := range c.e.Details[c.template.Name].KubeletFiles {
		if err := c.copyRenamed(ctx, file, renaming); err != nil {
			return err
		}
	}
	if err := h.PlaceDir(ctx, host.Manifests, nil); err != nil {
		return err
	}
	return h.Service(ctx, host.Start, "kubelet.service")
}

// ConfigureEtcd writes the template member's settings, with the machine's own names and addresses.
func ConfigureEtcd(s *cluster.Survey, e *Facts, m, template *cluster.Machine) engine.Step {
	c := copier{s, e, m, template}
	base := engine.Step{ID: "configure", Title: "Copy settings from " + template.Name, Timeout: s.Timeouts.Step}
	return beforeStart(s, m, base, func(ctx context.Context, h host.Host, _ *host.Facts) error {
		setup, renaming := template.Etcd(), c.renaming()
		settings := map[string]string{"name": e.memberName(template, m)}
		// These settings were for the template member's own first start.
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
			if err := c.write(ctx, target, []byte(file.Text), file.Path); err != nil {
				return err
			}
			engine.Logf(ctx, "wrote %s", target)
		}

		access, err := s.Host(template).Access(ctx, setup.DataDir())
		if err != nil {
			return fmt.Errorf("%s on %s: %w", setup.DataDir(), template.Name, err)
		}
		if err := h.PlaceDir(ctx, renaming.Path(setup.DataDir()), access); err != nil || setup.Unit == "" {
			return err
		}
		return h.Service(ctx, host.Reload, setup.Unit)
	})
}
