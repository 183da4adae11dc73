package host

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"kwiz/steps/internal/kubeadm"
)

// Part is something that kubeadm makes of its configuration.
type Part string

// The parts.
const (
	ControlPlaneManifests Part = "control-plane"
	EtcdManifest          Part = "etcd"
	KubeletFiles          Part = "kubelet"
	ImageList             Part = "images"
	MigratedConfig        Part = "migrated"
	StrictCheck           Part = "validate" // no file, only a refusal: the other parts ignore an unknown field

	// The objects that kubeadm's phases write in the API; see kubeadm.Objects.
	CoreDNSObjects   Part = "coredns"
	KubeProxyObjects Part = "kube-proxy"
	BootstrapObjects Part = "bootstrap-token"
	ConfigObjects    Part = "upload-config"
)

// Rendering is what kubeadm would make of a configuration.
type Rendering struct {
	Files   Files  // by their names, without a directory
	Refused string // kubeadm's error, if it does not take the configuration
}

// Manifest is a component's, if it was rendered.
func (r Rendering) Manifest(component string) []byte { return r.Files[component+".yaml"] }

// Images lists the images that kubeadm wants.
func (r Rendering) Images() kubeadm.Images {
	return slices.Collect(strings.FieldsSeq(string(r.Files[string(ImageList)])))
}

// Render asks the kubeadm at a path, by a dry run.
func (h Host) Render(ctx context.Context, kubeadm string, config []byte, parts ...Part) (Rendering, error) {
	args := []string{kubeadm}
	for _, part := range parts {
		args = append(args, string(part))
	}
	r, err := h.reportOn(ctx, "render", config, args...)
	if err != nil {
		return Rendering{}, err
	}
	files, err := parseFiles(r)
	rendering := Rendering{Files: files}
	if r.has("refused") {
		rendering.Refused = cmp.Or(strings.TrimPrefix(r.text("refused"), "error: "), "kubeadm failed")
	}
	return rendering, err
}
