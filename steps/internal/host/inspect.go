package host

import (
	"context"
	"maps"
	"path"
	"slices"
	"strconv"

	"kwiz/steps/internal/systemd"
)

// Inspection is what an upgrade needs to know of a host beyond its Facts.
type Inspection struct {
	CgroupV1        bool
	Networks        []string // the CNI plugins' files
	Kubelet         systemd.Service
	KubeletFiles    Files // its unit's files, and those with its variables
	FreeForBinaries int64 // in bytes; zero if unknown
}

// Inspect changes nothing.
func (h Host) Inspect(ctx context.Context, f *Facts) (*Inspection, error) {
	r, err := h.report(ctx, "inspect", path.Dir(f.Path(Kubeadm)))
	if err != nil {
		return nil, err
	}
	in := &Inspection{CgroupV1: r.has("cgroup-v1"), Networks: r["network"], FreeForBinaries: r.size("programs")}
	for name, value := range r.pairs("kubelet", "=") {
		in.Kubelet.Note(name, value)
	}
	if in.KubeletFiles, err = parseFiles(r); err != nil {
		return nil, err
	}
	maps.DeleteFunc(in.KubeletFiles, func(file string, _ []byte) bool {
		return !slices.Contains(in.Kubelet.UnitFiles, file) && !slices.Contains(in.Kubelet.EnvFiles, file)
	})
	return in, nil
}

// size reads a number of KiB as bytes. It is zero only if the report has no such number.
func (r report) size(key string) int64 {
	kib, err := strconv.ParseInt(r.text(key), 10, 64)
	if err != nil {
		return 0
	}
	return max(1, kib<<10)
}
