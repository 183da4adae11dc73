package inherit

import (
	"context"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/phase/drift"
	"kwiz/steps/internal/prepare"
)

var (
	// ownSetting matches what every node gets for itself, from kubeadm or from kwiz.
	ownSetting = regexp.MustCompile(`(?i)^(--name|--initial-.*|--force-new-cluster|--etcd-(servers|certfile|keyfile)|` +
		`(https?|no)_proxy|providerID|containerRuntimeEndpoint|kubeadm\.kubernetes\.io/.*)$`)
	// unfitSetting matches what kubeadm join relies on, and so must not be patched.
	unfitSetting = regexp.MustCompile(`^(--data-dir|etcd-data|image|command)$`)
)

func nameOf(c drift.Change) string { return c.Path[len(c.Path)-1] }

func (in *Settings) takeEdits(f *cluster.Facts, m *cluster.Machine, like []*peer) {
	in.Edits = new(drift.Node)
	for _, p := range like {
		for _, file := range p.edits.Files {
			if file.Path != host.KubeletConfig && !m.Is(config.ControlPlane) {
				continue
			}
			shared := in.sortEdits(f, m, like, p, file.Program)
			if p == like[0] && len(shared) > 0 {
				in.Edits.Files = append(in.Edits.Files,
					&drift.File{Path: file.Path, Program: file.Program, Changes: shared})
			}
		}
	}
	if text, err := in.KubeletConfig(like[0].config); err == nil {
		in.patterns = append(in.patterns, prepare.PathsIn(text)...)
	}
}

// sortEdits returns the differences in one of p's files that all the peers have, and notes the others.
func (in *Settings) sortEdits(f *cluster.Facts, m *cluster.Machine, like []*peer, p *peer, program string,
) (shared drift.Changes) {
	for _, c := range p.changesFor(f, m, program) {
		isSame := func(o drift.Change) bool { return slices.Equal(o.Path, c.Path) && reflect.DeepEqual(o.Live, c.Live) }
		agreed := every(like, func(o *peer) bool { return slices.ContainsFunc(o.changesFor(f, m, program), isSame) })
		pending := c.Outcome == drift.Pending
		c.Outcome = drift.Kept
		difference := Difference{p.Name, program, nameOf(c), drift.Changes{c}.Diff()}
		switch {
		case agreed && !unfitSetting.MatchString(nameOf(c)) && (program != kubeadm.Etcd || c.Live != nil):
			shared = append(shared, c)
			if pending && p == like[0] {
				in.Pending = append(in.Pending, difference)
			}
		case !pending:
			in.LeftOut = append(in.LeftOut, difference)
		}
	}
	return shared
}

// changesFor lists the differences in a program's file, as m would have them. A kubelet takes what is pending in its
// ConfigMap, as any that kubeadm joins. An API server must not: it may write what its peers cannot read.
func (p *peer) changesFor(f *cluster.Facts, m *cluster.Machine, program string) (changes drift.Changes) {
	file := p.edits.File(program)
	for _, c := range file.Changes {
		if ownSetting.MatchString(nameOf(c)) || file.Path == host.KubeletConfig && c.Outcome == drift.Pending {
			continue
		}
		if listens.MatchString(nameOf(c)) {
			text, _ := json.Marshal(c.Live) // it came from YAML
			c.Live = nil
			_ = json.Unmarshal([]byte(readdressing(f, p.Machine, m).Words(string(text))), &c.Live)
		}
		changes = append(changes, c)
	}
	return changes
}

// KubeletConfig gives a KubeletConfiguration the inherited edits.
func (in Settings) KubeletConfig(text []byte) ([]byte, error) {
	return in.Edits.File(string(host.Kubelet)).Changes.Apply(text)
}

// DryRun has the machine's kubeadm write the node's files in a dry run, from the ConfigMaps as they are now. It returns
// the patches with which kubeadm join makes the inherited edits, or nil if the configured ones will do.
func (in Settings) DryRun(ctx context.Context, s *cluster.Survey, m *cluster.Machine, f *host.Facts,
) (host.Files, error) {
	input := drift.Input{Version: s.Facts.Kubeadm.Version, Patches: s.Facts.Config.Kubeadm.Patches}
	text, err := s.API.Read(ctx, kube.KubeadmConfig) // this very run may have changed it
	if err != nil {
		return nil, err
	}
	if input.Cluster, err = kubeadm.ParseClusterConfig(text); err != nil {
		return nil, err
	}
	if input.Kubelet, err = s.API.Read(ctx, kube.KubeletConfig); err != nil {
		return nil, err
	}
	parts := []host.Part{host.KubeletFiles}
	if m.Is(config.ControlPlane) {
		peer := s.Facts.Peer(m)
		_, manifest := peer.Manifest(kubeadm.APIServer)
		input.APIServer = []byte(readdressing(s.Facts, peer, m).Words(string(manifest)))
		if parts = append(parts, host.ControlPlaneManifests); !s.Facts.External() {
			parts = append(parts, host.EtcdManifest)
		}
	}
	prepared := *m
	prepared.Facts = f
	stock, err := drift.Render(ctx, s, &prepared, f.Path(host.Kubeadm), input, parts...)
	if err != nil {
		return nil, err
	} else if stock.Refused != "" {
		const fix = "Correct the problem that kubeadm reports, " +
			"in kubeadm's ConfigMaps or in the kubeadm.patches directory."
		return nil, engine.WithFix(engine.Refuse("kubeadm's dry run on %s fails: %s", m.Name, stock.Refused), fix)
	}
	return in.Edits.Patches(ctx, s.Host(m), input.Patches, stock)
}
