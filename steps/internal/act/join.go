package act

import (
	"context"
	"errors"
	"path"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
)

const discoveryFile = "/run/kwiz/cluster-info.conf"

// Join enables the kubelet and runs kubeadm join. A join of its own that failed
// is undone first, since kubeadm neither undoes nor continues one.
func (a Actor) Join(m *cluster.Machine, taints []corev1.Taint) engine.Step {
	step := engine.Step{ID: "join", Title: "Join the cluster", Timeout: a.Config.Timeouts.Join, Disrupts: engine.StaticPods}
	return a.onHost(m, step,
		enrolled,
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			switch {
			case f.Jobs[host.Join] == host.Running:
				return followJoin(ctx, h)
			case f.Runtime == "":
				return noRuntime(m)
			case f.Jobs[host.Join] == host.Unfinished:
				if err := a.undoJoin(ctx, m, f); err != nil {
					return err
				}
			}
			if err := h.EnableKubelet(ctx, f); err != nil {
				return err
			}
			if m.Is(config.ControlPlane) {
				return a.joinControlPlane(ctx, m, f, taints)
			}
			return a.join(ctx, m, f, taints, 0)
		})
}

// join runs kubeadm with a token that exists only for as long as that takes.
func (a Actor) join(ctx context.Context, m *cluster.Machine, f *host.Facts, taints []corev1.Taint, apiPort int) error {
	token, err := kube.NewToken()
	if err != nil {
		return err
	}
	engine.Hide(ctx, token.Secret())
	kubeletDir, err := a.writeKubeletSettings(ctx, m)
	if err != nil {
		return err
	}
	settings, err := a.kubeadmSettings(ctx, m)
	if err != nil {
		return err
	}
	var ca string
	if path.Clean(a.Kubeadm.CertsDir) != host.PKI {
		ca = path.Join(a.Kubeadm.CertsDir, "ca.crt")
	}
	input, err := kubeadm.Join{
		Version: a.Kubeadm.Version, Name: m.Name, Addresses: a.NodeIPs(m), Runtime: f.Runtime, KubeletDir: kubeletDir,
		Discovery: discoveryFile, CAFile: ca, Token: string(token), Settings: settings,
		APIPort: apiPort, Untainted: apiPort != 0 && m.Is(config.Worker), Taints: taints,
	}.Render()
	if err != nil {
		return err
	}
	discovery, err := a.discovery(ctx, m)
	if err != nil {
		return err
	}
	if err := a.Host(m).Write(ctx, discoveryFile, discovery, 0o600); err != nil {
		return err
	}

	debt := event.Cleanup{Kind: tokenDebt, Object: token.ID(), Title: "Delete the join token " + token.ID()}
	if err := engine.AddCleanup(ctx, debt); err != nil {
		return err
	}
	// The margin is for clocks that disagree.
	if err := a.API.CreateToken(ctx, token, m.Name, time.Now().Add(a.Config.Timeouts.Join+10*time.Minute)); err != nil {
		return err
	}
	err = a.enrol(ctx, m, f, input, "join")
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = a.blameTheWay(ctx, m, kube.ServerIn(discovery), err)
	}
	// After a lost connection the join goes on, and still needs its token.
	if !engine.IsRetryable(err) && a.API.DeleteToken(ctx, token.ID()) == nil {
		engine.DropCleanup(ctx, debt)
	}
	return err
}

// unproxied is a newcomer on which kubeadm reaches the cluster directly, whatever proxy its environment names.
func (a Actor) unproxied(m *cluster.Machine) host.Host {
	if m.Setup == nil || !m.Setup.Proxied {
		return a.Host(m)
	}
	return a.Host(m).Exempting(a.NoProxy(m))
}

// writeKubeletSettings puts the configuration's in a file of their own, which kubeadm's upgrades leave alone. It returns the folder.
func (a Actor) writeKubeletSettings(ctx context.Context, m *cluster.Machine) (string, error) {
	const dir = cluster.KubeletSettingsDir
	settings := a.KubeletSettings(m)
	if len(settings) == 0 {
		return "", nil
	}
	settings["apiVersion"], settings["kind"] = "kubelet.config.k8s.io/v1beta1", "KubeletConfiguration"
	text, err := yaml.Marshal(settings)
	if err != nil {
		return "", err
	}
	return dir, a.Host(m).Write(ctx, dir+"/50-kwiz.conf", text, 0o644)
}

func (a Actor) undoJoin(ctx context.Context, m *cluster.Machine, f *host.Facts) error {
	if len(f.Traces) > 0 {
		engine.Logf(ctx, "undoing the join that failed")
		if m.Is(config.ControlPlane) && !a.External() {
			if err := a.removeMember(ctx, m); err != nil {
				return err
			}
		}
		if err := a.reset(ctx, m, f); err != nil {
			return err
		}
		// The reset has wiped the mark by which a later run knows the Node for a leftover.
		if err := a.Host(m).MarkPending(ctx, host.Join); err != nil {
			return err
		}
	}
	if node, exists, err := a.API.Node(ctx, m.Name); err != nil || !exists || node.MachineID != f.MachineID {
		return err
	}
	return a.API.DeleteNode(ctx, m.Name)
}
