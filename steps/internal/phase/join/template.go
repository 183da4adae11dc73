package join

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/localproxy"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/internal/step"
)

// templateTries limits how many workers are tried, since each unreachable one costs a timeout.
const templateTries = 3

// readTemplates finds a worker for new workers to copy, unless the nodes are as kubeadm makes them.
func (j *Facts) readTemplates(ctx context.Context, s *cluster.Survey, joining []*cluster.Machine) {
	f := s.Facts
	workers := lists.Filter(f.Nodes, func(n kube.Node) bool {
		_, listed := f.Config.Host(n.Name)
		return !n.ControlPlane && n.Ready() && listed && !slices.Contains(joining, f.Machines[n.Name])
	})
	proxied := lists.Filter(workers, func(n kube.Node) bool { return slices.Contains(j.ProxiedNodes, n.Name) })
	switch {
	case len(lists.Reject(joining, cluster.HasControlPlaneRole)) == 0:
		workers = nil
	case len(proxied) > 0, f.APIServers()[0].KubeletFiles == nil:
		workers = proxied
	}
	for _, node := range workers[:min(len(workers), templateTries)] {
		j.readLocalProxies(ctx, s, node.Name)
		if f.Joined(f.Machines[node.Name]) {
			j.WorkerTemplate = f.Machines[node.Name]
			break
		}
	}

	// The joining hosts' own proxies and files are only for the plan: the steps read them again.
	own, _ := cluster.ReadEach(ctx, s, joining, proxyReader(s))
	maps.Copy(j.LocalProxies, own)
	readFiles := func(ctx context.Context, m *cluster.Machine) (host.Files, error) {
		if kubelet, own := j.Kubelet(m, m.Facts, nil); own {
			return s.Host(m).Read(ctx, kubelet.Paths()...)
		}
		return nil, nil
	}
	j.KubeletFiles, _ = cluster.ReadEach(ctx, s, joining, readFiles)
	// A kubelet with a configuration file of its own does not follow the ConfigMap kubelet-config.
	if _, text := prepare.KubeletConfig(j.Template(joining[0]).Facts); text != nil {
		j.KubeletConfig = text
	}
}

// Template is the node that m copies.
func (j *Facts) Template(m *cluster.Machine) *cluster.Machine {
	if !m.Is(config.ControlPlane) && j.WorkerTemplate != nil {
		return j.WorkerTemplate
	}
	return j.Cluster.Peer(m)
}

// TemplateProxy is the local proxy of m's template node, if that has one.
func (j *Facts) TemplateProxy(m *cluster.Machine) *localproxy.Proxy {
	return j.LocalProxies[j.Template(m).Name]
}

// Kubelet is how to set up the kubelet of m, given its facts. own is false if kubeadm's or a package's files will do.
func (j *Facts) Kubelet(m *cluster.Machine, facts *host.Facts, taints []corev1.Taint) (_ prepare.Kubelet, own bool) {
	like := j.Template(m)
	if like.KubeletFiles == nil || facts.Binary(host.Kubelet).Manager != "" {
		return prepare.Kubelet{}, false
	}
	if source := j.Binaries.Of(m); source.Peers.Manager != "" && source.PackageProblem == nil { // it will get a package
		return prepare.Kubelet{}, false
	}
	flags := map[string]string{
		"hostname-override": m.Name, "node-ip": strings.Join(m.ClusterIPs(), ","),
		"register-with-taints": j.registration(m, taints), "node-labels": "", "provider-id": "", "config-dir": "",
	}
	if len(j.Cluster.Config.KubeletOf(m.Host)) > 0 {
		flags["config-dir"] = host.KubeletDropIns
	}
	return prepare.Kubelet{
		Like: like.Facts, LikeName: like.Name, Program: j.Binaries.Placing(m, facts).Path(host.Kubelet),
		Addresses: readdressing(j.Cluster, like, m), Flags: flags,
	}, true
}

// readdressing turns one node's addresses into another's.
func readdressing(f *cluster.Facts, from, to *cluster.Machine) etcdconf.Renaming {
	return etcdconf.Between(etcdconf.Identity{Addresses: f.Aliases(from)}, etcdconf.Identity{Addresses: f.Aliases(to)})
}

// CopyKubeletSetup gives a joining host its template node's files for the kubelet, and its link to the certificates.
func CopyKubeletSetup(s *cluster.Survey, j *Facts, m *cluster.Machine, taints []corev1.Taint) engine.Step {
	var task prepare.Task
	like := j.Template(m)
	base := engine.Step{ID: "kubelet-files", Title: "Copy kubelet setup from " + like.Name, Timeout: s.Timeouts.Step}
	return step.OnHost(s, m, base,
		func(ctx context.Context, f *host.Facts) (bool, error) {
			if kubelet, own := j.Kubelet(m, f, taints); own {
				have, err := s.Host(m).Read(ctx, kubelet.Paths()...)
				if err != nil {
					return false, err
				}
				task = kubelet.Task(have)
			}
			return len(task.Files)+len(task.Tune) == 0 && (like.PKILink == "" || f.PKILink == like.PKILink), nil
		},
		func(ctx context.Context, h host.Host, _ *host.Facts) error {
			if like.PKILink != "" {
				if err := copyKubernetesDirs(ctx, s, like, m); err != nil {
					return err
				}
				if err := h.Link(ctx, like.PKILink, host.PKI); err != nil {
					return err
				}
			}
			if err := copyNamedFiles(ctx, s, like, m, task.Files); err != nil {
				return err
			}
			if err := j.runTask(ctx, s, m, task); err != nil {
				return err
			}
			return h.Tune(ctx, "units")
		})
}

// kubeletFlags are those that kubeadm is to give the machine's kubelet, besides its own.
func (j *Facts) kubeletFlags(m *cluster.Machine, taints []corev1.Taint) []string {
	flags := slices.Clone(j.Inherited[m.Name].Flags)
	if registration := j.registration(m, taints); registration != "" { // kubeadm taints a control plane only at the end
		flags = append(flags, "--register-with-taints="+registration)
	}
	return flags
}
