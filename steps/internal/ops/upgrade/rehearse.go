package upgrade

import (
	"context"
	"errors"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// firstHop is the first that has work left, and the only one that the cluster as it is can rehearse.
func (u *Facts) firstHop() *Hop {
	return u.Hops[max(0, slices.IndexFunc(u.Hops, func(hop *Hop) bool { return len(hop.Machines) > 0 }))]
}

// rehearses is false for a host on which an earlier run has stopped: kubeadm may be running there, or half done.
func (u *Facts) rehearses(m *cluster.Machine, hop *Hop) bool {
	return hop == u.firstHop() && !m.Upgrading()
}

// dryRun has the machine's download of kubeadm go through the very command that the hop will run there.
func (u *Facts) dryRun(ctx context.Context, s *cluster.Survey, m *cluster.Machine, hop *Hop) (err error) {
	h := s.Host(m)
	binary, r := h.BinaryAt(m.Facts, hop.Target, host.Kubeadm), host.Rehearsal{Args: kubeletArgs(s.Facts, m)}
	if slices.Contains(hop.ControlPlanes, m) {
		r.Args = u.controlPlaneArgs(s.Facts, m, hop)
	}
	if m.RunsAPIServer() {
		if r.Kubeconfig, err = adminKubeconfig(ctx, s, m); err != nil {
			return err
		}
	}
	r.Args = append(r.Args, "--dry-run")
	return u.runPatched(ctx, s, m, hop, binary, r)
}

// runPatched runs a kubeadm upgrade that changes nothing on the machine, with the operator's patches and edits.
func (u *Facts) runPatched(ctx context.Context, s *cluster.Survey, m *cluster.Machine, hop *Hop, binary string,
	r host.Rehearsal,
) (err error) {
	if r.Patches, err = u.patches(ctx, s, m, hop, binary); err != nil {
		return err
	} else if r.Patches == nil {
		r.Args = append(r.Args, kubeadm.PatchFlags(s.Facts.Config.Kubeadm)...)
	}
	return s.Host(m).Rehearse(ctx, binary, r)
}

// reportDryRun tells kubeadm's refusal from a failure to ask it.
func reportDryRun(fs *finding.List, name string, hop *Hop, err error) {
	if errors.As(err, new(*host.CommandError)) {
		fs.Merge(finding.RehearsalFailed, name, "the dry run of kubeadm %s fails: %v", hop.Target, err)
	} else if err != nil {
		fs.Merge(finding.Unchecked, name, "kwiz cannot do a dry run of kubeadm %s: %v", hop.Target, err)
	}
}

// hasPreflight reports whether the hop can run the preflight of kubeadm upgrade apply by itself.
func (u *Facts) hasPreflight(hop *Hop) bool {
	return hop.First != nil && u.rehearses(hop.First, hop) && release.Of(hop.Target).UpgradePhases
}

// preflight is kubeadm's own. Unlike its dry run, it has the cluster start a pod.
func preflight(e *op.Env, u *Facts, hop *Hop) engine.Step {
	s, m := e.Survey, hop.First
	return engine.Step{
		ID: "preflight", Title: "Run kubeadm preflight", Timeout: s.Timeouts.Upgrade, Harmless: true,
		Do: func(ctx context.Context) error {
			kubeconfig, err := adminKubeconfig(ctx, s, m)
			if err != nil {
				return err
			}
			h, settings := s.Host(m), kubeadm.ForSkipped(s.Facts.Config.Kubeadm, u.Addons.Skipped)
			args := []string{"apply", "phase", "preflight", hop.Target.String(), "--yes"}
			r := host.Rehearsal{Args: append(args, kubeadm.PreflightFlags(settings)...), Kubeconfig: kubeconfig}
			err = untilTestPodRuns(ctx, "kubeadm preflight", func() error {
				return h.Rehearse(ctx, h.BinaryAt(m.Facts, hop.Target, host.Kubeadm), r)
			})
			if !errors.As(err, new(*host.CommandError)) {
				return err
			}
			failed := finding.RehearsalFailed.New(m.Name, "the preflight of kubeadm %s fails: %v", hop.Target, err)
			return step.RefuseOn(ctx, finding.List{failed}, e.Allow)
		},
	}
}

// notRehearsed says what a dry run of kwiz has left untried.
func (u *Facts) notRehearsed(fs *finding.List, name string) {
	first := u.firstHop()
	for _, m := range first.Machines {
		if _, asked := first.Verdicts[m.Name]; !asked && u.rehearses(m, first) {
			fs.Merge(finding.NotRehearsed, m.Name, "kubeadm %s has not done a dry run on the node", first.Target)
		}
	}
	if u.hasPreflight(first) {
		fs.Add(finding.NotRehearsed, first.First.Name, "kubeadm preflight has not started its test pod")
	}
	var later []string
	for _, hop := range u.Hops[slices.Index(u.Hops, first)+1:] {
		later = append(later, hop.Target.String())
	}
	if later != nil {
		kind := finding.NotRehearsed
		kind.Fix = "To get a dry run of each minor version, upgrade one minor version at a time."
		fs.Add(kind, name, "kubeadm cannot do a dry run of %s before the cluster is at %s; "+
			"the new binaries only validate the settings", strings.Join(later, " and "), first.Target)
	}
}
