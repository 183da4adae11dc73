package reconfigure

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"reflect"
	"slices"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/drift"
	"kwiz/steps/internal/phase/rollout"
	"kwiz/steps/op"
)

// Adoption is where each manual edit goes.
// One that all hosts have goes into a ConfigMap, if kubeadm has a field for it.
// The others become patches on their hosts.
type Adoption struct {
	*Comparison
	dir         string // of the patches
	setsPatches bool   // the configuration has no such directory yet
	patches     map[string]rollout.Change
	adopted     map[string]map[string]drift.Changes // by host and program

	inConfigMaps, inPatches []string // the settings' names
	left                    finding.List
}

func gatherAdoption(ctx context.Context, e *op.Env, _ struct{}) (_ *Adoption, err error) {
	survey(ctx, e, request{})
	s := e.Survey
	a := &Adoption{
		dir:     cmp.Or(s.Facts.Config.Kubeadm.Patches, defaultPatches),
		patches: map[string]rollout.Change{}, adopted: map[string]map[string]drift.Changes{},
	}
	if a.Comparison, err = compare(ctx, e, request{}); err != nil {
		return nil, err
	}
	clusterText, kubeletText := a.cluster.From, a.kubelet.From
	for _, n := range a.nodes {
		a.adopted[n.Name] = map[string]drift.Changes{}
		for _, file := range n.drift.Files {
			shared, own := a.sort(s.Facts, n, file)
			if file.Program == kubelet {
				kubeletText, err = shared.Apply(kubeletText)
			} else {
				clusterText, err = withEdits(clusterText, file, shared)
			}
			if err = cmp.Or(err, a.addPatches(ctx, s, n, file, own)); err != nil {
				return nil, fmt.Errorf("%s on %s: %w", file.Path, n.Name, err)
			}
			if edits := slices.Concat(shared, own); len(edits) > 0 {
				a.adopted[n.Name][file.Program] = edits
			}
			a.inConfigMaps = append(a.inConfigMaps, namesOf(shared)...)
			a.inPatches = append(a.inPatches, namesOf(own)...)
		}
	}
	a.setsPatches = len(a.inPatches) > 0 && s.Facts.Config.Kubeadm.Patches == ""
	return a, a.set(ctx, s, clusterText, kubeletText)
}

// sort divides a file's edits into those for a ConfigMap and those for a patch, and notes the rest.
func (a *Adoption) sort(f *cluster.Facts, n *Node, file *drift.File) (shared, own drift.Changes) {
	for _, c := range lists.Reject(file.Changes, func(c drift.Change) bool { return c.Outcome == drift.Pending }) {
		_, isLimited := limitOf(file.Program, c)
		var why string
		switch {
		case c.Outcome == drift.Lost:
			why = c.Why
		case file.Unsure:
			why = "a kubeadm of another version wrote the file, so the difference may be no edit"
		case c.Path.IsFlag() && c.Live == nil:
			why = "kubeadm has no lasting way to leave out one of its own flags"
		case c.Path.IsFlag() && isLimited:
			why = "kubeadm has a field of its own for this flag, or works it out for each host"
		case a.isShared(f, file.Program, c) && hasField(a.cluster.From, file, c) &&
			!slices.ContainsFunc(counterpart(file, c), func(o drift.Change) bool {
				return !a.isShared(f, file.Program, o)
			}):
			shared = append(shared, c)
		case f.Config.Inventory && f.Config.Kubeadm.Patches == "":
			why = "it needs a patch, and the inventory has no kubeadm_patches"
		default:
			own = append(own, c)
		}
		if why != "" {
			c.Outcome = drift.Kept
			a.left.MergeDiff(finding.NotAdopted.New(n.Name, "kwiz cannot adopt this edit to %s: %s", file.Path, why),
				drift.Changes{c}.Diff())
		}
	}
	return shared, own
}

// isShared reports whether every host that runs the program has this very edit, and a new host could have it too.
func (a *Adoption) isShared(f *cluster.Facts, program string, c drift.Change) bool {
	hosts := len(f.Nodes)
	if program != kubelet {
		hosts = len(f.APIServers())
	}
	isSame := func(o drift.Change) bool {
		return slices.Equal(o.Path, c.Path) && reflect.DeepEqual(o.Live, c.Live) && o.Outcome == drift.Kept
	}
	having := lists.Filter(a.nodes, func(n *Node) bool {
		return slices.ContainsFunc(n.drift.File(program).Changes, isSame) &&
			!f.Identity(n.Machine).In(fmt.Sprint(c.Live))
	})
	return len(having) == hosts
}

func (a *Adoption) addPatches(ctx context.Context, s *cluster.Survey, n *Node, file *drift.File, edits drift.Changes,
) error {
	if len(edits) == 0 {
		return nil
	}
	existing, err := s.Host(n.Machine).FindFiles(ctx, path.Join(a.dir, "*~adopted-*"))
	if err != nil {
		return err
	}
	// kubeadm applies patches in the order of their names, so a later adoption wins.
	patches, err := file.AsPatches(edits, fmt.Sprintf("~adopted-%03d", len(existing)+1))
	change := a.patches[n.Name]
	for name, patch := range patches {
		change.Set(path.Join(a.dir, name), patch)
	}
	a.patches[n.Name] = change
	return err
}

func checkAdoption(f *cluster.Facts, _ struct{}, a *Adoption) finding.List {
	fs := append(a.checkHosts(f), a.left...)
	variables := map[string][]string{}
	for _, n := range a.nodes {
		for _, file := range n.drift.Files {
			noteVariables(variables, file.Program, a.adopted[n.Name][file.Program])
		}
	}
	checkVariables(&fs, f, variables)
	return fs
}
