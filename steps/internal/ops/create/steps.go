package create

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"kwiz/engine"
	"kwiz/engine/localfile"
	"kwiz/steps/config"
	"kwiz/steps/internal/blueprint"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/phase/join"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
)

// keepOldKeys copies a layout from before kubeadm to where no reset reaches.
func keepOldKeys(s *cluster.Survey, m *cluster.Machine, old blueprint.OldKeys) engine.Step {
	return engine.Step{
		ID: "keep-keys", Title: "Keep a copy of the old keys", Timeout: s.Timeouts.Step,
		Do: func(ctx context.Context) error {
			for _, file := range old.Copies {
				if err := s.Host(m).Write(ctx, file.Path, file.Content, file.Mode); err != nil {
					return err
				}
			}
			engine.Logf(ctx, "they are in %s", blueprint.KeptKeysDir)
			return nil
		},
	}
}

// clearHost takes an earlier install off a host of a new cluster. etcd's data is moved aside.
func clearHost(s *cluster.Survey, m *cluster.Machine, n *Bootstrap) engine.Step {
	var node, etcd []string
	return step.OnHost(s, m, engine.Step{ID: "reset", Title: "Reset the host", Timeout: s.Timeouts.Step},
		func(_ context.Context, f *host.Facts) (bool, error) {
			node, etcd = n.Leftovers(m, f)
			return len(node)+len(etcd) == 0, nil
		},
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			if len(node) > 0 {
				if err := step.KubeadmReset(ctx, s, m, f, n.Machines...); err != nil {
					return err
				}
			}
			if len(etcd) == 0 {
				return nil
			}
			// A new CA takes its place.
			if err := step.KeepLastKeys(ctx, s, m, []string{blueprint.EtcdCAKey}, n.Machines); err != nil {
				return err
			}
			if unit := f.EtcdUnit.Unit; unit != "" {
				if err := h.Service(ctx, host.Retire, unit); err != nil {
					return err
				}
			}
			if dir := etcdconf.FromService(f.EtcdUnit, f.Files).DataDir(); dir != "" {
				if err := h.SetAside(ctx, dir); err != nil {
					return err
				}
			}
			return h.SetAside(ctx, blueprint.EtcdData)
		})
}

// initInput is the configuration for kubeadm init, which holds no secret.
func initInput(f *cluster.Facts, n *Bootstrap, settings config.Kubeadm, runtime, kubeletDir string) ([]byte, error) {
	m := n.First
	return kubeadm.Init{Cluster: f.Kubeadm, Kubelet: f.Config.Kubelet, Node: kubeadm.Join{
		Version: n.Version, Name: m.Name, Addresses: m.NodeIPs, Runtime: runtime, KubeletDir: kubeletDir, Settings: settings,
		APIPort: apiPort(f, n), Untainted: m.Is(config.Worker), Taints: kube.LabelsAndTaints{}.With(m.Taints).Taints,
	}}.Render()
}

// kubeadmInit runs kubeadm init, as the founder's join. One of its own that failed is undone first, since kubeadm cannot continue it.
func kubeadmInit(s *cluster.Survey, j *join.Facts, n *Bootstrap) engine.Step {
	m := n.First
	return step.OnHost(s, m, engine.Step{ID: "init", Title: "Start the cluster", Timeout: s.Timeouts.Join},
		join.Joined,
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			switch {
			case f.Jobs[host.Join] == host.Running:
				return engine.During(ctx, "the kubeadm init that is under way", func() error { return h.Follow(ctx, host.Join) })
			case f.Runtime == "":
				return join.NoRuntime(m)
			case f.Jobs[host.Join] == host.Unfinished && len(f.Traces) > 0:
				engine.Logf(ctx, "undoing the init that failed")
				if err := step.KubeadmReset(ctx, s, m, f); err != nil {
					return err
				}
			}
			// With these two marks, a later run knows all that follows for this one's work.
			if err := h.MarkPending(ctx, host.Join); err != nil {
				return err
			}
			if err := h.Write(ctx, blueprint.MarkFile, []byte("kwiz create ran kubeadm init here.\n"), 0o644); err != nil {
				return err
			}
			var (
				writing    errgroup.Group
				kubeletDir string
			)
			writing.Go(func() error { return writeInitFiles(ctx, s, n) })
			writing.Go(func() error { return h.EnableKubelet(ctx, f) })
			writing.Go(func() (err error) { kubeletDir, err = join.WriteKubeletSettings(ctx, s, m); return err })
			if err := writing.Wait(); err != nil {
				return err
			}
			settings, err := join.KubeadmSettings(ctx, s, m)
			if err != nil {
				return err
			}
			input, err := initInput(s.Facts, n, settings, f.Runtime, kubeletDir)
			if err != nil {
				return err
			}
			return join.RunKubeadm(ctx, s, j, m, f, input, "init", "--skip-token-print")
		})
}

// writeInitFiles gives the founder what kubeadm does not make. The other control planes copy it as they join.
func writeInitFiles(ctx context.Context, s *cluster.Survey, n *Bootstrap) error {
	h, files := s.Host(n.First), n.OldKeys.Carried
	if n.AuditPolicy != nil {
		files = append(files, blueprint.File{Path: blueprint.AuditPolicyFile, Content: n.AuditPolicy, Mode: 0o600})
	}
	if n.Encrypt {
		// A key is never replaced: an external etcd, a snapshot or data that was moved aside may need it.
		if old, err := h.Read(ctx, blueprint.EncryptionFile); err != nil {
			return err
		} else if len(old[blueprint.EncryptionFile]) == 0 {
			files = append(files, blueprint.File{Path: blueprint.EncryptionFile, Content: blueprint.NewEncryption(), Mode: 0o600})
		}
	}
	if n.Members != nil {
		ca, client, err := etcdClient(ctx, s, n, "kube-apiserver-etcd-client")
		if err != nil {
			return err
		}
		e := s.Facts.Kubeadm.Etcd
		files = append(files, blueprint.File{Path: e.CAFile, Content: ca, Mode: 0o644},
			blueprint.File{Path: e.CertFile, Content: client.Certificate, Mode: 0o644}, blueprint.File{Path: e.KeyFile, Content: client.Key, Mode: 0o600})
	}
	for _, file := range files {
		if err := h.Write(ctx, file.Path, file.Content, file.Mode); err != nil {
			return err
		}
		engine.Logf(ctx, "wrote %s", file.Path)
	}
	return nil
}

// awaitTurn holds a control plane's join until the one ahead of it votes, since etcd takes one learner at a time.
func awaitTurn(s *cluster.Survey, ahead string, place int) engine.Step {
	return engine.Step{
		ID: "turn", Title: "Wait until " + ahead + " votes", Timeout: time.Duration(place) * s.Timeouts.Join, Harmless: true, Interruptible: true,
		Do: func(ctx context.Context) error {
			return engine.Await(ctx, ahead+" to vote in etcd", func(ctx context.Context) error {
				all, err := s.Etcd.List(ctx, s.Facts.Etcd[0])
				// In a cluster that kwiz has made, every member has its node's name.
				if err == nil && !slices.ContainsFunc(all, func(m etcd.Member) bool { return m.Name == ahead && !m.Learner }) {
					return engine.NotYet("it is still joining")
				}
				return engine.Retryable(err)
			})
		},
	}
}

// applyNetwork applies the manifest of a network plug-in.
func applyNetwork(s *cluster.Survey, objects []kube.Object) engine.Step {
	return engine.Step{
		ID: "network", Title: "Apply the network's manifest", Timeout: s.Timeouts.Ready, Interruptible: true,
		Do: func(ctx context.Context) error {
			return engine.WithFix(s.API.Apply(ctx, objects), "Correct the manifest; kwiz resume reads it again.")
		},
	}
}

// awaitKubelet is AwaitReady for a cluster that may have no network plug-in, without which no node is Ready.
func awaitKubelet(s *cluster.Survey, m *cluster.Machine) engine.Step {
	base := step.AwaitReady(s, m, release.Version{})
	base.Title = "Wait for the kubelet's report"
	base.Do = func(ctx context.Context) error {
		return step.WaitForKubelet(ctx, s, m, m.Name+" to report", func(ctx context.Context) error {
			if node, _, err := s.API.Node(ctx, m.Name); err != nil || !node.LacksNetwork() {
				return step.NodeReadiness(ctx, s, m.Name, release.Version{})
			}
			engine.Logf(ctx, "%s will be Ready once the cluster has a network plug-in", m.Name)
			return nil
		})
	}
	return base
}

// writeKubeconfig saves the admin's on this machine, for its owner alone.
func writeKubeconfig(s *cluster.Survey, m *cluster.Machine, file string, replace bool) engine.Step {
	return engine.Step{
		ID: "kubeconfig", Title: "Write " + file, Timeout: s.Timeouts.Step, Skippable: true,
		Do: func(ctx context.Context) error {
			admin, err := s.Host(m).Read(ctx, host.AdminConf)
			if err != nil {
				return err
			} else if admin[host.AdminConf] == nil {
				return errors.New(m.Name + " has no " + host.AdminConf)
			}
			return localfile.Save(file, replace, func(kubeconfig *os.File) error {
				_, err := kubeconfig.Write(admin[host.AdminConf])
				return err
			})
		},
	}
}
