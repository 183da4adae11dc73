package act

import (
	"context"
	"fmt"
	"path"

	corev1 "k8s.io/api/core/v1"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/prepare"
)

// FollowPattern gives a newcomer its pattern's files for the kubelet, and its link to the certificates.
func (a Actor) FollowPattern(m *cluster.Machine, taints []corev1.Taint) engine.Step {
	var task prepare.Task
	like := a.Pattern(m)
	step := engine.Step{ID: "kubelet-files", Title: "Set the kubelet up as on " + like.Name, Timeout: a.Config.Timeouts.Step}
	return a.onHost(m, step,
		func(ctx context.Context, f *host.Facts) (bool, error) {
			if kubelet, own := a.Kubelet(m, f, taints); own {
				have, err := a.Host(m).Read(ctx, kubelet.Paths()...)
				if err != nil {
					return false, err
				}
				task = kubelet.Task(have)
			}
			return len(task.Files)+len(task.Tune) == 0 && (like.PKILink == "" || f.PKILink == like.PKILink), nil
		},
		func(ctx context.Context, h host.Host, _ *host.Facts) error {
			if like.PKILink != "" {
				if err := h.Link(ctx, like.PKILink, host.PKI); err != nil {
					return err
				}
			}
			if err := a.carryOut(ctx, m, task); err != nil {
				return err
			}
			return h.Tune(ctx, "units")
		})
}

// CertifyClient gives a new control plane a certificate for etcd in its own name. One that fits already stays.
func (a Actor) CertifyClient(m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "etcd-client", Title: "Write its certificate for etcd", Timeout: a.Config.Timeouts.Puppet, Interruptible: true,
		Do: func(ctx context.Context) error {
			h, own := a.Host(m), a.ClientPair(m)
			if err := a.copyFile(ctx, a.Client.Holder, m, own.CA); err != nil {
				return err
			}
			if a.fit(ctx, h, own, nil) != nil {
				if err := a.supply(ctx, m, a.Client.Holder, a.Client.Credential, own, nil); err != nil {
					return err
				}
			}
			if err := a.fit(ctx, h, own, nil); err != nil {
				return engine.WithFix(fmt.Errorf("%s: %w", own.Certificate, err), "Give "+m.Name+" a client's certificate from etcd's CA.")
			}
			return a.linkClient(ctx, h, own)
		},
	}
}

// LinkClient readies a control plane that has its own certificate for etcd for a manifest of kubeadm's, which names another's.
func (a Actor) LinkClient(m *cluster.Machine) engine.Step {
	own := etcdconf.Pair{Certificate: m.APIServer().Flag("etcd-certfile"), Key: m.APIServer().Flag("etcd-keyfile")}
	return engine.Step{
		ID: "etcd-client", Title: "Link its certificate for etcd", Timeout: a.Config.Timeouts.Step,
		Do: func(ctx context.Context) error { return a.linkClient(ctx, a.Host(m), own) },
	}
}

// linkClient makes the paths in kubeadm's configuration lead to the host's own pair, unless they lead to something.
func (a Actor) linkClient(ctx context.Context, h host.Host, own etcdconf.Pair) error {
	for _, link := range [][2]string{{own.Key, a.Kubeadm.Etcd.KeyFile}, {own.Certificate, a.Kubeadm.Etcd.CertFile}} {
		if exists, err := h.Exists(ctx, link[1]); err != nil {
			return err
		} else if !exists {
			if err := h.Link(ctx, link[0], link[1]); err != nil {
				return err
			}
			engine.Logf(ctx, "%s is a link to %s", link[1], path.Base(link[0]))
		}
	}
	return nil
}
