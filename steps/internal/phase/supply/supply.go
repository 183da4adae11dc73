// Package supply gets kubeadm, the kubelet and kubectl onto hosts: as packages, or as binaries from the mirror.
package supply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"kwiz/steps/config"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/mirror"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/signkey"
)

// Facts is how each host can get the binaries that it lacks.
type Facts struct {
	Sources map[string]*Source // by host
	Puppet  cluster.Catalogs
	cache   mirror.Cache
}

// Source is how one host gets its binaries.
type Source struct {
	Peers          host.Packaging // for a host that has no binaries of its own to go by
	PackageProblem error          // if set, the host takes plain binaries
	Pushed         bool           // the host cannot reach the mirror, and kwiz can
	MirrorProblem  error

	BinDir   string   // for plain binaries that are new to the host
	ReadOnly []string // the directories that its binaries need, and that cannot be written to

	SignatureProblem error
	Renewals         []signkey.Renewal // of the keys that sign the packages
	offeredKeys      []byte
}

// Of is the zero Source for a host that lacks nothing.
func (b *Facts) Of(m *cluster.Machine) *Source { return cmp.Or(b.Sources[m.Name], new(Source)) }

// packaging is how a host with these facts gets packages.
func (src *Source) packaging(f *host.Facts) host.Packaging {
	if src.PackageProblem != nil {
		return host.Packaging{}
	}
	if own := f.Packaging(); own.Manager != "" {
		return own
	}
	peers := src.Peers
	if peers.Manager != "" && f != nil && f.Source(peers.Manager).Text != "" {
		peers.Source = f.Source(peers.Manager)
	}
	return peers
}

// Ask finds whether, and how, each machine can get version v. With verify, one machine of each architecture also
// checks the binaries against their checksums. Asked for several versions, it keeps each host's first problem.
func (b *Facts) Ask(ctx context.Context, s *cluster.Survey, on []*cluster.Machine, v release.Version, verify bool) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Download)
	defer cancel()
	s.ReadCatalogs(ctx, &b.Puppet, on)
	on = lists.Filter(on, func(m *cluster.Machine) bool {
		return m.WasRead() && m.Lacks(v) != nil && b.Of(m).MirrorProblem == nil
	})
	if b.Sources == nil {
		b.Sources = map[string]*Source{}
	}
	for _, m := range on {
		b.Sources[m.Name] = b.Of(m)
	}
	cluster.Each(on, func(m *cluster.Machine) { b.Of(m).askPackages(ctx, s, m, v) })

	plain := func(m *cluster.Machine) []host.Binary {
		_, binaries := b.Of(m).packaging(m.Facts).Split(m.Facts, m.Lacks(v))
		return binaries
	}
	on = lists.Filter(on, func(m *cluster.Machine) bool { return plain(m) != nil })
	cluster.Each(on, func(m *cluster.Machine) {
		depth, src := host.Ask, b.Of(m)
		if src.MirrorProblem = src.choosePlace(ctx, s, m, plain(m)); src.MirrorProblem != nil {
			return
		}
		if verify && m == on[slices.IndexFunc(on, func(o *cluster.Machine) bool { return o.Arch == m.Arch })] {
			depth = host.Verify
		}
		src.Pushed, src.MirrorProblem = b.fetch(ctx, s, m, depth, v, plain(m))
	})
}

func (src *Source) askPackages(ctx context.Context, s *cluster.Survey, m *cluster.Machine, v release.Version) {
	var err error
	if m.Binary(host.Kubeadm).Path == "" && m.Binary(host.Kubelet).Path == "" {
		src.Peers, err = peersPackaging(ctx, s, m)
	}
	packaging := src.packaging(m.Facts)
	if packaged, _ := packaging.Split(m.Facts, m.Lacks(v)); err == nil && packaged != nil {
		if packaging, err = src.tryKeys(ctx, s.Host(m), packaging, v, clockOf(m)); err == nil {
			err = s.Host(m).DownloadPackages(ctx, host.Ask, packaging, v, packaged)
		}
		src.renewPeersKey(clockOf(m))
	}
	switch {
	case errors.Is(err, host.ErrSignature):
		src.SignatureProblem = fmt.Errorf("%s refuses the signature of the packages: %w", packaging.Manager, err)
	case err != nil:
		src.PackageProblem = fmt.Errorf("%s cannot get %s: %w", packaging.Manager, v, err)
	}
}

// clockOf is the time by which the host judges whether a key has expired.
func clockOf(m *cluster.Machine) time.Time { return time.Now().Add(m.ClockAhead) }

// mostSimilar picks among the other nodes that were read, and that suit. It returns nil if there is none.
func mostSimilar(s *cluster.Survey, m *cluster.Machine, suits func(*cluster.Machine) bool) *cluster.Machine {
	peers := lists.Filter(s.Facts.Surveyed(), func(peer *cluster.Machine) bool {
		survives := s.Facts.APIProblem != nil && s.Current() != nil && peer.HasKubelet() // in a recovery
		return peer != m && (survives || s.Facts.IsNode(peer)) && suits(peer)
	})
	if len(peers) == 0 {
		return nil
	}
	likeness := func(peer *cluster.Machine) (score int) {
		if peer.Arch == m.Arch {
			score += 2
		}
		if peer.Is(config.ControlPlane) == m.Is(config.ControlPlane) {
			score++
		}
		return score
	}
	return slices.MaxFunc(peers, func(a, b *cluster.Machine) int { return likeness(a) - likeness(b) })
}

// peersPackaging is that of the most similar node that was read, if m has its package manager.
func peersPackaging(ctx context.Context, s *cluster.Survey, m *cluster.Machine) (host.Packaging, error) {
	peer := mostSimilar(s, m, func(peer *cluster.Machine) bool {
		manager := peer.Packaging().Manager
		return manager == "" || slices.Contains(m.Managers, manager)
	})
	if peer == nil {
		return host.Packaging{}, nil
	}
	packaging := peer.Packaging()
	packaging.Source = packaging.Source.Alone()
	key := packaging.Source.KeyPath()
	if key == "" {
		return packaging, nil
	}
	files, err := s.Host(peer).Read(ctx, key)
	packaging.Source.Key = files[key]
	return packaging, err
}

// fetch has the machine download binaries. If it cannot reach the mirror, kwiz fetches them and, to Keep, sends them.
func (b *Facts) fetch(ctx context.Context, s *cluster.Survey, m *cluster.Machine,
	depth host.Depth, v release.Version, binaries []host.Binary,
) (pushed bool, _ error) {
	base := s.Facts.Config.Mirrors.Kubernetes
	var own error
	if m.Downloader && !b.Of(m).Pushed {
		if own = s.Host(m).Download(ctx, depth, m.Facts, base, v, binaries...); !host.Cutoff(own) {
			return false, own
		}
	}
	for _, binary := range binaries {
		file, err := b.cache.Get(ctx, mirror.Dir(base, v, m.Arch), string(binary), depth != host.Ask)
		if err != nil && own != nil {
			return false, fmt.Errorf("%w; %w", own, err)
		}
		if err == nil && depth == host.Keep {
			err = s.Host(m).Receive(ctx, v, binary, file)
		}
		if err != nil {
			return false, err
		}
	}
	return true, nil
}

// Check finds what would keep a machine from getting the binaries of version v, or from keeping them.
func Check(fs *finding.List, b *Facts, m *cluster.Machine, v release.Version) {
	check.KubernetesPins(fs, b.Puppet, m, v)
	if m.Lacks(v) == nil {
		return
	}
	src := b.Of(m)
	switch {
	case errors.Is(src.MirrorProblem, host.ErrChecksum):
		fs.Add(finding.WrongChecksum, v.String(), "%v", src.MirrorProblem)
	case src.MirrorProblem != nil && !m.Downloader:
		fs.Add(finding.NoDownloader, m.Name, "%s has neither curl nor wget, and %v", m.Name, src.MirrorProblem)
	case src.MirrorProblem != nil:
		fs.Merge(finding.MirrorFailed.CausedBy(src.MirrorProblem), m.Name, "%v", src.MirrorProblem)
	}
	if m.FreeBytes < MinFreeBytes {
		fs.Add(finding.LowDisk, m.Name, "/var has %d MiB free, and needs %d", m.FreeBytes>>20, MinFreeBytes>>20)
	}
	if src.PackageProblem != nil {
		fs.Merge(finding.PackagedInstall, m.Name, "%v", src.PackageProblem)
	}
	if src.SignatureProblem != nil {
		fs.Merge(finding.PackageSignature, m.Name, "%v", src.SignatureProblem)
	}
	for _, renewal := range src.Renewals {
		fs.Merge(finding.PackageKeyExpired, m.Name, "%s", describe(renewal))
	}
	if len(src.ReadOnly) > 0 {
		fs.Merge(finding.ReadOnly, m.Name, "the binaries cannot be written to %s", finding.Some(src.ReadOnly))
	}
}

// MinFreeBytes is room in /var for the binaries twice over, and for a control plane's images.
const MinFreeBytes = 1 << 30
