package supply

import (
	"errors"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/release"
)

// Check finds what would keep a machine from getting the programs of version v.
func Check(fs *finding.List, b *Facts, m *cluster.Machine, v release.Version) {
	if m.Lacks(v) == nil {
		return
	}
	src := b.Of(m)
	switch {
	case errors.Is(src.MirrorProblem, host.ErrChecksum):
		fs.Add(finding.WrongChecksum, v.String(), "%v", src.MirrorProblem)
	case src.MirrorProblem != nil && !m.Downloader:
		fs.Add(finding.NoDownloader, m.Name, "it has nothing to download with, and %v", src.MirrorProblem)
	case src.MirrorProblem != nil:
		fs.Merge(finding.MirrorFailed, m.Name, "%v", src.MirrorProblem)
	}
	if m.FreeBytes < MinFreeBytes {
		fs.Add(finding.LowDisk, m.Name, "/var has %d MiB free, and needs %d", m.FreeBytes>>20, MinFreeBytes>>20)
	}
	if src.PackageProblem != nil {
		fs.Merge(finding.PackagedInstall, m.Name, "%v", src.PackageProblem)
	}
}

// MinFreeBytes is room in /var for the binaries twice over, and for a control plane's images.
const MinFreeBytes = 1 << 30
