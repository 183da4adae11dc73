// Package inherit works out what a new node takes from its peers besides what kubeadm gives it: their kubelets' flags,
// the edits to kubeadm's files, and the operator's own files and static pods. It takes only what all peers agree on.
package inherit

import (
	"context"
	"maps"
	"slices"
	"strings"

	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/phase/drift"
	"kwiz/steps/internal/prepare"
)

// Settings are those that one new node inherits. The zero value has none.
type Settings struct {
	Template *cluster.Machine // the peer from which files are copied

	Flags   []string    // the kubelet's, as --NAME=VALUE
	Edits   *drift.Node // to the kubelet's configuration, and to a control plane's manifests
	Files   prepare.Lacked
	Patches []string        // the files in the directory of kubeadm.patches, if the host has none
	Pods    []prepare.File  // a worker's; a control plane's are in its prepare.Share
	Hosts   host.HostsEntry // for the endpoint

	Pending  []Difference     // in kubeadm's ConfigMaps; the peers do not run with them, and so nor does this node
	LeftOut  []Difference     // that only some peers have, or that suit no other machine
	Unread   map[string]error // the peers that could not be compared
	Isolated bool             // none could, of those that it must run as

	patterns []string // of the template's files that it needs
}

// Difference is one setting in which a peer is not as kubeadm would make it.
type Difference struct {
	Peer, Program, Name string
	Diff                []string
}

// Request is what ReadPeers needs to know.
type Request struct {
	Joining  []*cluster.Machine
	Replaced *cluster.Machine // may be nil
	Endpoint string           // the host in the URL by which nodes join
}

// Peers are the nodes that the joining machines are to be like.
type Peers struct {
	s       *cluster.Survey
	joining []*cluster.Machine
	like    map[string][]*peer          // by joining machine
	unread  map[string]map[string]error // likewise
	copied  []string                    // the files that config apply has put on the control planes
}

// ReadPeers reads the peers of each joining machine, and nothing of that machine. Its error is the API's.
// Without the kubelets' ConfigMap, which is a finding of its own, it returns nil.
func ReadPeers(ctx context.Context, s *cluster.Survey, r Request) (*Peers, error) {
	configMaps, err := drift.ReadConfigMaps(ctx, s)
	if err != nil || configMaps.Kubelet == nil {
		return nil, err
	}
	p := &Peers{s: s, joining: r.Joining, like: map[string][]*peer{}, unread: map[string]map[string]error{}}
	if slices.ContainsFunc(r.Joining, cluster.HasControlPlaneRole) {
		copied, err := s.API.ReadIfAny(ctx, kube.ControlPlaneFiles)
		if err != nil {
			return nil, err
		}
		p.copied = strings.Fields(string(copied))
	}
	known := &peerReader{
		s: s, Request: r, configMaps: configMaps, read: map[string]*peer{}, problems: map[string]error{},
	}
	for _, m := range r.Joining {
		p.like[m.Name], p.unread[m.Name] = known.of(ctx, m)
	}
	return p, nil
}

// Settings is what each joining machine inherits. The machines' addresses must be known by now.
func (p *Peers) Settings(ctx context.Context) map[string]Settings {
	if p == nil {
		return nil
	}
	s, all := p.s, map[string]Settings{}
	for _, m := range p.joining {
		settings := settingsOf(s.Facts, m, p.like[m.Name], p.unread[m.Name])
		if m.Is(config.ControlPlane) {
			settings.patterns = append(settings.patterns, p.copied...)
		}
		all[m.Name] = settings
	}
	findFiles := func(ctx context.Context, m *cluster.Machine) (Settings, error) {
		settings := all[m.Name]
		err := settings.findFiles(ctx, s, m)
		return settings, err
	}
	withFiles, problems := cluster.ReadEach(ctx, s, p.joining, findFiles)
	maps.Copy(all, withFiles)
	for name, err := range problems {
		all[name] = Settings{Unread: map[string]error{all[name].Template.Name: err}, Isolated: true}
	}
	return all
}

func settingsOf(f *cluster.Facts, m *cluster.Machine, like []*peer, unread map[string]error) Settings {
	in := Settings{Unread: unread, Isolated: len(like) == 0}
	if in.Isolated {
		return in
	}
	in.Template = like[0].Machine
	in.takeFiles(f, m, like)
	in.takeFlags(f, m, like)
	in.takeEdits(f, m, like)
	if !m.Is(config.ControlPlane) && !in.Template.RunsAPIServer() {
		in.takePods(f, m, like)
	}
	return in
}

// every reports whether all the peers pass a test.
func every(like []*peer, passes func(*peer) bool) bool {
	return !slices.ContainsFunc(like, func(p *peer) bool { return !passes(p) })
}
