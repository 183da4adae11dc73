package cluster

import (
	"context"
	"fmt"
	"slices"

	"kwiz/steps/internal/host"
	"kwiz/steps/internal/mirror"
	"kwiz/steps/internal/release"
)

// Supply is what AskMirror has found of how a machine can get programs.
type Supply struct {
	Peers          host.Packaging // for one that has no programs of its own to go by
	PackageProblem error          // if set, it takes binaries
	Pushed         bool           // it cannot reach the mirror, and kwiz can
}

// Packaging is how the machine gets packages, according to these facts of it.
func (m *Machine) Packaging(f *host.Facts) host.Packaging {
	if m.Supply.PackageProblem != nil {
		return host.Packaging{}
	}
	if own := f.Packaging(); own.Manager != "" {
		return own
	}
	peers := m.Supply.Peers
	if peers.Manager != "" && f != nil && f.Source(peers.Manager).Text != "" {
		peers.Source = f.Source(peers.Manager)
	}
	return peers
}

// AskMirror adds whether, and how, each machine can get the programs that it lacks at version v.
// With verify, one machine of each architecture also checks binaries against their checksums.
// It can be asked for several versions, and keeps the first problem.
func (s *Survey) AskMirror(ctx context.Context, machines []*Machine, v release.Version, verify bool) {
	ctx, cancel := context.WithTimeout(ctx, s.Config.Timeouts.Download)
	defer cancel()
	machines = slices.DeleteFunc(slices.Clone(machines), func(m *Machine) bool { return m.Facts == nil || m.Lacks(v) == nil })
	each(machines, func(m *Machine) { s.askPackages(ctx, m, v) })

	depths, verified := map[*Machine]host.Depth{}, map[string]bool{}
	plain := func(m *Machine) []host.Program {
		_, programs := m.Packaging(m.Facts).Split(m.Facts, m.Lacks(v))
		return programs
	}
	machines = slices.DeleteFunc(machines, func(m *Machine) bool { return plain(m) == nil || m.MirrorProblem != nil })
	for _, m := range machines {
		if depths[m] = host.Ask; verify && !verified[m.Arch] {
			depths[m], verified[m.Arch] = host.Verify, true
		}
	}
	each(machines, func(m *Machine) { m.Supply.Pushed, m.MirrorProblem = s.Fetch(ctx, m, m.Facts, depths[m], v, plain(m)) })
}

func (s *Survey) askPackages(ctx context.Context, m *Machine, v release.Version) {
	var err error
	if m.Programs[host.Kubeadm].Path == "" && m.Programs[host.Kubelet].Path == "" {
		m.Supply.Peers, err = s.peersPackaging(ctx, m)
	}
	packaging := m.Packaging(m.Facts)
	if packaged, _ := packaging.Split(m.Facts, m.Lacks(v)); err == nil && packaged != nil {
		err = s.Host(m).DownloadPackages(ctx, host.Ask, packaging, v, packaged)
	}
	if err != nil {
		m.Supply.PackageProblem = fmt.Errorf("%s cannot get %s: %w", packaging.Manager, v, err)
	}
}

// peersPackaging is that of the most similar node that was read, if m has its package manager.
func (s *Survey) peersPackaging(ctx context.Context, m *Machine) (host.Packaging, error) {
	peers := slices.DeleteFunc(s.Surveyed(), func(peer *Machine) bool {
		manager := peer.Facts.Packaging().Manager
		return !s.IsNode(peer) || peer == m || manager != "" && !slices.Contains(m.Managers, manager)
	})
	if len(peers) == 0 {
		return host.Packaging{}, nil
	}
	likeness := func(peer *Machine) (score int) {
		if peer.Arch == m.Arch {
			score += 2
		}
		if peer.IsPlane() == m.IsPlane() {
			score++
		}
		return score
	}
	peer := slices.MaxFunc(peers, func(a, b *Machine) int { return likeness(a) - likeness(b) })
	packaging := peer.Facts.Packaging()
	packaging.Source = packaging.Source.Alone()
	key := packaging.Source.KeyPath()
	if key == "" {
		return packaging, nil
	}
	files, err := s.Host(peer).Read(ctx, key)
	packaging.Source.Key = files[key]
	return packaging, err
}

// Fetch has the machine download binaries. If it cannot reach the mirror, kwiz fetches them and, to Keep, sends them.
func (s *Survey) Fetch(ctx context.Context, m *Machine, f *host.Facts, depth host.Depth, v release.Version, programs []host.Program) (pushed bool, _ error) {
	var own error
	if f.Downloader && !m.Supply.Pushed {
		if own = s.Host(m).Download(ctx, depth, f, s.Config.Mirrors.Kubernetes, v, programs...); !host.Cutoff(own) {
			return false, own
		}
	}
	for _, p := range programs {
		file, err := s.depot.Get(ctx, mirror.Dir(s.Config.Mirrors.Kubernetes, v, f.Arch), string(p), depth != host.Ask)
		if err != nil && own != nil {
			return false, fmt.Errorf("%w; %w", own, err)
		}
		if err == nil && depth == host.Keep {
			err = s.Host(m).Receive(ctx, v, p, file)
		}
		if err != nil {
			return false, err
		}
	}
	return true, nil
}
