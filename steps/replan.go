package steps

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/lists"
	"kwiz/steps/op"
)

// What runs is what was reviewed. A plan is made without the lock, so a run that has the lock plans again.

// maxChanges bounds what a refusal lists.
const maxChanges = 40

// replan makes the plan again for a run that has the lock, and refuses if it is not the reviewed one.
func (c *Cluster) replan(ctx context.Context, run string, reviewed engine.Plan, r op.Request, mode engine.Mode,
) (engine.Plan, error) {
	fresh, err := c.plan(ctx, r, run)
	if err != nil {
		return engine.Plan{}, err
	}
	if changes := planChanges(reviewed, fresh, mode == engine.Attended); len(changes) > 0 {
		return engine.Plan{}, engine.ChangedError(changes)
	}
	return fresh, nil
}

// A claim is one thing that a plan says. Its key is the same for as long as it holds.
type claim struct{ key, text string }

// planChanges lists what one plan says and the other does not, the findings first.
func planChanges(reviewed, fresh engine.Plan, attended bool) []string {
	changes := difference(findingClaims(reviewed, attended), findingClaims(fresh, attended))
	if event.Blocked(fresh.Findings) && len(fresh.Outline(nil).Stages) == 0 {
		return changes // the changed findings explain why there is no plan
	}
	for _, name := range slices.Sorted(maps.Keys(reviewed.Inputs)) {
		if now, needed := fresh.Inputs[name]; needed && now != reviewed.Inputs[name] {
			changes = append(changes, "+ a change in "+name)
		}
	}
	before, after := workClaims(reviewed), workClaims(fresh)
	work := difference(before, after)
	if work == nil && !slices.Equal(before, after) {
		work = []string{"+ the steps come in another order"}
	}
	changes = append(changes, work...)
	if more := len(changes) - maxChanges; more > 0 {
		changes = append(changes[:maxChanges], fmt.Sprintf("… and %d more", more))
	}
	return changes
}

func difference(before, after []claim) []string {
	return slices.Concat(missing("- ", before, after), missing("+ ", after, before))
}

func missing(sign string, claims, from []claim) (lines []string) {
	there := map[string]bool{}
	for _, c := range from {
		there[c.key] = true
	}
	for _, c := range claims {
		if !there[c.key] {
			lines = append(lines, sign+c.text)
		}
	}
	return lines
}

// findingClaims has all findings for an operator at the wizard. Under --yes, only those that block matter.
func findingClaims(plan engine.Plan, attended bool) (claims []claim) {
	for _, f := range plan.Findings {
		if key := finding.Key(f); key != "" && (attended || f.Blocks()) {
			claims = append(claims, claim{key, fmt.Sprintf("%s %s · %s: %s", f.Severity, f.ID, f.Object, f.Message)})
		}
	}
	for _, o := range plan.Preview.Forecast {
		if attended && (o.Outcome == event.Lost || o.Outcome == event.Stranded) {
			text := fmt.Sprintf("pod %s on %s is %s", o.Pod, o.Node, o.Outcome)
			claims = append(claims, claim{text, text})
		}
	}
	return claims
}

func workClaims(plan engine.Plan) (claims []claim) {
	say := func(format string, args ...any) {
		text := fmt.Sprintf(format, args...)
		claims = append(claims, claim{text, text})
	}
	say("%s", plan.Title)
	if plan.Resumes != "" {
		say("continues run %s", plan.Resumes)
	}
	if members := plan.Preview.Members; members != nil {
		say("the etcd members change from %s to %s", memberNames(members.Before), memberNames(members.After))
	}
	for _, edit := range plan.Preview.Edits {
		claims = append(claims, claim{edit.File + op.Digest(edit.Diff), "edit of " + edit.File})
	}
	for _, stage := range plan.Outline(nil).Stages {
		if window := min(stage.Window, len(stage.Lanes)); window > 1 && window < len(stage.Lanes) {
			say("%s: %d hosts at once", stage.Title, window)
		}
		for _, lane := range stage.Lanes {
			for _, step := range lane.Steps {
				claims = append(claims, claim{step.Path + " " + step.Title, "step " + lane.Host + ": " + step.Title})
			}
		}
	}
	return claims
}

func memberNames(q event.Quorum) string {
	return strings.Join(lists.Map(q.Members, func(m event.Member) string { return m.Name }), ", ")
}

// inputs adds, to an operation's own, which machines the plan's names stand for and which commands its hooks run.
func inputs(f *cluster.Facts, stages []engine.Stage, own map[string]string) map[string]string {
	cfg := f.Config
	settings := op.Digest(cfg.Hooks, cfg.Commands, cfg.Mirrors, cfg.Kubeadm, cfg.Kubelet, cfg.Puppet)
	all := map[string]string{"the configuration's hooks or settings": settings}
	for _, stage := range stages {
		for _, lane := range stage.Lanes {
			name := "the address, machine ID or settings of " + lane.Host
			if !lane.NoHost && all[name] == "" {
				all[name] = digestOfHost(f, lane.Host)
			}
		}
	}
	maps.Copy(all, own)
	return all
}

func digestOfHost(f *cluster.Facts, name string) string {
	node, _ := f.Node(name)
	m := f.Machines[name]
	switch {
	case m == nil:
		return op.Digest(node.MachineID)
	case m.Facts == nil:
		return op.Digest(node.MachineID, m.Address)
	}
	return op.Digest(m.MachineID, m.Address, m.Roles, m.Labels, m.Taints, m.NodeIPs, m.Kubelet)
}
