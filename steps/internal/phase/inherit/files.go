package inherit

import (
	"bytes"
	"context"
	"maps"
	"path"
	"slices"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/localproxy"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/internal/step"
)

const (
	// rootLogins is read by a kubelet that has root's HOME. A control plane's may be an admin's, and so is no worker's.
	rootLogins = "/root/.docker/config.json"
)

// optionalFiles are the patterns of those that a kubelet or kubeadm reads if they are there.
func (p *peer) optionalFiles(f *cluster.Facts) []string {
	patterns := []string{
		"/var/lib/kubelet/config.json", "/var/lib/kubelet/.dockercfg", "/.docker/config.json", rootLogins,
		"/var/lib/kubelet/seccomp/*", "/var/lib/kubelet/seccomp/*/*",
	}
	if dir := p.flags["config-dir"]; dir != "" {
		patterns = append(patterns, path.Join(dir, "*.conf"))
	}
	if dir := f.Config.Kubeadm.Patches; dir != "" && !f.ByKubespray() {
		patterns = append(patterns, path.Join(dir, "*"))
	}
	return patterns
}

func (in *Settings) takeFiles(f *cluster.Facts, m *cluster.Machine, like []*peer) {
	for _, p := range like {
		for _, name := range slices.Sorted(maps.Keys(p.files)) {
			shared := every(like, func(other *peer) bool {
				file, has := other.files[name]
				return has && bytes.Equal(file.Content, p.files[name].Content)
			})
			isPatch := path.Dir(name) == path.Clean(f.Config.Kubeadm.Patches)
			switch {
			case path.Base(name) == host.OwnDropIn && !p.replaced:
			case name == rootLogins && p.RunsAPIServer() != m.Is(config.ControlPlane):
			case !shared, isPatch && f.Identity(p.Machine).In(string(p.files[name].Content)):
				in.LeftOut = append(in.LeftOut, Difference{p.Name, "kubelet", name, []string{"+ " + name}})
			case p != like[0]:
			case isPatch:
				in.Patches = append(in.Patches, name)
			default:
				in.patterns = append(in.patterns, name)
			}
		}
	}
	// A control plane may give the endpoint's name to itself.
	entry := like[0].hosts
	isOwn := cluster.IsLoopbackName(entry.Address) || f.Identity(like[0].Machine).Is(entry.Address)
	if !isOwn && every(like, func(p *peer) bool { return p.hosts == entry }) {
		in.Hosts = entry
	}
}

// takePods leaves out a local proxy to the API servers, which has a step of its own.
func (in *Settings) takePods(f *cluster.Facts, m *cluster.Machine, like []*peer) {
	node := func(m *cluster.Machine) prepare.Node {
		id := etcdconf.Identity{Name: m.Name, Addresses: f.Aliases(m)}
		return prepare.Node{Host: prepare.Host{Facts: m.Facts}, Identity: id}
	}
	pods := prepare.SharedPods(node(m), lists.Map(like, func(p *peer) prepare.Node { return node(p.Machine) }))
	in.Pods = lists.Reject(pods, func(pod prepare.File) bool {
		_, isProxy := localproxy.InManifest(pod.Content)
		return isProxy
	})
	needed, mounted := prepare.PodPaths(lists.Map(in.Pods, func(pod prepare.File) []byte { return pod.Content })...)
	in.patterns = append(in.patterns, needed...)
	for _, dir := range mounted {
		in.patterns = append(in.patterns, path.Join(dir, "*"), path.Join(dir, "*", "*"))
	}
}

// findFiles leaves out what the machine has already.
func (in *Settings) findFiles(ctx context.Context, s *cluster.Survey, m *cluster.Machine) (err error) {
	if in.Template == nil {
		return nil
	}
	if in.Files, err = step.FindLacked(ctx, s, in.Template, m, lists.Distinct(in.patterns)); err != nil {
		return err
	}
	if len(in.Patches) > 0 {
		own, err := s.Host(m).FindFiles(ctx, path.Join(path.Dir(in.Patches[0]), "*"))
		if err != nil {
			return err
		} else if len(own) > 0 {
			in.Patches = nil
		}
	}
	if in.Hosts.Name == "" {
		return nil
	}
	files, err := s.Host(m).Read(ctx, host.HostsFile)
	if host.HostsEntryIn(files[host.HostsFile], in.Hosts.Name).Name != "" {
		in.Hosts = host.HostsEntry{}
	}
	return err
}

// CopyForKubeadm gives the machine what kubeadm needs even for a dry run: the patches, and the endpoint's address.
func (in Settings) CopyForKubeadm(ctx context.Context, s *cluster.Survey, m *cluster.Machine) error {
	if err := step.CopyLacked(ctx, s, in.Template, m, in.Patches); err != nil || in.Hosts.Name == "" {
		return err
	}
	files, err := s.Host(m).Read(ctx, host.HostsFile)
	if err != nil || host.HostsEntryIn(files[host.HostsFile], in.Hosts.Name).Name != "" {
		return err
	}
	engine.Logf(ctx, "adding %s to %s, as on %s", in.Hosts.Name, host.HostsFile, in.Template.Name)
	return s.Host(m).AddHostsEntry(ctx, in.Hosts.Address, in.Hosts.Name)
}

// CopyFiles gives the machine the other files. Some are in the kubelet's directory, which a reset empties.
func (in Settings) CopyFiles(ctx context.Context, s *cluster.Survey, m *cluster.Machine) error {
	return step.CopyLacked(ctx, s, in.Template, m, lists.Distinct(in.patterns))
}

// Preview shows all that the node inherits, by the file that it goes into.
func (in Settings) Preview() (files []prepare.File) {
	if in.Template == nil {
		return nil
	}
	show := func(name string, diff ...string) { files = append(files, prepare.File{Path: name, Shown: diff}) }
	show(host.KubeletFlags, lists.Map(in.Flags, func(flag string) string { return "+" + kubeadm.HideSecrets(flag) })...)
	for _, file := range in.Edits.Edited() {
		show(file.Path, file.Changes.UnifiedDiff()...)
	}
	for _, name := range slices.Concat(in.Patches, in.Files.Copies) {
		show(name, "+as on "+in.Template.Name)
	}
	if in.Hosts.Name != "" {
		show(host.HostsFile, "+"+in.Hosts.Address+" "+in.Hosts.Name)
	}
	return append(files, in.Pods...)
}
