package inherit

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/prepare"
)

// ownFlags are those that kubeadm, its unit or kwiz gives each kubelet, and those that identify a machine.
var ownFlags = []string{
	"bootstrap-kubeconfig", "kubeconfig", "config", "container-runtime-endpoint", kubeadm.SandboxFlag,
	"hostname-override", "node-ip", "provider-id", "register-with-taints",
}

// listens matches the settings in which a host's own address stands for whichever host has them.
var listens = regexp.MustCompile(`(?i)bind|listen|advertise|address$|Probe$`)

// parseFlags has the last value of each flag, but for those whose values add up.
func parseFlags(args []string) map[string]string {
	flags := map[string]string{}
	for i, arg := range args {
		if !strings.HasPrefix(arg, "-") {
			continue
		}
		name, value, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if next := args[min(i+1, len(args)-1)]; !hasValue && !strings.HasPrefix(next, "-") {
			value = next
		} else if !hasValue {
			value = "true"
		}
		if earlier := flags[name]; earlier != "" && (name == "node-labels" || name == "feature-gates") {
			value = earlier + "," + value
		}
		flags[name] = value
	}
	return flags
}

func (in *Settings) takeFlags(f *cluster.Facts, m *cluster.Machine, like []*peer) {
	if in.Template.KubeletFiles != nil { // as under kubespray; the new node gets these files whole
		return
	}
	for _, p := range like {
		for _, name := range slices.Sorted(maps.Keys(p.flags)) {
			if slices.Contains(ownFlags, name) || name == "config-dir" && !in.hasFilesIn(p.flags[name]) {
				continue
			}
			flag := p.flagFor(f, m, name)
			shared := every(like, func(other *peer) bool { return other.flagFor(f, m, name) == flag })
			isOwnLabel := name == "node-labels" && f.Identity(p.Machine).In(flag)
			// kubeadm-flags.env has no quoting.
			if !shared || isOwnLabel || strings.ContainsAny(flag, " \t\"'\\$") {
				diff := []string{"+ " + kubeadm.HideSecrets("--"+name+"="+p.flags[name])}
				in.LeftOut = append(in.LeftOut, Difference{p.Name, "kubelet", "--" + name, diff})
			} else if p == like[0] {
				in.Flags = append(in.Flags, flag)
			}
		}
	}
	in.patterns = append(in.patterns, prepare.PathsIn([]byte(strings.Join(in.Flags, " ")))...)
}

// flagFor is the peer's flag as m would have it, or empty.
func (p *peer) flagFor(f *cluster.Facts, m *cluster.Machine, name string) string {
	value, given := p.flags[name]
	if !given {
		return ""
	}
	if listens.MatchString(name) {
		value = readdressing(f, p.Machine, m).Words(value)
	}
	return "--" + name + "=" + value
}

func (in *Settings) hasFilesIn(dir string) bool {
	return slices.ContainsFunc(in.patterns, func(file string) bool { return path.Dir(file) == path.Clean(dir) })
}

func readdressing(f *cluster.Facts, from, to *cluster.Machine) etcdconf.Renaming {
	return etcdconf.Between(etcdconf.Identity{Addresses: f.Aliases(from)}, etcdconf.Identity{Addresses: f.Aliases(to)})
}
