package host

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
)

// Etcd is how a member is set up on the host, if one is.
func (f *Facts) Etcd() etcdconf.Setup {
	if f == nil {
		return etcdconf.Setup{}
	}
	file, manifest := f.Manifest(kubeadm.Etcd)
	setup := parsed(f, file, manifest, func() etcdconf.Setup { return etcdconf.FromManifest(file, manifest) })
	if setup.Layout != "" || f.EtcdUnit.Unit == "" {
		return setup
	}
	return etcdconf.FromService(f.EtcdUnit, f.Files)
}

var execStart = regexp.MustCompile(`^\{ path=(\S+) ; argv\[\]=(.*?) ; ignore_errors=`)

// noteEtcdUnit reads a line of systemctl show.
func (f *Facts) noteEtcdUnit(property string) {
	s := &f.EtcdUnit
	name, value, _ := strings.Cut(property, "=")
	files := slices.DeleteFunc(strings.Fields(value), func(file string) bool {
		return !path.IsAbs(file) || strings.Contains(file, "/zz-kwiz-")
	})
	switch name {
	case "Id":
		s.Unit = value
	case "ActiveState":
		f.EtcdActive, f.EtcdFailed = value == "active", value == "failed"
	case "User":
		s.User = value
	case "ExecStart":
		if parts := execStart.FindStringSubmatch(value); parts != nil {
			s.Program, s.Command = parts[1], parts[2]
		}
	case "Environment":
		s.Environment = value
	case "FragmentPath":
		s.UnitFiles = append(files, s.UnitFiles...)
	case "DropInPaths":
		s.UnitFiles = append(s.UnitFiles, files...)
	case "EnvironmentFiles":
		s.EnvFiles = append(s.EnvFiles, files...)
	case "Version":
		s.Version = release.Reported(value)
	case "Packaged":
		s.Packaged = true
	}
}

// Details are the facts that are slow to learn, and matter only to etcd's membership.
type Details struct {
	Hostname, FQDN string
	Apt            bool
	Candidates     []string // the versions of etcd-server that apt knows of, the newest first
	KubeletFiles   []string // those that set up the kubelet of a static etcd
	Puppet         Puppet
}

// Details reads the host's Details. It changes nothing.
func (h Host) Details(ctx context.Context) (d Details, err error) {
	out, err := h.ask(ctx, "etcd-host")
	texts := map[string]*string{
		"hostname": &d.Hostname, "fqdn": &d.FQDN, "puppet-agent_catalog_run_lockfile": &d.Puppet.Lockfile,
		"puppet-hostcert": &d.Puppet.Certificate, "puppet-hostprivkey": &d.Puppet.Key,
		"puppet-localcacert": &d.Puppet.CA,
	}
	lists := map[string]*[]string{
		"candidate": &d.Candidates, "kubelet-file": &d.KubeletFiles, "managed": &d.Puppet.Managed,
	}
	for line := range strings.Lines(out) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), " "); {
		case key == "apt":
			d.Apt = true
		case texts[key] != nil:
			*texts[key] = value
		case lists[key] != nil:
			*lists[key] = append(*lists[key], value)
		}
	}
	return d, err
}
