package reconfigure

import (
	"maps"
	"slices"

	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/drift"
	"kwiz/steps/internal/phase/kubespray"
)

func checkApply(f *cluster.Facts, _ Options, a *Facts) finding.List {
	fs := append(a.checkHosts(f), a.checkLimits()...)
	for _, n := range a.nodes {
		for _, verdict := range a.verdicts[n.Name] {
			fs.MergeDiff(verdict, nil)
		}
		n.checkEdits(&fs)
		a.checkOverrides(&fs, n)
		if a.rollout.Changes[n.Name].Restarts(kubelet) && n.staleCheckpoints() == nil {
			check.KubeletStart(&fs, f, n.Machine, n.inspection, n.nextKubeletConfig())
		}
	}
	if a.encryption != nil {
		a.encryption.Check(&fs)
	}
	variables := map[string][]string{}
	for _, n := range a.nodes {
		for _, file := range n.files {
			noteVariables(variables, file.Program, file.Changes)
		}
	}
	checkVariables(&fs, f, variables)
	return append(fs, a.rollout.Check(f)...)
}

// checkLimits covers what is pending in the ConfigMaps too.
func (c *Comparison) checkLimits() (fs finding.List) {
	note := func(program string, changes drift.Changes) {
		for _, change := range changes {
			if l, isLimited := limitOf(program, change); isLimited {
				l.report(&fs, change.Path.Name())
			}
		}
	}
	note(kubelet, c.kubeletChanges)
	for _, n := range c.nodes {
		for _, file := range n.files {
			note(file.Program, file.Changes)
		}
	}
	return fs
}

func (n *Node) checkEdits(fs *finding.List) {
	losses := new(drift.Node)
	for _, file := range n.files {
		losses.Files = append(losses.Files, &drift.File{Path: file.Path, Changes: file.Edits})
		if kept := file.Edits.Only(drift.Kept); len(kept) > 0 {
			kind := finding.EditsKept
			kind.Fix = "To save the edits, run `kwiz config adopt`. To undo them, pass --discard-edits."
			fs.MergeDiff(kind.New(n.Name, "kwiz keeps these manual edits to %s", file.Path), kept.Diff())
		}
	}
	losses.CheckLosses(fs, n.Name)
}

// checkOverrides finds the requested kubelet settings for which the node has a value of its own.
func (c *Comparison) checkOverrides(fs *finding.List, n *Node) {
	if n.kubelet.config == nil {
		return
	}
	patched, _ := drift.Between(c.kubelet.To, n.kubelet.config.Next) // both have been read
	for _, change := range c.kubeletChanges {
		by := n.overriddenBy(change.Path)
		if by == "" && change.Stock != nil && patched.Has(change.Path) {
			by = "a patch or the configuration"
		}
		if by != "" {
			fs.Merge(finding.SettingOverridden, n.Name, "the node keeps its own %s, from %s", change.Path, by)
		}
	}
}

// noteVariables adds the changed settings to the kubespray variables that they are written from.
func noteVariables(variables map[string][]string, program string, changes drift.Changes) {
	for _, setting := range lists.Map(changes, func(c drift.Change) string { return c.Path.Name() }) {
		variable := kubespray.VariableOf(program, setting)
		variables[variable] = append(variables[variable], setting)
	}
}

func checkVariables(fs *finding.List, f *cluster.Facts, variables map[string][]string) {
	for _, variable := range slices.Sorted(maps.Keys(variables)) {
		kubespray.CheckReverts(fs, f, variable, variables[variable]...)
	}
}
