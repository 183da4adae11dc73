package join

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/step"
)

const (
	discoveryFile = "/run/kwiz/cluster-info.conf"
)

// KubeadmJoin enables the kubelet and runs kubeadm join. It first undoes an earlier join by kwiz that failed,
// since kubeadm neither undoes nor continues one.
func KubeadmJoin(s *cluster.Survey, j *Facts, m *cluster.Machine, taints []corev1.Taint) engine.Step {
	base := engine.Step{
		ID: "join", Title: "Run kubeadm join", Timeout: s.Timeouts.Join, Disrupts: engine.StaticPods,
		Permissions: tokenPermissions,
	}
	return step.OnHost(s, m, base, Joined, func(ctx context.Context, h host.Host, f *host.Facts) error {
		switch {
		case f.Jobs[host.Join] == host.Running:
			follow := func() error { return h.Follow(ctx, host.Join) }
			err := engine.During(ctx, "the running kubeadm join to finish", follow)
			if errors.As(err, new(*host.CommandError)) { // the interruption of the earlier try may be the cause
				return engine.Retryable(err)
			}
			return err
		case f.Runtime == "":
			return NoRuntime(m)
		case f.Jobs[host.Join] == host.Unfinished:
			if err := undoJoin(ctx, s, m, f); err != nil {
				return err
			}
		}
		if !m.Is(config.ControlPlane) { // kubeadm pulls it only there, and the node works only once kube-proxy does
			defer step.Background(ctx, func(ctx context.Context) {
				if proxy, _ := s.API.Addon(ctx, kube.KubeProxy); proxy.Image != "" {
					_ = h.PullAhead(ctx, proxy.Image) // or else the kubelet does
				}
			})()
		}
		if err := h.EnableKubelet(ctx, f); err != nil {
			return err
		}
		if err := h.DeleteOldBridges(ctx); err != nil {
			return err
		}
		if err := j.Inherited[m.Name].CopyFiles(ctx, s, m); err != nil {
			return err
		}
		join := func() error {
			return withToken(ctx, s, j, m, f, taints, func(spec kubeadm.Join) error {
				input, err := spec.Render()
				if err != nil {
					return err
				}
				return RunKubeadm(ctx, s, j, m, f, input, "join")
			})
		}
		if !m.Is(config.ControlPlane) {
			return join()
		}
		if err := copyPeerFiles(ctx, s, j, m, f); err != nil {
			return err
		}
		if s.Facts.External() {
			return join()
		}
		return withMember(ctx, s, m, join)
	})
}

// configuration is what kubeadm gets for the machine, but for the token. A dry run of kubeadm has accepted it.
func (j *Facts) configuration(ctx context.Context, s *cluster.Survey, m *cluster.Machine, f *host.Facts,
	taints []corev1.Taint,
) (spec kubeadm.Join, err error) {
	spec = kubeadm.Join{
		Version: s.Facts.Kubeadm.Version, Name: m.Name, Addresses: m.ClusterIPs(), Runtime: f.Runtime,
		Discovery: discoveryFile, Taints: taints, Flags: j.kubeletFlags(m, taints),
	}
	if path.Clean(s.Facts.Kubeadm.CertsDir) != host.PKI {
		spec.CAFile = path.Join(s.Facts.Kubeadm.CertsDir, "ca.crt")
	}
	if m.Is(config.ControlPlane) {
		peer := s.Facts.APIServers()[0]
		if spec.APIPort, err = strconv.Atoi(peer.APIServer().Port()); err != nil {
			return spec, fmt.Errorf("the --secure-port of %s: %w", peer.Name, err)
		}
		spec.Untainted = m.Is(config.Worker)
	}
	if spec.KubeletDir, err = WriteKubeletSettings(ctx, s, m, kubeadm.FlagIn(spec.Flags, "config-dir")); err != nil {
		return spec, err
	}
	if spec.Settings, err = KubeadmSettings(ctx, s, m); err != nil {
		return spec, err
	}
	inherited := j.Inherited[m.Name]
	if err := inherited.CopyForKubeadm(ctx, s, m); err != nil {
		return spec, err
	}
	patches, err := inherited.DryRun(ctx, s, m, f)
	if err == nil && patches != nil {
		spec.Settings.Patches, err = s.Host(m).WritePatches(ctx, patches)
	}
	return spec, err
}

// WriteKubeletSettings writes the configured settings as a drop-in file, which kubeadm's upgrades leave alone.
// It returns the --config-dir that the kubelet needs for that, unless it has one already.
func WriteKubeletSettings(ctx context.Context, s *cluster.Survey, m *cluster.Machine, dir string,
) (needed string, _ error) {
	settings := s.Facts.Config.KubeletOf(m.Host)
	if len(settings) == 0 {
		return "", nil
	}
	text, err := kubeadm.KubeletDropIn(settings)
	if err != nil {
		return "", err
	}
	if dir == "" {
		dir, needed = host.KubeletDropIns, host.KubeletDropIns
	}
	return needed, s.Host(m).Write(ctx, path.Join(dir, host.OwnDropIn), text, 0o644)
}

func undoJoin(ctx context.Context, s *cluster.Survey, m *cluster.Machine, f *host.Facts) error {
	if len(f.Traces) > 0 {
		engine.Logf(ctx, "undoing the failed kubeadm join")
		if m.Is(config.ControlPlane) && !s.Facts.External() {
			if err := step.RemoveMemberOf(ctx, s, m); err != nil {
				return err
			}
		}
		if err := step.KubeadmReset(ctx, s, m, f); err != nil {
			return err
		}
		// The reset has wiped the pending mark, which tells a later run that the Node is left from this join.
		if err := s.Host(m).MarkPending(ctx, host.Join); err != nil {
			return err
		}
	}
	if node, exists, err := s.API.Node(ctx, m.Name); err != nil || !exists || node.MachineID != f.MachineID {
		return err
	}
	return step.DeleteNodeAndWait(ctx, s, m.Name)
}

// KubeadmSettings are the configured ones, for a host that joins or starts the cluster. On a disk of its own, etcd's
// directory holds lost+found and the data that was set aside. kubeadm would refuse that, so its check is ignored.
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

// RunKubeadm runs kubeadm join or init. It stops a kubeadm that cannot succeed or is out of time, since the next try
// undoes its work anyway.
func RunKubeadm(ctx context.Context, s *cluster.Survey, j *Facts, m *cluster.Machine, f *host.Facts,
	input []byte, command string, flags ...string,
) error {
	h := j.kubeadmHost(s, m)
	checks := []step.FailFast{step.KubeletKeepsFailing(s, m)}
	if m.Is(config.ControlPlane) && !s.Facts.External() {
		checks = append(checks, step.PeersReject(s, m))
	}
	if m.Is(config.ControlPlane) {
		checks = append(checks, apiServerKeepsCrashing(ctx, s, m))
	}
	args := append([]string{command, "--config", host.Join.Input()}, flags...)
	run := func(ctx context.Context) error { return h.RunKubeadm(ctx, f, host.Join, input, args) }
	err := engine.During(ctx, "kubeadm "+command+" to finish", func() error {
		return step.WithFailFast(ctx, run, checks...)
	})
	if errors.As(err, new(step.FailFastError)) || errors.Is(err, context.DeadlineExceeded) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.Timeouts.Request)
		defer cancel()
		_ = s.Host(m).Halt(ctx, host.Join) // if this fails, the next try follows kubeadm to its end
	}
	return step.WithKubeletLog(ctx, s.Host(m), err)
}

// kubeadmHost is the machine's host for a kubeadm that must reach the cluster without a proxy.
func (j *Facts) kubeadmHost(s *cluster.Survey, m *cluster.Machine) host.Host {
	if setup := j.Setups[m.Name]; setup != nil && setup.Proxied {
		return s.Host(m).Exempting(noProxy(s.Facts, m))
	}
	return s.Host(m)
}

// Joined is the Done of a step that runs kubeadm join or init.
func Joined(_ context.Context, f *host.Facts) (bool, error) {
	return f.Jobs[host.Join] == "" && f.Files[host.KubeletConf] != nil, nil
}

// NoRuntime is the error for a host without one. kubeadm would only warn, and then wait four minutes for the kubelet.
func NoRuntime(m *cluster.Machine) error {
	fix := "Start the container runtime on " + m.Name + ": `systemctl start containerd`."
	return engine.WithFix(errors.New("no container runtime is listening"), fix)
}
