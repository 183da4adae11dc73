package join

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/internal/step"
)

// Rehearse refuses a join that would fail. With the join's own configuration and a token, it reaches the endpoint
// from the host, and has the host's kubeadm run its preflight checks and write the node's files in a dry run.
func Rehearse(s *cluster.Survey, j *Facts, m *cluster.Machine, taints []corev1.Taint) engine.Step {
	base := engine.Step{
		ID: "rehearse", Title: "Dry-run the join", Timeout: s.Timeouts.Download, OffCluster: true,
		Permissions: tokenPermissions,
	}
	return step.OnHost(s, m, base,
		// kubeadm would object to what an unfinished join has left. KubeadmJoin undoes that, and is then as
		// quick to fail.
		func(_ context.Context, f *host.Facts) (bool, error) {
			return f.Jobs[host.Join] != "" || f.Files[host.KubeletConf] != nil, nil
		},
		func(ctx context.Context, _ host.Host, f *host.Facts) error {
			if f.Runtime == "" {
				return engine.Refuse("%w", NoRuntime(m))
			}
			if err := checkOwnFlags(ctx, s, j, m, f); err != nil {
				return err
			}
			return withToken(ctx, s, j, m, f, taints, func(spec kubeadm.Join) error {
				return step.AsRefusal(preflight(ctx, s, j, m, f, spec))
			})
		})
}

func preflight(ctx context.Context, s *cluster.Survey, j *Facts, m *cluster.Machine, f *host.Facts, spec kubeadm.Join,
) error {
	var keys host.Files
	if m.Is(config.ControlPlane) {
		err := findKMSPlugin(ctx, s, j, m)
		if err != nil {
			return err
		}
		if keys, err = readKeys(ctx, s, s.Facts.Kubeadm.SharedKeys()); err != nil {
			return err
		}
	}
	input, err := spec.Render()
	if err != nil {
		return err
	}
	return engine.During(ctx, "kubeadm's preflight checks", func() error {
		return j.kubeadmHost(s, m).JoinPreflight(ctx, f, input, keys)
	})
}

// findKMSPlugin refuses a host that lacks a plugin which its peers run as a service, and which kwiz cannot copy.
func findKMSPlugin(ctx context.Context, s *cluster.Survey, j *Facts, m *cluster.Machine) error {
	for _, socket := range prepare.KMSSockets(j.State(s.Facts.Peer(m))) {
		if exists, err := s.Host(m).Exists(ctx, socket); err != nil {
			return err
		} else if !exists {
			missing := engine.Refuse("the API server needs a KMS plugin at %s, and %s has none", socket, m.Name)
			return engine.WithFix(missing, "Install and start the KMS plugin as on the other control planes.")
		}
	}
	return nil
}

// checkOwnFlags refuses a host whose own files would have the kubelet register under another name.
// They come after kubeadm's flags, and so outrank them.
func checkOwnFlags(ctx context.Context, s *cluster.Survey, j *Facts, m *cluster.Machine, f *host.Facts) error {
	if _, replaced := j.Kubelet(m, f, nil); replaced {
		return nil
	}
	in, err := s.Host(m).Inspect(ctx, f)
	if err != nil {
		return err
	}
	delete(in.KubeletFiles, host.KubeletFlags) // kubeadm writes it anew
	if name := kubeadm.FlagIn(in.KubeletArgs(), "hostname-override"); name != "" && !strings.EqualFold(name, m.Name) {
		return engine.WithFix(engine.Refuse("the kubelet on %s has --hostname-override=%s", m.Name, name),
			"Remove `--hostname-override` from the file that `systemctl cat kubelet` shows, "+
				"or add the node under that name.")
	}
	return nil
}
