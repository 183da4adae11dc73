package host

import (
	"context"
	"encoding/base64"
	"maps"
	"path"
	"slices"
	"strconv"
	"time"

	"kwiz/steps/internal/systemd"
)

// Inspection is how a host's kubelet will next start, and what else an upgrade needs to know beyond the Facts.
type Inspection struct {
	CgroupV1        bool
	Networks        []string // the CNI plugins' files
	Kubelet         systemd.Service
	KubeletFiles    Files // its unit's files, and those with its variables
	FreeForBinaries int64 // in bytes; zero if unknown

	Certificate []byte   // in the file that kubelet.conf names; empty if there is none
	NotEnabled  []string // the units that a node needs, and that run now but would not after a reboot

	Files    Files                // KubeletConfig, KubeletFlags, DriftRecord and the Checkpoints
	Modified map[string]time.Time // of the first two, of the manifests, and of kubeadm's backups of the first
}

// DriftRecord is the file in which package drift keeps what it has found on a host.
const DriftRecord = "/var/lib/kwiz/drift.json"

// Checkpoints has the files in which the kubelet notes a policy, by the policy's field in its configuration.
var Checkpoints = map[string]string{
	"cpuManagerPolicy": KubeletDir + "/cpu_manager_state", "memoryManagerPolicy": KubeletDir + "/memory_manager_state",
}

// KubeletArgs is the kubelet's command line at its next start.
func (in *Inspection) KubeletArgs() []string {
	args, _ := in.Kubelet.NextStart(in.KubeletFiles)
	return args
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
	if in.Certificate, err = base64.StdEncoding.DecodeString(r.text("certificate")); err != nil {
		return nil, err
	}
	in.NotEnabled, in.Files, in.Modified = r["not-enabled"], Files{}, map[string]time.Time{}
	files := []string{KubeletConfig, KubeletFlags, DriftRecord}
	for _, file := range slices.AppendSeq(files, maps.Values(Checkpoints)) {
		in.Files[file] = in.KubeletFiles[file]
	}
	for seconds, file := range r.pairs("modified", " ") {
		if unix, err := strconv.ParseInt(seconds, 10, 64); err == nil {
			in.Modified[file] = time.Unix(unix, 0)
		}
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
