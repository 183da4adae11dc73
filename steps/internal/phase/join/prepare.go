package join

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	"sigs.k8s.io/yaml"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/internal/step"
)

// kubeletSetting is a value that the machine's kubelet will have, as a flag or else as a field. It is empty if unset.
func (j *Facts) kubeletSetting(m *cluster.Machine, flag, field string) string {
	fields := map[string]any{}
	_ = yaml.Unmarshal(j.kubeletConfigOf(m), &fields) // kubeadm will name what is wrong with it
	maps.Copy(fields, j.Cluster.Config.KubeletOf(m.Host))
	return cmp.Or(kubeadm.FlagIn(j.Inherited[m.Name].Flags, flag), fmt.Sprint(cmp.Or(fields[field], "")))
}

// hostTemplate is how a joining host should be set up.
func (j *Facts) hostTemplate(m *cluster.Machine) prepare.Template {
	template := prepare.Template{
		Cgroupfs: j.kubeletSetting(m, "cgroup-driver", "cgroupDriver") == "cgroupfs",
		Swap:     j.kubeletSetting(m, "fail-swap-on", "failSwapOn") == "false",
		IPv6:     j.Cluster.Kubeadm.Network().HasIPv6(), ImageMirrors: j.Cluster.Config.Mirrors.Images,
		Proxy: runtimeProxy(j.Cluster, m), Lacked: j.lacked[m.Name],
	}
	if peers := j.peers(); len(peers) > 0 {
		template.Peer, template.PeerArch = j.Setups[peers[0].Name], peers[0].Arch
		if j.Cluster.ByKubespray() { // an operator's own patches may differ from host to host
			template.Patches = j.Cluster.Config.Kubeadm.Patches
		}
	} else {
		template.Sandbox = prepare.FirstSandbox(j.Setups[m.Name], j.Cluster.Kubeadm.Version)
	}
	return template
}

// readLacked finds the files that the joining hosts need from a control plane. It follows the reading of the setups.
func (j *Facts) readLacked(ctx context.Context, s *cluster.Survey, joining []*cluster.Machine) {
	pending := lists.Filter(joining, func(m *cluster.Machine) bool {
		return j.Setups[m.Name] != nil && !j.Cluster.Joined(m)
	})
	find := func(ctx context.Context, m *cluster.Machine) (prepare.Lacked, error) {
		return j.findLacked(ctx, s, m, j.State(m))
	}
	lacked, problems := cluster.ReadEach(ctx, s, pending, find)
	j.lacked = lacked
	maps.Copy(j.SetupProblems, problems)
}

func (j *Facts) findLacked(ctx context.Context, s *cluster.Survey, m *cluster.Machine, state prepare.Host,
) (prepare.Lacked, error) {
	wanted := prepare.Wanted(state, j.hostTemplate(m))
	if len(wanted) == 0 {
		return prepare.Lacked{}, nil
	}
	return step.FindLacked(ctx, s, j.peers()[0], m, wanted)
}

// CheckNamedFiles finds the files that containerd's settings will name on a joining host, and that it cannot be given.
func (j *Facts) CheckNamedFiles(fs *finding.List, m *cluster.Machine) {
	if files := prepare.Unavailable(j.State(m), j.hostTemplate(m)); len(files) > 0 {
		fs.Add(finding.MissingFiles, m.Name,
			"containerd's settings name %s, which kwiz cannot copy from a control plane: "+
				"the file is for another host or architecture, or the directory is read-only", finding.Some(files))
	}
}

// Preparation is what a joining host lacks, as it was surveyed.
func (j *Facts) Preparation(m *cluster.Machine) []prepare.Task {
	if j.Setups[m.Name] == nil || j.peersProblem() != nil {
		return nil
	}
	return prepare.Tasks(j.State(m), j.hostTemplate(m))
}

// MissingFromPeers lists the files and static pods that all control planes have, and a new one in this state lacks.
func (j *Facts) MissingFromPeers(m *cluster.Machine, state prepare.Host) prepare.Share {
	var peers []prepare.Node
	for _, peer := range j.Cluster.APIServers() {
		if node, _ := j.Cluster.Node(peer.Name); j.Setups[peer.Name] != nil && peer != m {
			// A copied manifest keeps the endpoint, even where that is the peer's own address.
			id := etcdconf.Identity{Name: peer.Name, Addresses: lists.Without(node.Addresses, j.Cluster.Endpoint())}
			peers = append(peers, prepare.Node{Host: j.State(peer), Identity: id})
		}
	}
	if len(peers) == 0 || state.Setup == nil || !m.Is(config.ControlPlane) {
		return prepare.Share{}
	}
	id := etcdconf.Identity{Name: m.Name, Addresses: m.ClusterIPs()}
	return prepare.ShareOf(prepare.Node{Host: state, Identity: id}, peers)
}

const noPackagesFix = "Give the host a repository that has these packages. On Red Hat and related systems, " +
	"containerd.io comes from Docker's repository."

// FetchOSPackages downloads the packages of a task, and installs nothing.
func FetchOSPackages(s *cluster.Survey, m *cluster.Machine, task prepare.Task) engine.Step {
	return engine.Step{
		ID: "download-packages", Title: strings.Replace(task.Title, "Install", "Download", 1),
		Timeout: s.Timeouts.Download, Harmless: true, Interruptible: true,
		Do: func(ctx context.Context) error {
			download := func() error { return s.Host(m).GetOSPackages(ctx, m.Managers[0], false, task.Packages) }
			err := engine.During(ctx, "the packages to be downloaded", download)
			return engine.WithFix(step.AsRefusal(err), noPackagesFix)
		},
	}
}

// Prepare does one of the tasks that were planned for the machine, as far as it is still needed.
func Prepare(s *cluster.Survey, j *Facts, m *cluster.Machine, planned prepare.Task) engine.Step {
	const fix = "Look for a file that overrides the setting: in /etc/sysctl.d, " +
		"or among the files that containerd imports."
	prep := engine.Step{ID: planned.ID, Title: planned.Title, Timeout: s.Timeouts.Download, Skippable: true}
	ofContainerd := strings.HasPrefix(planned.ID, "containerd")
	if ofContainerd {
		prep.Disrupts = engine.StaticPods
	}
	var task prepare.Task
	prep.Done = func(ctx context.Context) (_ bool, err error) {
		now := j.State(m)
		if now.Setup, err = j.readSetup(ctx, s, m); err == nil && ofContainerd { // its proxy is among the facts
			now.Facts, err = s.Host(m).Probe(ctx)
		}
		if err != nil {
			return false, err
		}
		template := j.hostTemplate(m)
		if template.Lacked, err = j.findLacked(ctx, s, m, now); err != nil {
			return false, err
		}
		for _, task = range prepare.Tasks(now, template) {
			if task.ID == planned.ID {
				return false, nil
			}
		}
		return true, nil
	}
	prep.Do = func(ctx context.Context) error {
		if err := j.runTask(ctx, s, m, task); err != nil {
			return err
		}
		if done, err := prep.Done(ctx); done || err != nil {
			return err
		}
		return engine.WithFix(fmt.Errorf("the change has had no effect on %s", m.Name), fix)
	}
	return prep
}

// PrepareProvisioned does all tasks in one step, for a machine that did not exist when the run was planned.
func PrepareProvisioned(s *cluster.Survey, j *Facts, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "prepare", Title: "Prepare the host", Timeout: s.Timeouts.Download,
		Do: func(ctx context.Context) error {
			for _, task := range j.Preparation(m) {
				engine.Logf(ctx, "%s", task.Title)
				if task.Packages != nil {
					if err := FetchOSPackages(s, m, task).Do(ctx); err != nil {
						return err
					}
				}
				if err := step.Run(ctx, Prepare(s, j, m, task)); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

func (j *Facts) runTask(ctx context.Context, s *cluster.Survey, m *cluster.Machine, task prepare.Task) error {
	h := s.Host(m)
	if err := writeFiles(ctx, h, task.Files); err != nil {
		return err
	}
	if task.Packages != nil {
		install := func() error { return h.GetOSPackages(ctx, m.Managers[0], true, task.Packages) }
		if err := engine.During(ctx, "the packages to be installed", install); err != nil {
			return engine.WithFix(err, noPackagesFix)
		}
	}
	for _, c := range task.Copies {
		if err := j.copyFile(ctx, s, h, c); err != nil {
			return err
		}
		engine.Logf(ctx, "copied %s", c.To)
	}
	if task.Tune == nil {
		return nil
	}
	return h.Tune(ctx, task.Tune...)
}

func (j *Facts) copyFile(ctx context.Context, s *cluster.Survey, h host.Host, c prepare.Copy) error {
	source := h
	if !c.Local {
		source = s.Host(j.peers()[0])
	}
	if c.From == c.To {
		return h.CopyFrom(ctx, source, c.From)
	}
	content, err := source.Fetch(ctx, c.From)
	if err != nil {
		return err
	}
	return h.Write(ctx, c.To, content, 0o755) // only CNI plugins change their directory
}

// copyKubernetesDirs creates /etc/kubernetes and its manifests with the owners that they have on the template node.
func copyKubernetesDirs(ctx context.Context, s *cluster.Survey, like, m *cluster.Machine) error {
	access, err := s.Host(like).Access(ctx, host.Manifests)
	if err != nil {
		return err
	}
	return s.Host(m).PlaceDir(ctx, host.Manifests, access)
}

// copyNamedFiles gives m the files that some of its template node's settings name.
func copyNamedFiles(ctx context.Context, s *cluster.Survey, like, m *cluster.Machine, settings []prepare.File) error {
	texts := lists.Map(settings, func(f prepare.File) []byte { return f.Content })
	own := lists.Map(settings, func(f prepare.File) string { return f.Path })
	return step.CopyLacked(ctx, s, like, m, lists.Without(prepare.PathsIn(texts...), own...))
}

// writeFiles keeps the original of a file that it replaces, as FILE.before-kwiz.
func writeFiles(ctx context.Context, h host.Host, files []prepare.File) error {
	for _, file := range files {
		kept := file.Path + ".before-kwiz"
		old, err := h.Read(ctx, file.Path, kept)
		if err != nil {
			return err
		}
		if _, isKept := old[kept]; len(old[file.Path]) > 0 && !isKept && !bytes.Equal(old[file.Path], file.Content) {
			if err := h.Write(ctx, kept, old[file.Path], 0o600); err != nil {
				return err
			}
		}
		if err := h.Write(ctx, file.Path, file.Content, file.Mode); err != nil {
			return err
		}
		engine.Logf(ctx, "wrote %s", file.Path)
	}
	return nil
}

// AddStaticPods gives a node that has joined the static pods that all its peers have.
func AddStaticPods(s *cluster.Survey, j *Facts, m *cluster.Machine) engine.Step {
	var pods []prepare.File
	base := engine.Step{
		ID: "static-pods", Title: "Copy extra static pods", Timeout: s.Timeouts.Step, Skippable: true,
	}
	return step.OnHost(s, m, base,
		func(ctx context.Context, f *host.Facts) (bool, error) {
			if !m.Is(config.ControlPlane) {
				pods = lists.Filter(j.Inherited[m.Name].Pods,
					func(pod prepare.File) bool { return f.Files[pod.Path] == nil })
				return len(pods) == 0, nil
			}
			setup, err := j.readSetup(ctx, s, m)
			pods = j.MissingFromPeers(m, prepare.Host{Setup: setup, Facts: f}).Pods
			return len(pods) == 0, err
		},
		func(ctx context.Context, h host.Host, _ *host.Facts) error { return writeFiles(ctx, h, pods) })
}

// LacksPeerStaticPods reports whether a new node needs AddStaticPods. Of a host yet to be provisioned it may.
func (j *Facts) LacksPeerStaticPods(m *cluster.Machine) bool {
	return m.Address == "" || j.MissingFromPeers(m, j.State(m)).Pods != nil || len(j.Inherited[m.Name].Pods) > 0
}
