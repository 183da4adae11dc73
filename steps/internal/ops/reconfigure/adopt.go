package reconfigure

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/drift"
	"kwiz/steps/internal/phase/rollout"
	"kwiz/steps/internal/phase/validate"
	"kwiz/steps/op"
)

// defaultPatches is kwiz's own, since a usual name may hold patches that the operator passes to kubeadm by hand.
const defaultPatches = "/etc/kubernetes/kwiz-patches"

// planAdoption is kwiz config adopt. No file that a program reads changes, so nothing restarts.
func planAdoption(e *op.Env, _ struct{}, a *Adoption) op.Plan {
	s := e.Survey
	var stages []op.Stage
	edits := a.configMapEdits()
	if a.setsPatches { // kubeadm fails on any host that lacks the directory
		makeDir := func(m *cluster.Machine) engine.Step { return makePatchesDir(s, m, a.dir) }
		stages = append(stages,
			op.Each("patches", "Create the patches directory", op.Together, a.machines(), makeDir),
			op.Once("config", "Update the configuration", op.LocalLane, setPatches(s, a.dir)))
		edits = append(edits, event.Edit{File: e.Config.Path, Diff: []string{"+kubeadm.patches: " + a.dir}})
	}
	r := rollout.Rollout{Changes: a.patches, ConfigMaps: a.configMaps()}
	edited := lists.Filter(a.nodes, func(n *Node) bool { return len(a.adopted[n.Name]) > 0 })
	verify := op.Stage{ID: "verify", Title: "Verify", Window: op.Together}
	for _, n := range edited {
		verify.Lanes = append(verify.Lanes, engine.On(n.Name, a.verify(s, n)))
		for _, name := range slices.Sorted(maps.Keys(a.patches[n.Name].Files)) {
			edits = op.WithEdit(edits, name, n.Name, []string{"+a patch with the host's edits"})
		}
	}
	r.Checks = []op.Stage{verify}

	plan := op.Plan{Stages: append(stages, r.Stages(e)...)}
	plan.Results = slices.Concat(row("ConfigMaps", lists.Distinct(a.inConfigMaps)),
		row("Patches", lists.Distinct(a.inPatches)))
	plan.Preview = event.Preview{Summary: plan.Results, Edits: edits}
	if len(a.inPatches) > 0 {
		plan.Next = []string{"If you run `kubeadm upgrade` yourself, add `--patches " + a.dir + "`."}
	}
	return plan
}

func (c *Comparison) machines() []*cluster.Machine {
	return lists.Map(c.nodes, func(n *Node) *cluster.Machine { return n.Machine })
}

func makePatchesDir(s *cluster.Survey, m *cluster.Machine, dir string) engine.Step {
	return engine.Step{
		ID: "directory", Title: "Create " + dir, Timeout: s.Timeouts.Step,
		// A file makes new nodes get the directory too. kubeadm reads only those that are named after a component.
		Do: func(ctx context.Context) error {
			const text = "kwiz config adopt saves manual edits here. Pass this directory to kubeadm with --patches.\n"
			return s.Host(m).Write(ctx, path.Join(dir, "README"), []byte(text), 0o644)
		},
	}
}

func setPatches(s *cluster.Survey, dir string) engine.Step {
	file := s.Facts.Config.Path
	return engine.Step{
		ID: "patches", Title: "Set kubeadm.patches in " + path.Base(file), Timeout: s.Timeouts.Step,
		Do: func(context.Context) error { return config.SetPatches(file, dir) },
	}
}

// verify has the host's kubeadm write its files from the new configuration and the patches, in a dry run.
// They must have every adopted edit, and a component must start with a flag that a patch repeats.
func (a *Adoption) verify(s *cluster.Survey, n *Node) engine.Step {
	return engine.Step{
		ID: "verify", Title: "Check that kubeadm keeps the edits", Timeout: s.Timeouts.Step, Harmless: true,
		Do: func(ctx context.Context) error {
			in := drift.Input{Version: s.Facts.Kubeadm.Version, Cluster: a.next, Kubelet: a.kubelet.To}
			if in.Patches = s.Facts.Config.Kubeadm.Patches; a.setsPatches {
				in.Patches = a.dir
			}
			parts := []host.Part{host.KubeletFiles}
			if n.RunsAPIServer() {
				parts = append(parts, drift.ManifestParts(s.Facts, n.Machine)...)
			}
			rendered, err := drift.Render(ctx, s, n.Machine, n.Path(host.Kubeadm), in, parts...)
			if err != nil {
				return err
			} else if rendered.Refused != "" {
				return fmt.Errorf("kubeadm refuses the adopted edits: %s", rendered.Refused)
			}
			for program, edits := range a.adopted[n.Name] {
				if err := n.verifyFile(ctx, s, n.drift.File(program), rendered, edits); err != nil {
					return engine.WithFix(err, "Save this edit yourself, in the ConfigMap or as a patch.")
				}
			}
			return nil
		},
	}
}

func (n *Node) verifyFile(ctx context.Context, s *cluster.Survey, file *drift.File, rendered host.Rendering,
	edits drift.Changes,
) error {
	versions := file.Versions
	versions.Stock = rendered.Files[path.Base(file.Path)]
	left, err := drift.Compare(file.Path, versions, drift.History{})
	if err != nil {
		return err
	}
	if left = lists.Filter(left, func(c drift.Change) bool { return edits.Has(c.Path) }); len(left) > 0 {
		return fmt.Errorf("kubeadm would not write %s of %s as it is now", finding.Some(namesOf(left)), file.Program)
	}
	if !slices.ContainsFunc(edits, func(c drift.Change) bool { return c.Path.IsFlag() && c.Stock != nil }) {
		return nil
	}
	program := validate.StaticPod(kubeadm.ParseStaticPod(file.Program, versions.Stock))
	program.Image = n.StaticPod(file.Program).Image
	refusals, err := validate.Run(ctx, s, n.Machine, file.Program, program, func() []validate.Source { return nil })
	if err != nil {
		engine.Logf(ctx, "cannot validate the settings with %s: %v", file.Program, err)
	} else if len(refusals) > 0 {
		return fmt.Errorf("with the adopted edits, %s", strings.TrimSpace(refusals[0].Describe(file.Program)))
	}
	return nil
}
