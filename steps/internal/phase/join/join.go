package join

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/step"
)

const discoveryFile = "/run/kwiz/cluster-info.conf"

// Node enables the kubelet and runs kubeadm join. A join of its own that failed
// is undone first, since kubeadm neither undoes nor continues one.
func Node(s *cluster.Survey, j *Facts, m *cluster.Machine, taints []corev1.Taint) engine.Step {
	base := engine.Step{ID: "join", Title: "Join the cluster", Timeout: s.Timeouts.Join, Disrupts: engine.StaticPods}
	return step.OnHost(s, m, base,
		Joined,
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			switch {
			case f.Jobs[host.Join] == host.Running:
				return followJoin(ctx, h)
			case f.Runtime == "":
				return NoRuntime(m)
			case f.Jobs[host.Join] == host.Unfinished:
				if err := undoJoin(ctx, s, m, f); err != nil {
					return err
				}
			}
			if err := h.EnableKubelet(ctx, f); err != nil {
				return err
			}
			if m.Is(config.ControlPlane) {
				return joinControlPlane(ctx, s, j, m, f, taints)
			}
			return runJoin(ctx, s, j, m, f, taints, 0)
		})
}

// runJoin runs kubeadm with a token that exists only for as long as that takes.
func runJoin(ctx context.Context, s *cluster.Survey, j *Facts, m *cluster.Machine, f *host.Facts, taints []corev1.Taint, apiPort int) error {
	token, err := kube.NewToken()
	if err != nil {
		return err
	}
	engine.Hide(ctx, token.Secret())
	kubeletDir, err := WriteKubeletSettings(ctx, s, m)
	if err != nil {
		return err
	}
	settings, err := KubeadmSettings(ctx, s, m)
	if err != nil {
		return err
	}
	var ca string
	if path.Clean(s.Facts.Kubeadm.CertsDir) != host.PKI {
		ca = path.Join(s.Facts.Kubeadm.CertsDir, "ca.crt")
	}
	input, err := kubeadm.Join{
		Version: s.Facts.Kubeadm.Version, Name: m.Name, Addresses: m.ClusterIPs(), Runtime: f.Runtime, KubeletDir: kubeletDir,
		Discovery: discoveryFile, CAFile: ca, Token: string(token), Settings: settings,
		APIPort: apiPort, Untainted: apiPort != 0 && m.Is(config.Worker), Taints: taints,
	}.Render()
	if err != nil {
		return err
	}
	discovery, err := discovery(ctx, s, m)
	if err != nil {
		return err
	}
	if err := s.Host(m).Write(ctx, discoveryFile, discovery, 0o600); err != nil {
		return err
	}

	if err := tokenCleanup.Add(ctx, token.ID()); err != nil {
		return err
	}
	// The margin is for clocks that disagree.
	if err := s.API.CreateToken(ctx, token, m.Name, time.Now().Add(s.Timeouts.Join+10*time.Minute)); err != nil {
		return err
	}
	err = RunKubeadm(ctx, s, j, m, f, input, "join")
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = explainTimeout(ctx, s, m, kube.ServerIn(discovery), err)
	}
	// After a lost connection the join goes on, and still needs its token.
	if !engine.IsRetryable(err) && s.API.DeleteToken(ctx, token.ID()) == nil {
		tokenCleanup.Drop(ctx, token.ID())
	}
	return err
}

// unproxied is a newcomer on which kubeadm reaches the cluster directly, whatever proxy its environment names.
func unproxied(s *cluster.Survey, j *Facts, m *cluster.Machine) host.Host {
	if j.Setups[m.Name] == nil || !j.Setups[m.Name].Proxied {
		return s.Host(m)
	}
	return s.Host(m).Exempting(noProxy(s.Facts, m))
}

// WriteKubeletSettings puts the configuration's in a file of their own, which kubeadm's upgrades leave alone. It returns the folder.
func WriteKubeletSettings(ctx context.Context, s *cluster.Survey, m *cluster.Machine) (string, error) {
	const dir = KubeletSettingsDir
	settings := kubeletSettings(s.Facts, m)
	if len(settings) == 0 {
		return "", nil
	}
	settings["apiVersion"], settings["kind"] = "kubelet.config.k8s.io/v1beta1", "KubeletConfiguration"
	text, err := yaml.Marshal(settings)
	if err != nil {
		return "", err
	}
	return dir, s.Host(m).Write(ctx, dir+"/50-kwiz.conf", text, 0o644)
}

func undoJoin(ctx context.Context, s *cluster.Survey, m *cluster.Machine, f *host.Facts) error {
	if len(f.Traces) > 0 {
		engine.Logf(ctx, "undoing the join that failed")
		if m.Is(config.ControlPlane) && !s.Facts.External() {
			if err := step.RemoveMemberOf(ctx, s, m); err != nil {
				return err
			}
		}
		if err := step.KubeadmReset(ctx, s, m, f); err != nil {
			return err
		}
		// The reset has wiped the mark by which a later run knows the Node for a leftover.
		if err := s.Host(m).MarkPending(ctx, host.Join); err != nil {
			return err
		}
	}
	if node, exists, err := s.API.Node(ctx, m.Name); err != nil || !exists || node.MachineID != f.MachineID {
		return err
	}
	return s.API.DeleteNode(ctx, m.Name)
}

// discovery is cluster-info as a newcomer can use it: it has no proxy yet to answer on loopback.
func discovery(ctx context.Context, s *cluster.Survey, m *cluster.Machine) ([]byte, error) {
	text, err := s.API.Read(ctx, kube.ClusterInfo) // afresh: this very run may have moved the endpoint
	if err != nil || !cluster.IsLoopback(kube.ServerIn(text)) {
		return text, err
	}
	server, err := step.OtherAPIServer(ctx, s, m)
	return []byte(strings.ReplaceAll(string(text), kube.ServerIn(text), cmp.Or(server, kube.ServerIn(text)))), err
}

// KubeadmSettings are the configuration's, for a control plane that joins or starts the cluster. On a disk of its own,
// etcd's folder holds the data that was set aside, and lost+found. kubeadm would refuse it for that.
func KubeadmSettings(ctx context.Context, s *cluster.Survey, m *cluster.Machine) (config.Kubeadm, error) {
	settings, dir := s.Facts.Config.Kubeadm, s.Facts.Kubeadm.EtcdDir
	if dir == "" || !m.Is(config.ControlPlane) {
		return settings, nil
	}
	names, err := s.Host(m).List(ctx, dir)
	inTheWay := func(name string) bool { return name != "lost+found" && !strings.HasPrefix(name, "removed-") }
	if len(names) > 0 && !slices.ContainsFunc(names, inTheWay) {
		settings = kubeadm.Ignoring(settings, "DirAvailable-"+strings.ReplaceAll(dir, "/", "-"))
	}
	return settings, err
}

var tokenCleanup = step.DefineCleanup(step.Cleanup{
	Kind: "token", Title: "Delete the join token %s",
	Undo:    func(ctx context.Context, s *cluster.Survey, id string) error { return s.API.DeleteToken(ctx, id) },
	Remains: func(ctx context.Context, s *cluster.Survey, id string) (bool, error) { return s.API.HasToken(ctx, id) },
})
