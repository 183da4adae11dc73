package drift

import (
	"bytes"
	"context"
	"regexp"
	"slices"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
)

// Input is what kubeadm writes from.
type Input struct {
	Version release.Version
	Cluster kubeadm.ClusterConfig
	Kubelet []byte // the KubeletConfiguration; may be nil
	Patches string // their directory; may be empty

	APIServer []byte // a manifest with the address to advertise, for a control plane that has none yet
}

// Render asks the kubeadm at a path on the machine what it makes of the input.
func Render(ctx context.Context, s *cluster.Survey, m *cluster.Machine, binary string, in Input, parts ...host.Part,
) (host.Rendering, error) {
	// kubeadm init takes a CA without its key, as on a worker, for an external one, and insists on all of a control
	// plane's certificates. An upgrade does not. So kubeadm is shown a directory that does not exist.
	const nowhere = "/kwiz-nowhere"
	c, err := in.Cluster.WithCertsDir(nowhere + in.Cluster.CertsDir)
	if err != nil {
		return host.Rendering{}, err
	}
	_, apiServer := m.Manifest(kubeadm.APIServer)
	if in.APIServer != nil {
		apiServer = in.APIServer
	} else if apiServer == nil { // kubeadm wants an API server's address, though a worker's files have none
		_, apiServer = s.Facts.Peer(m).Manifest(kubeadm.APIServer)
	}
	config, err := c.ForNode(m.Name, m.Runtime, in.Patches, apiServer, in.Version)
	if err != nil {
		return host.Rendering{}, err
	}
	// An external etcd's files move with that directory, or kubeadm would give them a volume of their own.
	inCertsDir := regexp.MustCompile(`(?m)^( *(?:ca|cert|key)File: )(` + regexp.QuoteMeta(in.Cluster.CertsDir) + `/)`)
	config = inCertsDir.ReplaceAll(config, []byte("${1}"+nowhere+"${2}"))
	if len(in.Kubelet) > 0 {
		config = slices.Concat(config, []byte("---\n"), in.Kubelet)
	}
	rendered, err := s.Host(m).Render(ctx, binary, config, parts...)
	for name, content := range rendered.Files {
		rendered.Files[name] = bytes.ReplaceAll(content, []byte(nowhere), nil)
	}
	return rendered, err
}

// ManifestParts lists the parts that hold a control plane's manifests.
func ManifestParts(f *cluster.Facts, m *cluster.Machine) []host.Part {
	if f.HasStackedMember(m) {
		return []host.Part{host.ControlPlaneManifests, host.EtcdManifest}
	}
	return []host.Part{host.ControlPlaneManifests}
}
