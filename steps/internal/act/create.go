package act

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
)

// KeepOldKeys copies a layout from before kubeadm to where no reset reaches.
func (a Actor) KeepOldKeys(m *cluster.Machine, old blueprint.OldKeys) engine.Step {
	return engine.Step{
		ID: "keep-keys", Title: "Keep a copy of the old keys", Timeout: a.Config.Timeouts.Step,
		Do: func(ctx context.Context) error {
			for _, file := range old.Copies {
				if err := a.Host(m).Write(ctx, file.Path, file.Content, file.Mode); err != nil {
					return err
				}
			}
			engine.Logf(ctx, "they are in %s", blueprint.KeptKeysDir)
			return nil
		},
	}
}

// Clear takes an earlier install off a host of a new cluster. etcd's data is moved aside.
func (a Actor) Clear(m *cluster.Machine, n *cluster.Founding) engine.Step {
	var node, etcd []string
	return a.onHost(m, engine.Step{ID: "reset", Title: "Reset the host", Timeout: a.Config.Timeouts.Step},
		func(_ context.Context, f *host.Facts) (bool, error) {
			node, etcd = n.Leftovers(m, f)
			return len(node)+len(etcd) == 0, nil
		},
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			if len(node) > 0 {
				if err := a.reset(ctx, m, f, n.Machines...); err != nil {
					return err
				}
			}
			if len(etcd) == 0 {
				return nil
			}
			// A new CA takes its place.
			if err := a.keepLastKeys(ctx, m, []string{blueprint.EtcdCAKey}, n.Machines); err != nil {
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

// InitInput is the configuration for kubeadm init, which holds no secret.
func (a Actor) InitInput(n *cluster.Founding, settings config.Kubeadm, runtime, kubeletDir string) ([]byte, error) {
	m := n.Founder
	return kubeadm.Init{Cluster: a.Kubeadm, Kubelet: a.Config.Kubelet, Node: kubeadm.Join{
		Version: n.Version, Name: m.Name, Addresses: m.NodeIPs, Runtime: runtime, KubeletDir: kubeletDir, Settings: settings,
		APIPort: a.Port(n), Untainted: m.Is(config.Worker), Taints: kube.LabelsAndTaints{}.With(m.Taints).Taints,
	}}.Render()
}

// Init runs kubeadm init, as the founder's join. One of its own that failed is undone first, since kubeadm cannot continue it.
func (a Actor) Init(n *cluster.Founding) engine.Step {
	m := n.Founder
	return a.onHost(m, engine.Step{ID: "init", Title: "Start the cluster", Timeout: a.Config.Timeouts.Join},
		enrolled,
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			switch {
			case f.Jobs[host.Join] == host.Running:
				return engine.During(ctx, "the kubeadm init that is under way", func() error { return h.Follow(ctx, host.Join) })
			case f.Runtime == "":
				return noRuntime(m)
			case f.Jobs[host.Join] == host.Unfinished && len(f.Traces) > 0:
				engine.Logf(ctx, "undoing the init that failed")
				if err := a.reset(ctx, m, f); err != nil {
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
			writing.Go(func() error { return a.writeFoundingFiles(ctx, n) })
			writing.Go(func() error { return h.EnableKubelet(ctx, f) })
			writing.Go(func() (err error) { kubeletDir, err = a.writeKubeletSettings(ctx, m); return err })
			if err := writing.Wait(); err != nil {
				return err
			}
			settings, err := a.kubeadmSettings(ctx, m)
			if err != nil {
				return err
			}
			input, err := a.InitInput(n, settings, f.Runtime, kubeletDir)
			if err != nil {
				return err
			}
			return a.enrol(ctx, m, f, input, "init", "--skip-token-print")
		})
}

// writeFoundingFiles gives the founder what kubeadm does not make. The other control planes copy it as they join.
func (a Actor) writeFoundingFiles(ctx context.Context, n *cluster.Founding) error {
	h, files := a.Host(n.Founder), n.OldKeys.Carried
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
		ca, client, err := a.etcdClient(ctx, n, "kube-apiserver-etcd-client")
		if err != nil {
			return err
		}
		e := a.Kubeadm.Etcd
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

// AwaitTurn holds a control plane's join until the one ahead of it votes, since etcd takes one learner at a time.
func (a Actor) AwaitTurn(ahead string, place int) engine.Step {
	return engine.Step{
		ID: "turn", Title: "Wait until " + ahead + " votes", Timeout: time.Duration(place) * a.Config.Timeouts.Join, Harmless: true, Interruptible: true,
		Do: func(ctx context.Context) error {
			return engine.Await(ctx, ahead+" to vote in etcd", func(ctx context.Context) error {
				all, err := a.EtcdClient.List(ctx, a.Etcd[0])
				// In a cluster that kwiz has made, every member has its node's name.
				if err == nil && !slices.ContainsFunc(all, func(m etcd.Member) bool { return m.Name == ahead && !m.Learner }) {
					return engine.NotYet("it is still joining")
				}
				return engine.Retryable(err)
			})
		},
	}
}

// ApplyNetwork applies the manifest of a network plug-in.
func (a Actor) ApplyNetwork(objects []kube.Object) engine.Step {
	return engine.Step{
		ID: "network", Title: "Apply the network's manifest", Timeout: a.Config.Timeouts.Ready, Interruptible: true,
		Do: func(ctx context.Context) error {
			return engine.WithFix(a.API.Apply(ctx, objects), "Correct the manifest; kwiz resume reads it again.")
		},
	}
}

// AwaitKubelet is AwaitReady for a cluster that may have no network plug-in, without which no node is Ready.
func (a Actor) AwaitKubelet(m *cluster.Machine) engine.Step {
	step := a.AwaitReady(m, noVersion)
	step.Title = "Wait for the kubelet's report"
	step.Do = func(ctx context.Context) error {
		return a.awaitKubelet(ctx, m, m.Name+" to report", func(ctx context.Context) error {
			if node, _, err := a.API.Node(ctx, m.Name); err != nil || !node.LacksNetwork() {
				return a.nodeReady(ctx, m.Name, noVersion)
			}
			engine.Logf(ctx, "%s will be Ready once the cluster has a network plug-in", m.Name)
			return nil
		})
	}
	return step
}

// WriteKubeconfig saves the admin's on this machine, for its owner alone.
func (a Actor) WriteKubeconfig(m *cluster.Machine, file string, replace bool) engine.Step {
	return engine.Step{
		ID: "kubeconfig", Title: "Write " + file, Timeout: a.Config.Timeouts.Step, Skippable: true,
		Do: func(ctx context.Context) error {
			admin, err := a.Host(m).Read(ctx, host.AdminConf)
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
