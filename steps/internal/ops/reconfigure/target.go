package reconfigure

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/phase/drift"
	"kwiz/steps/internal/phase/rollout"
	"kwiz/steps/op"
)

// Target is the cluster's configuration as it is stored, and as it is to be.
type Target struct {
	request
	stored           drift.ConfigMaps
	cluster, kubelet rollout.ConfigMap
	next             kubeadm.ClusterConfig

	clusterChanges, kubeletChanges drift.Changes
}

// readTarget reads the ConfigMaps, and makes the request's changes to them.
func readTarget(ctx context.Context, e *op.Env, r request) (t *Target, err error) {
	s := e.Survey
	if s.Facts.APIProblem != nil {
		refusal, _ := errors.AsType[op.Refusal](e.NoAPI(s.Facts.APIProblem))
		for i := range refusal {
			if e.Earlier != nil && refusal[i].ID == finding.NoAPI.ID {
				refusal[i].Fix = "If the new settings keep the API server down, roll them back: `kwiz resume --abort`."
			}
		}
		return nil, refusal
	}
	t = &Target{request: r}
	if t.stored, err = drift.ReadConfigMaps(ctx, s); err != nil {
		return nil, e.NoAPI(err)
	}
	if len(t.stored.Kubelet) == 0 {
		return nil, op.Refusal{finding.MissingConfigMap.New(kube.KubeletConfig.String(),
			"the ConfigMap is missing or empty, and kubeadm writes each kubelet's configuration from it")}
	}
	clusterText, err := r.Cluster.Apply(s.Facts.Kubeadm.Text())
	if err != nil {
		return nil, r.invalid(err)
	}
	kubeletText, err := r.Kubelet.Apply(t.stored.Kubelet)
	if err != nil {
		return nil, r.invalid(err)
	}
	return t, t.set(ctx, s, clusterText, kubeletText)
}

// set takes the new texts, unless kubeadm refuses them or a field that has to stay has changed.
func (t *Target) set(ctx context.Context, s *cluster.Survey, clusterText, kubeletText []byte) (err error) {
	t.cluster = rollout.ConfigMap{Setting: kube.KubeadmConfig, From: s.Facts.Kubeadm.Text(), To: clusterText}
	t.kubelet = rollout.ConfigMap{Setting: kube.KubeletConfig, From: t.stored.Kubelet, To: kubeletText}
	if t.clusterChanges, err = drift.Between(t.cluster.From, clusterText); err != nil {
		return fmt.Errorf("%s: %w", kube.KubeadmConfig, err)
	}
	if t.kubeletChanges, err = drift.Between(t.kubelet.From, kubeletText); err != nil {
		return fmt.Errorf("%s: %w", kube.KubeletConfig, err)
	}
	unsafe := checkFields(s.Facts, t.clusterChanges)
	if t.next, err = kubeadm.ParseClusterConfig(clusterText); err != nil && unsafe == nil {
		return t.invalid(err)
	} else if err != nil {
		return op.Refusal(unsafe)
	}
	if len(t.configMaps()) == 0 {
		return nil
	}
	// A mistyped field is not one that has to stay, so kubeadm's word on fields comes first.
	refused := t.askKubeadm(ctx, s)
	switch malformed := decodingError.FindStringSubmatch(refused); {
	case malformed != nil && t.file != "":
		return t.invalid(malformed[1] + ": " + malformed[2])
	case unsafe != nil:
		return op.Refusal(unsafe)
	case refused != "":
		kind := finding.SettingRefused
		kind.Weight, kind.Fix = finding.Final, "Correct the setting that kubeadm names."
		return op.Refusal{kind.New(s.Facts.Config.Name, "kubeadm refuses the configuration: %s", refused)}
	}
	return nil
}

var decodingError = regexp.MustCompile(`^error unmarshaling .*Kind:"(\w+)"\}: (?:strict decoding error: |json: )?(.*)`)

// askKubeadm returns why a control plane's kubeadm refuses the new texts, or nothing.
func (t *Target) askKubeadm(ctx context.Context, s *cluster.Survey) (refused string) {
	m, in := s.Facts.APIServers()[0], drift.Input{Version: s.Facts.Kubeadm.Version, Cluster: t.next}
	if len(t.kubeletChanges) > 0 {
		in.Kubelet = t.kubelet.To
	}
	rendered, err := drift.Render(ctx, s, m, m.Path(host.Kubeadm), in, host.StrictCheck)
	if err != nil {
		return fmt.Sprintf("it cannot be run on %s: %v", m.Name, err)
	}
	return strings.TrimSpace(rendered.Refused)
}

func (t *Target) configMaps() []rollout.ConfigMap { return rollout.ConfigMaps(t.cluster, t.kubelet) }

// render asks the machine's kubeadm for a file, as it would write it from the new ConfigMaps.
func (t *Target) render(ctx context.Context, s *cluster.Survey, m *cluster.Machine, parts ...host.Part,
) (host.Rendering, error) {
	in := drift.Input{
		Version: s.Facts.Kubeadm.Version, Cluster: t.next, Kubelet: t.kubelet.To,
		Patches: s.Facts.Config.Kubeadm.Patches,
	}
	rendered, err := drift.Render(ctx, s, m, m.Path(host.Kubeadm), in, parts...)
	if err == nil && rendered.Refused != "" {
		err = fmt.Errorf("kubeadm: %s", rendered.Refused)
	}
	return rendered, err
}

func (t *Target) changesCluster() bool { return !bytes.Equal(t.cluster.From, t.cluster.To) }
