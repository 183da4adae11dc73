package upgrade

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/phase/drift"
	"kwiz/steps/internal/phase/rolling"
	"kwiz/steps/internal/phase/validate"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// Verdict is what a hop's programs say of the settings that they will get on one host.
type Verdict struct {
	Refusals  map[string][]validate.Refusal // by program
	Unchecked map[string]error              // the programs that could not be asked
	DryRun    error                         // of kubeadm upgrade
}

// validate has the machine's downloads check the settings, and rehearse the upgrade.
func (u *Facts) validate(ctx context.Context, s *cluster.Survey, m *cluster.Machine, hop *Hop) Verdict {
	var dryRun error
	var rehearsing sync.WaitGroup
	// The dry run needs the node's API server. A run that has left one restarting has been through the dry runs.
	if u.rehearses(m, hop) && len(rolling.Restarting(s.Facts)) == 0 {
		rehearsing.Go(func() { dryRun = u.dryRun(ctx, s, m, hop) })
	}
	v := u.askPrograms(ctx, s, m, hop)
	rehearsing.Wait()
	if v.Refusals[string(host.Kubeadm)] == nil { // which says more of the same
		v.DryRun = dryRun
	}
	for program, refusals := range v.Refusals {
		v.Refusals[program] = slices.DeleteFunc(refusals, func(r validate.Refusal) bool {
			why := fmt.Sprintf("%s %s does not start with this edit: %s", program, hop.Target, r.Cause)
			return u.Drift.Nodes[m.Name].Forfeit(program, r.Setting, why)
		})
	}
	return v
}

// askPrograms asks kubeadm, and then the programs whose settings kubeadm has rendered, with the edits that are kept.
func (u *Facts) askPrograms(ctx context.Context, s *cluster.Survey, m *cluster.Machine, hop *Hop) Verdict {
	v := Verdict{Refusals: map[string][]validate.Refusal{}, Unchecked: map[string]error{}}
	node := u.Drift.Nodes[m.Name]
	parts := []host.Part{host.KubeletFiles}
	if slices.Contains(hop.ControlPlanes, m) {
		parts = append(parts, drift.ManifestParts(s.Facts, m)...)
	}
	kubeletConfig := validate.ConfigMap(kube.KubeletConfig, u.Preflight.KubeletConfig)
	kubeadmConfig := validate.ConfigMap(kube.KubeadmConfig, hop.Config.Text())
	sources := func(more ...string) []validate.Source {
		return validate.ReadFiles(ctx, s.Host(m), append(more, s.Facts.Config.Kubeadm.Patches)...)
	}

	rendered, err := u.render(ctx, s, m, hop.Target, hop.Config, parts...)
	if err == nil {
		rendered, err = node.Apply(rendered)
	}
	if err != nil {
		v.Unchecked[string(host.Kubeadm)] = err
		return v
	}
	if rendered.Refused != "" {
		patches := validate.Source{Name: "kubeadm.patches", Text: []byte(s.Facts.Config.Kubeadm.Patches)}
		refusal := validate.Explain(rendered.Refused, append(sources(), patches, kubeadmConfig, kubeletConfig))
		if refusal.Setting == "" { // the dry run is one of kubeadm init, which minds more than an upgrade does
			v.Unchecked[string(host.Kubeadm)] = errors.New(rendered.Refused)
		} else {
			v.Refusals[string(host.Kubeadm)] = []validate.Refusal{refusal}
		}
		return v
	}

	var mu sync.Mutex
	var asking sync.WaitGroup
	ask := func(name string, p host.Program, sources func() []validate.Source) {
		asking.Go(func() {
			refusals, err := validate.Run(ctx, s, m, name, p, sources)
			mu.Lock()
			defer mu.Unlock()
			if v.Refusals[name] = refusals; err != nil {
				v.Unchecked[name] = err
			}
		})
	}
	if slices.Contains(hop.Kubelets, m) {
		in := u.Preflight.Inspections[m.Name]
		if p, err := kubeletProgram(s.Host(m), m, hop, in, rendered); err != nil {
			v.Unchecked[validate.Kubelet] = err
		} else {
			ask(validate.Kubelet, p, func() []validate.Source {
				own := sources(kubeadm.FlagIn(p.Args, "config-dir"))
				if p.Config == nil {
					own = append(own, validate.ReadFiles(ctx, s.Host(m), kubeadm.FlagIn(p.Args, "config"))...)
				} else {
					edits, _ := node.File(validate.Kubelet).Changes.Apply([]byte("{}")) // they have been applied above
					own = append(own, validate.Source{Name: host.KubeletConfig, Text: edits}, kubeletConfig)
				}
				return append(own, validate.Files(kubeletFiles(hop, in))...)
			})
		}
	}
	for _, component := range kubeadm.Components {
		if pod := kubeadm.ParseStaticPod(component, rendered.Manifest(component)); pod.Exists() {
			ask(component, validate.StaticPod(pod), func() []validate.Source {
				file := node.File(component)
				edits := strings.Join(file.Changes.Only(drift.Kept).Diff(), "\n")
				return append(sources(), kubeadmConfig, validate.Source{Name: file.Path, Text: []byte(edits)})
			})
		}
	}
	asking.Wait()
	return v
}

// kubeletProgram is the hop's kubelet, as the machine's unit would start it once kubeadm has written its files.
func kubeletProgram(h host.Host, m *cluster.Machine, hop *Hop, in *host.Inspection, rendered host.Rendering,
) (p host.Program, _ error) {
	if in == nil || path.Base(in.Kubelet.Program) != validate.Kubelet {
		return p, errors.New("the kubelet's unit does not show how the kubelet is started")
	}
	args, _ := in.Kubelet.NextStart(kubeletFiles(hop, in))
	if len(args) == 0 {
		return p, errors.New("the command line in the kubelet's unit cannot be read")
	}
	p.Args = append([]string{h.BinaryAt(m.Facts, hop.Target, host.Kubelet)}, args[1:]...)
	if kubeadm.FlagIn(p.Args, "config") == host.KubeletConfig {
		p.Args, p.Config = append(p.Args, "--config="+host.TriedConfig), rendered.Files[path.Base(host.KubeletConfig)]
	}
	if in.CgroupV1 && release.Of(hop.Target).NeedsCgroupV2 { // that has a finding of its own
		p.Args = append(p.Args, "--fail-cgroupv1=false")
	}
	return p, nil
}

// kubeletFiles are the files of the kubelet's unit, as they will be once the hop has upgraded the node.
func kubeletFiles(hop *Hop, in *host.Inspection) host.Files {
	files := maps.Clone(in.KubeletFiles)
	if flags := files[host.KubeletFlags]; flags != nil && hop.DropsSandboxFlag {
		files[host.KubeletFlags] = kubeadm.WithoutSandboxFlag(flags)
	}
	return files
}

// refusals finds the settings that the programs of some hop refuse on the sample hosts. It names the first such hop.
func (u *Facts) refusals(fs *finding.List) {
	reported := map[string]bool{}
	for _, hop := range u.Hops {
		alike := map[string][]string{} // a flag is refused as well on each host that has it in the same file
		for _, m := range hop.Kubelets {
			start := u.Preflight.kubeletStart(m)
			alike[start] = append(alike[start], m.Name)
		}
		for _, sample := range hop.Samples {
			hop.Verdicts[sample.Name].report(fs, hop, sample.Name, alike[u.Preflight.kubeletStart(sample)], reported)
		}
	}
}

// report adds the verdict's findings, but for those that reported has.
func (v Verdict) report(fs *finding.List, hop *Hop, name string, alike []string, reported map[string]bool) {
	reportDryRun(fs, name, hop, v.DryRun)
	for _, program := range slices.Sorted(maps.Keys(v.Unchecked)) {
		fs.Merge(finding.Unchecked, name,
			"kwiz cannot validate the settings with %s %s: %v", program, hop.Target, v.Unchecked[program])
	}
	for _, program := range slices.Sorted(maps.Keys(v.Refusals)) {
		for _, refusal := range v.Refusals[program] {
			key := fmt.Sprint(name, program, refusal.Setting)
			if reported[key] {
				continue
			}
			reported[key] = true
			kind, hosts, title := finding.SettingRefused, []string{name}, program+" "+hop.Target.String()
			switch {
			case program == validate.Kubelet && refusal.IsFlag:
				kind, hosts = finding.KubeletFlag, alike
			case program == kubeadm.Etcd && hop.Config.EtcdTag != "":
				title = fmt.Sprintf("etcd %s, which etcd.local.imageTag in the ConfigMap %s pins,",
					hop.Config.EtcdTag, kube.KubeadmConfig)
				kind.Fix = "Remove etcd.local.imageTag, or run `kwiz etcd upgrade VERSION` " +
					"with a version that kubeadm " + hop.Target.String() + " can start."
			case program == kubeadm.Etcd:
				title = "etcd " + kubeadm.Tag(hop.Images.Of(kubeadm.Etcd))
			}
			fs.Merge(kind, strings.Join(hosts, ", "), "%s", refusal.Describe(title))
		}
	}
}

// validateSettings refuses, before the first change, what the samples have not shown: a setting of this host's own.
func validateSettings(e *op.Env, u *Facts, m *cluster.Machine, hop *Hop) engine.Step {
	return engine.Step{
		ID: "validate", Title: "Validate settings: " + hop.Target.String(),
		Timeout: e.Survey.Timeouts.Upgrade, Harmless: true, Interruptible: true,
		// A run plans again once it has the lock, so the samples' verdicts are fresh.
		Done: func(context.Context) (bool, error) { _, asked := hop.Verdicts[m.Name]; return asked, nil },
		Do: func(ctx context.Context) error {
			var fs finding.List
			u.validate(ctx, e.Survey, m, hop).report(&fs, hop, m.Name, []string{m.Name}, map[string]bool{})
			u.Drift.Nodes[m.Name].CheckLosses(&fs, m.Name)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return step.RefuseOn(ctx, fs, e.Allow)
		},
	}
}
