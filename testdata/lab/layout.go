package lab

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const (
	subnet = "10.77.0."
	domain = "lab.invalid"
)

// Host is a host's name: cpN for a control plane, wN for a worker, eN for a member of an external etcd, pN for Puppet's files, bN for a balancer.
type Host string

var hostName = regexp.MustCompile(`^(cp|w|e|p|b)[1-9]$`)

// ParseHost checks that name is one that a host can have.
func ParseHost(name string) (Host, error) {
	if !hostName.MatchString(name) {
		return "", fmt.Errorf("no host %q: the hosts are cpN, wN and eN", name)
	}
	return Host(name), nil
}

// IsControlPlane reports whether h is meant to be a control plane.
func (h Host) IsControlPlane() bool { return strings.HasPrefix(string(h), "cp") }

// Role is h's role as kwiz spells it.
func (h Host) Role() string {
	switch {
	case h.IsControlPlane():
		return "control-plane"
	case h[0] == 'e':
		return "etcd"
	}
	return "worker"
}

// Address is 10.77.0.1N for cpN, 2N for wN, 3N for eN, 4N for pN and 5N for bN.
func (h Host) Address() string {
	return subnet + strings.NewReplacer("cp", "1", "w", "2", "e", "3", "p", "4", "b", "5").Replace(string(h))
}

// FQDN is a name that the hosts of an external etcd can resolve.
func (h Host) FQDN() string { return string(h) + "." + domain }

func (h Host) namespace() string { return prefix + "-" + string(h) }

// Layout says which hosts a lab has.
type Layout struct {
	ControlPlanes []Host
	Workers       []Host
	Etcd          []Host // none means stacked
	Install       Install
	Spares        []Host // booted, with containerd but nothing of Kubernetes or etcd
	Balanced      bool   // the endpoint is Balancer, rather than the first control plane
	Floating      bool   // the endpoint is FloatingEndpoint
	NoEndpoint    bool   // kubeadm init is given none, and so Balancer waits unused
	Bare          bool   // there is no cluster yet
	From          string // the release that the cluster starts at; by default OldVersion
	To            string // the last release on the mirror and the registry; by default NewVersion, or From if that is later
}

// Install is how the members of an external etcd are set up.
type Install string

// The installs.
const (
	FromPackage  Install = "package"  // Debian's etcd-server, 3.4
	ByPuppet     Install = "puppet"   // the same, set up by Puppet from Hiera, with Puppet's certificates
	AsBinaries   Install = "binaries" // 3.5, under a unit with an environment file
	AsStaticPods Install = "pods"     // 3.5, under a kubelet with no API server
	Sprayed      Install = "sprayed"  // 3.5, with the nodes too laid out as kubespray does
)

// The layouts.
var (
	HA = Layout{
		ControlPlanes: []Host{"cp1", "cp2", "cp3"},
		Workers:       []Host{"w1", "w2", "w3"},
		Spares:        []Host{"cp4", "w4"},
	}
	Small = Layout{
		ControlPlanes: []Host{"cp1"},
		Workers:       []Host{"w1", "w2"},
		Spares:        []Host{"cp4", "w4"},
	}
	Balanced = Layout{ControlPlanes: HA.ControlPlanes, Workers: HA.Workers, Balanced: true, From: OlderVersion}
	Floating = Layout{ControlPlanes: HA.ControlPlanes, Workers: HA.Workers, Spares: HA.Spares, Floating: true, To: NewestVersion}
	External = Layout{
		ControlPlanes: []Host{"cp1", "cp2"},
		Workers:       []Host{"w1"},
		Etcd:          []Host{"e1", "e2", "e3"},
		Install:       AsBinaries,
		Spares:        []Host{"e4", "e5", "e6", "cp4"},
	}
	Kubespray = Layout{
		ControlPlanes: []Host{"cp1", "cp2"},
		Workers:       []Host{"w1", "w2"},
		Etcd:          []Host{"cp1", "cp2", "w1"},
		Install:       Sprayed,
		Spares:        []Host{"cp4", "w4"},
	}
)

// Standalone is an etcd with no Kubernetes.
func Standalone(install Install) Layout {
	return Layout{Etcd: []Host{"e1", "e2", "e3"}, Install: install, Spares: []Host{"e4", "e5", "e6"}}
}

// ParseLayout finds a layout by name.
func ParseLayout(name string) (Layout, error) {
	layouts := map[string]Layout{
		"ha": HA, "small": Small, "external": External, "balanced": Balanced, "floating": Floating,
		"kubespray": Kubespray, "bare": Bare, "bare-external": BareExternal,
	}
	for _, install := range []Install{FromPackage, ByPuppet, AsBinaries, AsStaticPods} {
		layouts["etcd-"+string(install)] = Standalone(install)
	}
	layout, ok := layouts[name]
	if !ok {
		return Layout{}, fmt.Errorf("no layout %q: choose among %s", name, strings.Join(slices.Sorted(maps.Keys(layouts)), ", "))
	}
	return layout, nil
}

// Nodes are the hosts of the starting cluster's nodes.
func (y Layout) Nodes() []Host { return slices.Concat(y.ControlPlanes, y.Workers) }

// Members are all the hosts of the starting cluster.
func (y Layout) Members() []Host {
	return append(y.Nodes(), slices.DeleteFunc(slices.Clone(y.Etcd), func(h Host) bool { return slices.Contains(y.Nodes(), h) })...)
}

// Between is the layout with other releases.
func (y Layout) Between(from, to string) Layout {
	y.From, y.To = from, to
	return y
}

// Start is the release that the cluster starts at.
func (y Layout) Start() string { return cmp.Or(y.From, OldVersion) }

// Last is the last release on the mirror and the registry.
func (y Layout) Last() string { return cmp.Or(y.To, max(y.Start(), NewVersion)) }

// Releases are those from Start to Last. There are none if the lab lacks either.
func (y Layout) Releases() []string {
	first, last := slices.Index(versions, y.Start()), slices.Index(versions, y.Last())
	if first < 0 || last < first {
		return nil
	}
	return versions[first : last+1]
}

// Endpoint has the address of the cluster's controlPlaneEndpoint.
func (y Layout) Endpoint() Host {
	switch {
	case y.Balanced && !y.NoEndpoint:
		return Balancer
	case y.Floating:
		return FloatingEndpoint
	}
	return y.ControlPlanes[0]
}

func (y Layout) hosts() []Host {
	if y.Balanced {
		return slices.Concat(y.Members(), y.Spares, []Host{Balancer})
	}
	if y.Install == ByPuppet {
		return slices.Concat(y.Members(), y.Spares, []Host{PuppetServer})
	}
	return slices.Concat(y.Members(), y.Spares)
}
