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
	FreeForPrograms, FreeForBackups, EtcdSize int64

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
	in := &Inspection{Manifests: map[string][]byte{}}
	sizes := map[string]*int64{"programs": &in.FreeForPrograms, "backups": &in.FreeForBackups, "etcd": &in.EtcdSize}
	for line := range strings.Lines(out.text.String()) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		name, rest, _ := strings.Cut(value, " ")
		switch key {
		case "cgroup-v1":
			in.CgroupV1 = true
		case "network":
			in.Networks = append(in.Networks, value)
		case "flag":
			in.KubeletFlags = append(in.KubeletFlags, Flag{name, rest})
		case "unrendered":
			in.Unrendered = cmp.Or(value, "it failed")
		case "manifest":
			manifest, err := base64.StdEncoding.DecodeString(rest)
			if err != nil {
				return nil, err
			}
			in.Manifests[strings.TrimSuffix(name, ".yaml")] = manifest
		default:
			if kib, err := strconv.ParseInt(value, 10, 64); err == nil && sizes[key] != nil {
				*sizes[key] = max(1, kib<<10)
			}
		}
	}
	return in, nil
}
