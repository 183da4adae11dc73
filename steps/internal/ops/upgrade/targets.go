package upgrade

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"time"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/drift"
	"kwiz/steps/internal/phase/supply"
	"kwiz/steps/internal/release"
	"kwiz/steps/op"
)

// askTargets gets each hop's binaries and images onto a few sample hosts, and asks them what they would install and
// whether they take the cluster's settings. The run asks again on every other host.
func (u *Facts) askTargets(ctx context.Context, e *op.Env) error {
	s := e.Survey
	ctx, cancel := context.WithTimeout(ctx, time.Duration(len(u.Hops))*s.Timeouts.Download)
	defer cancel()
	var samples []*cluster.Machine
	for _, hop := range u.Hops {
		hop.Samples = u.samples(hop, slices.Contains(e.Allow, finding.LowDisk.ID))
		samples = append(samples, hop.Samples...)
	}
	defer e.IsolateDownloads()(ctx, lists.Distinct(samples)...)

	f := s.Facts
	isOwnPin, err := s.API.IsOwnEtcdPin(ctx, f.Kubeadm.EtcdTag)
	if err != nil {
		return err
	}
	config, etcdVersion, etcdTag := f.Kubeadm, f.Etcd.Oldest(), oldestEtcdTag(f)
	for _, hop := range u.Hops {
		hop.Etcd.From, hop.Etcd.To = etcdVersion, etcdVersion
		if hop.Config, err = config.At(hop.Target); err != nil {
			return err
		}
		if len(hop.Samples) == 0 || !u.Binaries.Prefetch(ctx, s, hop.Samples, hop.Target) {
			continue
		}
		m := hop.Samples[0]
		if config, err = u.askKubeadm(ctx, s, m, hop, isOwnPin); err != nil {
			return err
		}
		if hop.Images != nil && len(hop.ControlPlanes) > 0 {
			if hop.PullError = s.Host(m).PullImages(ctx, m.Facts, hop.Target, hop.Config.Text()); hop.PullError != nil {
				continue
			}
			if f.HasStackedMember(m) {
				etcdTag = planEtcd(ctx, s, m, hop, etcdTag)
				etcdVersion = hop.Etcd.To
			}
		}
		validate := func(ctx context.Context, m *cluster.Machine) (Verdict, error) {
			return u.validate(ctx, s, m, hop), nil
		}
		hop.Verdicts, _ = cluster.ReadEach(ctx, s, hop.Samples, validate)
	}
	return nil
}

// askKubeadm fills in what the hop's kubeadm would install. It returns the configuration that this kubeadm
// will leave in kubeadm-config, for the next hop. Where kubeadm has no answer, the validation says why.
func (u *Facts) askKubeadm(ctx context.Context, s *cluster.Survey, m *cluster.Machine, hop *Hop, isOwnPin bool,
) (kubeadm.ClusterConfig, error) {
	ask := func(c kubeadm.ClusterConfig, parts ...host.Part) host.Rendering {
		answer, _ := u.render(ctx, s, m, hop.Target, c, parts...)
		return answer
	}
	if isOwnPin && hop.Config.EtcdTag != "" && len(hop.ControlPlanes) == len(s.Facts.APIServers()) {
		unpinned, err := hop.Config.WithEtcdTag("")
		if err != nil {
			return hop.Config, err
		}
		own := release.Reported(kubeadm.Tag(ask(unpinned, host.ImageList).Images().Of(kubeadm.Etcd)))
		if own.Compare(release.Reported(hop.Config.EtcdTag)) >= 0 {
			hop.Config, hop.Etcd.Unpin = unpinned, true
		}
	}

	parts := []host.Part{host.ImageList, host.KubeletFiles}
	if hop.Config.IsOutdatedFor(hop.Target) {
		parts = append(parts, host.MigratedConfig)
	}
	answer := ask(hop.Config, parts...)
	flags := answer.Files[path.Base(host.KubeletFlags)]
	hop.Images = answer.Images()
	hop.DropsSandboxFlag = flags != nil && !bytes.Contains(flags, []byte(kubeadm.SandboxFlag))
	if migrated, found := kubeadm.ClusterConfigIn(answer.Files[string(host.MigratedConfig)]); found {
		return migrated, nil
	}
	return hop.Config, nil
}

// render asks the machine's download of kubeadm v what it makes of the cluster's and the kubelets' configuration.
func (u *Facts) render(ctx context.Context, s *cluster.Survey, m *cluster.Machine, v release.Version,
	c kubeadm.ClusterConfig, parts ...host.Part,
) (host.Rendering, error) {
	return drift.Render(ctx, s, m, s.Host(m).BinaryAt(m.Facts, v, host.Kubeadm), u.input(s, v, c), parts...)
}

func (u *Facts) input(s *cluster.Survey, v release.Version, c kubeadm.ClusterConfig) drift.Input {
	return drift.Input{
		Version: v, Cluster: c, Kubelet: u.Preflight.KubeletConfig,
		Patches: s.Facts.Config.Kubeadm.Patches,
	}
}

func refusedByKubeadm(what string, rendered host.Rendering) error {
	return engine.WithFix(fmt.Errorf("%s: kubeadm: %s", what, rendered.Refused),
		"Correct the problem that kubeadm reports, in the kubeadm-config ConfigMap or in the patches.")
}

func oldestEtcdTag(f *cluster.Facts) release.Version {
	tags := lists.Map(f.APIServers(), func(m *cluster.Machine) release.Version { return m.Etcd().Version })
	return slices.MinFunc(tags, release.Version.Compare)
}

// samples chooses the hop's first control plane, and one host for each way in which the kubelets are started
// and each set of edited settings.
func (u *Facts) samples(hop *Hop, allowsLowDisk bool) (samples []*cluster.Machine) {
	hasRoom := func(m *cluster.Machine) bool { return allowsLowDisk || m.FreeBytes >= supply.MinFreeBytes }
	if len(hop.ControlPlanes) > 0 {
		if samples = lists.Filter(hop.ControlPlanes[:1], hasRoom); len(samples) == 0 {
			return nil // a finding blocks the run
		}
	}
	seen := map[string]bool{}
	for _, m := range lists.Filter(hop.Kubelets, hasRoom) {
		if way := u.Preflight.kubeletStart(m) + u.Drift.Nodes[m.Name].EditedSettings(); !seen[way] {
			seen[way], samples = true, append(samples, m)
		}
	}
	return lists.Distinct(samples)
}

// flagName leaves out a flag's value, which is often the node's own, unless that lists feature gates.
var flagName = regexp.MustCompile(`--feature-gates[= ]\S+|--[a-z][\w-]*`)

// kubeletStart is equal for hosts that give their kubelets the same flags in the same files.
func (p Preflight) kubeletStart(m *cluster.Machine) string {
	in := p.Inspections[m.Name]
	if in == nil {
		return ""
	}
	flags := map[string][]string{}
	for file, text := range in.KubeletFiles {
		flags[file] = flagName.FindAllString(string(text), -1)
	}
	return fmt.Sprint(m.Arch, flags)
}
