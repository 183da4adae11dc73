package host

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"strconv"
	"strings"
)

// Inspection is what an upgrade needs to know of a host beyond its Facts.
type Inspection struct {
	CgroupV1     bool
	Networks     []string // the CNI plugins' files
	KubeletFlags []Flag

	// In bytes; zero if unknown.
	FreeForBinaries, FreeForBackups, EtcdSize int64

	Manifests  map[string][]byte // by component, as the host's kubeadm would write them
	Unrendered string            // why kubeadm could not render them
}

// Flag is the name of a flag that the kubelet will start with, and the file or unit that gives it.
type Flag struct{ Name, From string }

// Inspect changes nothing. Given kubeadm's configuration, it also renders the manifests; given etcdDir, etcd's too.
func (h Host) Inspect(ctx context.Context, f *Facts, config []byte, etcdDir string) (*Inspection, error) {
	out := answer{limit: maxAnswer}
	if err := h.run(ctx, "inspect", bytes.NewReader(config), &out, []string{f.Path(Kubeadm), etcdDir}); err != nil {
		return nil, err
	}
	r, err := parseReport(out.text.String())
	if err != nil {
		return nil, err
	}
	in := &Inspection{
		CgroupV1: r.has("cgroup-v1"), Networks: r["network"], Manifests: map[string][]byte{},
		FreeForBinaries: r.size("programs"), FreeForBackups: r.size("backups"), EtcdSize: r.size("etcd"),
	}
	for name, from := range r.pairs("flag", " ") {
		in.KubeletFlags = append(in.KubeletFlags, Flag{name, from})
	}
	if r.has("unrendered") {
		in.Unrendered = cmp.Or(r.text("unrendered"), "it failed")
	}
	for name, encoded := range r.pairs("manifest", " ") {
		if in.Manifests[strings.TrimSuffix(name, ".yaml")], err = base64.StdEncoding.DecodeString(encoded); err != nil {
			return nil, err
		}
	}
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
