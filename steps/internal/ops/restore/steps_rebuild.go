package restore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"kwiz/engine"
	"kwiz/steps/internal/archive"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/join"
	"kwiz/steps/internal/phase/member"
	"kwiz/steps/internal/phase/supply"
	"kwiz/steps/internal/pki"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/internal/rebuild"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
)

func (r *Facts) downloads(s *cluster.Survey, b *Blank) (steps []engine.Step) {
	m := b.Machine
	if b.needsKubelet() {
		for _, task := range r.Setup.Preparation(m) {
			if task.Packages != nil {
				steps = append(steps, join.FetchOSPackages(s, m, task))
			}
		}
		steps = append(steps, supply.Download(s, &r.Setup.Binaries, m, b.version()))
	}
	return steps
}

// preparation is that of kwiz node add. It has no quorum guard: no member runs on a blank host.
func (r *Facts) preparation(s *cluster.Survey, b *Blank) (steps []engine.Step) {
	m := b.Machine
	if b.needsKubelet() {
		for _, task := range r.Setup.Preparation(m) {
			steps = append(steps, join.Prepare(s, r.Setup, m, task))
			steps[len(steps)-1].Disrupts = engine.Nothing
		}
		install := supply.Install(s, &r.Setup.Binaries, m, b.version(), host.Kubeadm, host.Kubelet, host.Kubectl)
		steps = append(steps, install)
	}
	switch {
	case b.Etcd == nil:
	case b.Etcd.Member.Unit != "":
		steps = append(steps, r.installEtcd(s, m, b.Etcd.Member))
	default:
		steps = append(steps, pullEtcd(s, b))
	}
	return steps
}

// pullEtcd gets the image that has etcd's tools. kubeadm pulls the control plane's with it.
func pullEtcd(s *cluster.Survey, b *Blank) engine.Step {
	image := staticPod(b.Etcd, kubeadm.Etcd).Image
	base := engine.Step{ID: "pull-images", Title: "Pull images", Timeout: s.Timeouts.Download, Skippable: true}
	return step.OnHost(s, b.Machine, base, never, func(ctx context.Context, h host.Host, f *host.Facts) error {
		c, err := clusterConfigOf(b.Etcd, b.version())
		if err != nil {
			return err
		}
		pull := func() error { return h.PullImage(ctx, f, c.Text(), image) }
		return step.WaitForDownload(ctx, "the registry to send the images", pull)
	})
}

func never(context.Context, *host.Facts) (bool, error) { return false, nil }

// installEtcd installs the old member's release, and keeps it from starting a cluster of its own.
func (r *Facts) installEtcd(s *cluster.Survey, m *cluster.Machine, old *archive.Member) engine.Step {
	v := release.Reported(old.Version)
	install := func(ctx context.Context, h host.Host) error {
		if err := h.Service(ctx, host.Hold, old.Unit); err != nil {
			return err
		}
		isAlike := func(peer *cluster.Machine) bool {
			own := peer.Etcd()
			return r.blank(peer) == nil && peer.Arch == m.Arch && own.Program == old.Binary && own.Version == v
		}
		if old.Layout != string(etcdconf.Package) {
			if peer := cmp.Or(lists.Filter(r.Members, isAlike)...); peer != nil { // so no mirror is needed
				return member.CopyBinaries(ctx, s, r.Cluster, m, peer)
			}
			if err := h.DownloadEtcd(ctx, m.Facts, s.Facts.Config.Mirrors.Etcd, v); err != nil {
				return err
			}
			return h.InstallEtcd(ctx, v, old.Binary)
		}
		version, err := member.ChoosePackage(ctx, h, func(offered []string) string {
			return member.FirstPackage(offered,
				func(o release.Version) bool { return o == v },
				func(o release.Version) bool { return o.Minor == v.Minor })
		})
		if err != nil {
			return err
		}
		return h.InstallEtcdPackage(ctx, version)
	}
	return engine.Step{
		ID: "install-etcd", Title: "Install etcd " + v.String(), Timeout: s.Timeouts.Download,
		Do: func(ctx context.Context) error {
			if err := s.Host(m).MarkPending(ctx, host.Rebuild); err != nil { // a package brings a member's settings
				return err
			}
			return step.WaitForDownload(ctx, "etcd to be installed", func() error { return install(ctx, s.Host(m)) })
		},
	}
}

// writeFiles parks the manifests of kubeadm's static pods. The pending mark stays until the host has all its files.
func (r *Facts) writeFiles(s *cluster.Survey, b *Blank) engine.Step {
	base := engine.Step{ID: "files", Title: "Write the files of " + b.Templates()[0].Name, Timeout: s.Timeouts.Step}
	return step.OnHost(s, b.Machine, base, never, func(ctx context.Context, h host.Host, f *host.Facts) error {
		if b.needsKubelet() && f.Runtime == "" {
			return join.NoRuntime(b.Machine)
		}
		files, err := r.Rebuild.Files(&b.Host, rebuild.Installed{KubeletPath: f.Path(host.Kubelet), Runtime: f.Runtime})
		if err != nil {
			return err
		}
		if err := h.MarkPending(ctx, host.Rebuild); err != nil {
			return err
		}
		if err := placeFiles(ctx, h, files); err != nil {
			return err
		}
		engine.Logf(ctx, "wrote %d files, with new certificates", len(files))
		if err := r.finishSetup(ctx, s, b, f); err != nil {
			return err
		}
		return h.ClearPending(ctx, host.Rebuild)
	})
}

// keepReplaced copies the files that the rebuild would replace.
func (r *Facts) keepReplaced(ctx context.Context, h host.Host, b *Blank) error {
	files, err := r.Rebuild.Files(&b.Host, rebuild.Installed{})
	if err != nil {
		return err
	}
	existing, err := h.Read(ctx, slices.Collect(maps.Keys(files))...)
	kept := host.OldKeys(time.Now())
	for name, old := range existing {
		if err == nil && len(old) > 0 && !bytes.Equal(old, files[name].Content) {
			err = h.Write(ctx, path.Join(kept, name), old, 0o600)
		}
	}
	return err
}

func placeFiles(ctx context.Context, h host.Host, files archive.Files) (err error) {
	var writing errgroup.Group
	writing.SetLimit(6) // sshd allows ten sessions on a connection
	users := map[string]bool{"root:root": true}
	for name, file := range files {
		write := func() error { return placeFile(ctx, h, name, file) }
		if owner := file.User + ":" + file.Group; users[owner] {
			writing.Go(write)
		} else if users[owner], err = true, write(); err != nil { // it creates the user, which only one may do
			break
		}
	}
	return errors.Join(writing.Wait(), err)
}

func placeFile(ctx context.Context, h host.Host, name string, file archive.File) error {
	if len(pki.Keys(file.Content)) > 0 { // on the old host, its directory may have protected it
		file.Mode &^= 0o007
	}
	isKubeadms := func(component string) bool { return name == host.ManifestOf(component) }
	target := name
	switch {
	case isKubeadms(kubeadm.Etcd) || slices.ContainsFunc(step.APIComponents, isKubeadms):
		target = path.Join(host.Parked, path.Base(name))
	case name == prepare.KubeletClient: // the kubelet rotates its certificate only if this is a link
		target = path.Join(path.Dir(name), "kubelet-client-"+time.Now().UTC().Format("2006-01-02-15-04-05")+".pem")
		if err := h.Link(ctx, target, name); err != nil {
			return err
		}
	}
	if file.User == "root" && file.Group == "root" {
		return h.Write(ctx, target, file.Content, int(file.Mode))
	}
	return h.Place(ctx, target, file.Content, ownedBy(file.User, file.Group, file.Mode, target))
}

// ownedBy leaves the directories above a path to root.
func ownedBy(user, group string, mode int64, path string) host.Access {
	above := slices.Repeat(host.Access{"root:root:755"}, strings.Count(path, "/")-1)
	return append(above, fmt.Sprintf("%s:%s:%o", user, group, mode))
}

// finishSetup does what is not a file's content.
func (r *Facts) finishSetup(ctx context.Context, s *cluster.Survey, b *Blank, f *host.Facts) error {
	h, old, endpoint := s.Host(b.Machine), b.Templates()[0], hostOf(r.Record.Endpoint)
	if b.Etcd != nil && b.Etcd.Member.Unit != "" {
		user, dir := cmp.Or(b.Etcd.Member.User, "root"), b.Etcd.Member.DataDir
		if err := h.PlaceDir(ctx, dir, ownedBy(user, user, 0o700, dir)); err != nil {
			return err
		}
		if err := h.Service(ctx, host.Reload, b.Etcd.Member.Unit); err != nil {
			return err
		}
	}
	if !b.needsKubelet() {
		return nil
	}
	if old.PKILink != "" {
		if err := h.Link(ctx, old.PKILink, host.PKI); err != nil {
			return err
		}
	}
	if old.EndpointIP != "" && s.Resolve(ctx, b.Machine, endpoint)[0] == endpoint && net.ParseIP(endpoint) == nil {
		address := old.EndpointIP
		if slices.Contains(old.Addresses, address) {
			address = hostOf(r.apiAddress(b.Machine))
		}
		if err := h.AddHostsEntry(ctx, address, endpoint); err != nil {
			return err
		}
	}
	if peer := r.Setup.Survivor; peer != nil { // such as the kubelet's credential providers
		if err := step.CopyLacked(ctx, s, peer, b.Machine, old.Omitted); err != nil {
			return err
		}
	}
	return h.EnableKubelet(ctx, f)
}
