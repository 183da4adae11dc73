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

// keepOldKeys copies keys from before kubeadm to a directory that kubeadm reset leaves alone.
func keepOldKeys(s *cluster.Survey, m *cluster.Machine, old blueprint.OldKeys) engine.Step {
	return engine.Step{
		ID: "keep-keys", Title: "Back up the old keys", Timeout: s.Timeouts.Step,
		Do: func(ctx context.Context) error {
			for _, file := range old.Copies {
				if err := s.Host(m).Write(ctx, file.Path, file.Content, file.Mode); err != nil {
					return err
				}
			}
			engine.Logf(ctx, "the old keys are in %s", blueprint.KeptKeysDir)
			return nil
		},
	}
}

// clearHost takes an earlier install off a host of a new cluster. etcd's data is moved aside.
func clearHost(s *cluster.Survey, m *cluster.Machine, n *Bootstrap) engine.Step {
	var ofNode, ofEtcd []string
	return step.OnHost(s, m, engine.Step{ID: "reset", Title: "Reset the host", Timeout: s.Timeouts.Step},
		func(_ context.Context, f *host.Facts) (bool, error) {
			ofNode, ofEtcd = n.leftovers(m, f)
			return len(ofNode)+len(ofEtcd) == 0, nil
		},
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			if len(ofNode) > 0 {
				if err := step.KubeadmReset(ctx, s, m, f, n.Machines...); err != nil {
					return err
				}
			}
			if len(ofEtcd) == 0 {
				return nil
			}
			// A new CA will overwrite the old one's key.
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
	node := kubeadm.Join{
		Version: n.Version, Name: m.Name, Addresses: m.NodeIPs, Runtime: runtime, KubeletDir: kubeletDir,
		Settings: settings, APIPort: n.apiPort(), Untainted: m.Is(config.Worker), Taints: taintsOf(m).Taints,
	}
	return kubeadm.Init{Cluster: f.Kubeadm, Kubelet: f.Config.Kubelet, Node: node}.Render()
}

// kubeadmInit runs kubeadm init, as the host's Join job. kubeadm cannot continue a failed init, so that is reset first.
func kubeadmInit(s *cluster.Survey, j *join.Facts, n *Bootstrap) engine.Step {
	m := n.First
	return step.OnHost(s, m, engine.Step{ID: "init", Title: "Run kubeadm init", Timeout: s.Timeouts.Join},
		join.Joined,
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			switch {
			case f.Jobs[host.Join] == host.Running:
				follow := func() error { return h.Follow(ctx, host.Join) }
				return engine.During(ctx, "the running kubeadm init to finish", follow)
			case f.Runtime == "":
				return join.NoRuntime(m)
			case f.Jobs[host.Join] == host.Unfinished && len(f.Traces) > 0:
				engine.Logf(ctx, "undoing the failed kubeadm init")
				if err := step.KubeadmReset(ctx, s, m, f); err != nil {
					return err
				}
			}
			// These two marks tell a later run that all that follows is kwiz's own work.
			if err := h.MarkPending(ctx, host.Join); err != nil {
				return err
			}
			mark := []byte("kwiz create ran kubeadm init here.\n")
			if err := h.Write(ctx, blueprint.MarkFile, mark, 0o644); err != nil {
				return err
			}
			var writing errgroup.Group
			var kubeletDir string
			writing.Go(func() error { return writeInitFiles(ctx, s, n) })
			writing.Go(func() error { return h.EnableKubelet(ctx, f) })
			writing.Go(func() (err error) { kubeletDir, err = join.WriteKubeletSettings(ctx, s, m, ""); return err })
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

// writeInitFiles gives the first control plane the files that kubeadm does not make. The others copy them on joining.
func writeInitFiles(ctx context.Context, s *cluster.Survey, n *Bootstrap) error {
	h, files := s.Host(n.First), n.OldKeys.Carried
	add := func(path string, content []byte, mode int) {
		files = append(files, blueprint.File{Path: path, Content: content, Mode: mode})
	}
	if n.AuditPolicy != nil {
		add(blueprint.AuditPolicyFile, n.AuditPolicy, 0o600)
	}
	if n.Encrypt {
		// A key is never replaced: an external etcd, a snapshot or data that was moved aside may need it.
		if old, err := h.Read(ctx, blueprint.EncryptionFile); err != nil {
			return err
		} else if len(old[blueprint.EncryptionFile]) == 0 {
			add(blueprint.EncryptionFile, blueprint.NewEncryption(), 0o600)
		}
	}
	if n.Members != nil {
		ca, client, err := issue(ctx, s, n, "kube-apiserver-etcd-client")
		if err != nil {
			return err
		}
		add(s.Facts.Kubeadm.Etcd.CAFile, ca.Certificate, 0o644)
		add(s.Facts.Kubeadm.Etcd.CertFile, client.Certificate, 0o644)
		add(s.Facts.Kubeadm.Etcd.KeyFile, client.Key, 0o600)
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
		ID: "turn", Title: "Wait for " + ahead + " to join etcd", Timeout: time.Duration(place) * s.Timeouts.Join,
		Harmless: true, Interruptible: true,
		Do: func(ctx context.Context) error {
			return engine.Await(ctx, ahead+" to be a voting etcd member", func(ctx context.Context) error {
				all, err := s.Etcd.List(ctx, s.Facts.Etcd[0])
				// In a cluster that kwiz has made, every member has its node's name.
				votes := func(m etcd.Member) bool { return m.Name == ahead && !m.Learner }
				if err == nil && !slices.ContainsFunc(all, votes) {
					return engine.NotYet("%s is still joining", ahead)
				}
				return engine.Retryable(err)
			})
		},
	}
}

// applyNetwork applies the manifest of a CNI plugin.
func applyNetwork(s *cluster.Survey, objects []kube.Object) engine.Step {
	return engine.Step{
		ID: "network", Title: "Apply the CNI manifest", Timeout: s.Timeouts.Ready, Interruptible: true,
		Do: func(ctx context.Context) error {
			return engine.WithFix(s.API.Apply(ctx, objects),
				"Correct the manifest, then run `kwiz resume`, which reads the file again.")
		},
	}
}

// awaitKubelet is AwaitReady for a cluster that may have no CNI plugin, without which no node is Ready.
func awaitKubelet(s *cluster.Survey, m *cluster.Machine) engine.Step {
	base := step.AwaitReady(s, m, release.Version{})
	base.Title = "Wait for kubelet heartbeat"
	base.Do = func(ctx context.Context) error {
		return step.WaitForKubelet(ctx, s, m, m.Name+" to report", func(ctx context.Context) error {
			if node, _, err := s.API.Node(ctx, m.Name); err != nil || !node.LacksNetwork() {
				return step.NodeReadiness(ctx, s, m.Name, release.Version{})
			}
			engine.Logf(ctx, "%s will be Ready once the cluster has a CNI plugin", m.Name)
			return nil
		})
	}
	return base
}

// writeKubeconfig saves admin.conf on this machine, readable only by its owner.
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
