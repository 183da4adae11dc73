package practice

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anmitsu/go-shlex"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps/op"
)

var update = flag.Bool("update", false, "rewrite the golden files in testdata/plans")

// TestGoldenPlans makes any change to a plan show up in review. testdata/plans/README.md explains the files.
func TestGoldenPlans(t *testing.T) {
	for _, layout := range []string{"stacked", "external", "kubespray"} {
		for operation, cases := range goldenCases {
			t.Run(layout+"/"+operation, func(t *testing.T) {
				t.Parallel()
				var plans []string
				for _, c := range cases {
					if c.isFor(layout) {
						plans = append(plans, c.plan(t, layout))
					}
				}
				file := filepath.Join("../../testdata/plans", layout, operation+".txt")
				compareGolden(t, file, strings.Join(plans, "\n"))
			})
		}
	}
}

func compareGolden(t *testing.T, file, got string) {
	if *update {
		err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(got), 0o644))
		if err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	gotLines, wantLines := strings.Split(got+"(the end)", "\n"), strings.Split(string(want)+"(the end)", "\n")
	heading := ""
	for i, line := range wantLines {
		if strings.HasPrefix(line, "$ ") {
			heading = line
		}
		if gotLines[i] != line {
			t.Fatalf("%s:%d, under %s\n got: %s\nwant: %s\nRun with -update, and review the diff.",
				file, i+1, heading, gotLines[i], line)
		}
	}
}

// What differs from one test to the next.
var (
	runID  = regexp.MustCompile(`\d{8}-\d{6}-\w+`)
	webPod = regexp.MustCompile(`\bweb-\w{5}\b`)
)

// plan describes what the case plans on a fresh cluster.
func (c goldenCase) plan(t *testing.T, layout string) string {
	text := "$ kwiz " + c.line + "\n"
	if c.given != "" {
		text += "given: " + c.given + "\n"
	}
	if c.after != "" {
		text += "after: kwiz " + c.after + ", killed at " + c.killed + "\n"
	}
	virtually(t, Options{Workers: 3, Bare: strings.Contains(c.given, "no cluster")}, func(r *rig) {
		r.layOut(layout)
		r.arrange(c.given)
		if c.after != "" {
			r.killAt(c.after, c.killed)
		}
		text += strings.ReplaceAll(r.describe(c.line), r.dir, "$DIR")
	})
	return webPod.ReplaceAllString(runID.ReplaceAllString(text, "RUN"), "web-*")
}

// planLine plans a command line, in which $DIR is the directory of the configuration.
func (r *rig) planLine(line string) (_ engine.Plan, start func(engine.Mode) *engine.Run, _ error) {
	words, err := shlex.Split(strings.ReplaceAll(line, "$DIR", r.dir), true)
	r.must(err)
	request, err := parse(words...)
	r.must(err)
	plan, err := r.kwiz.Plan(r.Context(), request)
	return plan, func(mode engine.Mode) *engine.Run { return r.start(plan, request, mode) }, err
}

// killAt runs a command line, and kills the run at a point: a step's path, once the step has done
// its work but has not recorded that; "before PATH"; or HOST:SCRIPT, just before the script runs.
func (r *rig) killAt(line, point string) {
	plan, start, err := r.planLine(line)
	r.must(err)
	runs := make(chan *engine.Run, 1)
	kill := func() error { (<-runs).Kill(); return errDead }
	if host, script, found := strings.Cut(point, ":"); found {
		r.once(host, script, func(remote.Command, func() error) error { return kill() })
	}
	for _, stage := range plan.Stages {
		for _, lane := range stage.Lanes {
			for i, step := range lane.Steps {
				switch path := stage.ID + "/" + lane.Host + "/" + step.ID; point {
				case "before " + path:
					lane.Steps[i].Do = func(context.Context) error { return kill() }
				case path:
					lane.Steps[i].Do = func(ctx context.Context) error {
						if err := step.Do(ctx); err != nil {
							return err
						}
						return kill()
					}
				}
			}
		}
	}
	run := start(engine.Unattended)
	runs <- run
	r.ends(run, event.Interrupted)
	time.Sleep(10 * time.Second) // pods and kubelets settle, so that the next plan does not race them
}

func (r *rig) header(run *engine.Run) *event.Header {
	return r.await(run, func(e event.Event) bool { return e.Type == event.RunStart }).Header
}

func (r *rig) describe(line string) string {
	plan, start, err := r.planLine(line)
	if errors.As(err, new(op.UsageError)) {
		return "usage error\n"
	}
	r.must(err)
	run := start(engine.Unconfirmed) // it takes no step, but has the header that a journal would
	result, header := run.Wait(), r.header(run)

	var text strings.Builder
	say := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	say("title: %s\nargs: %q\nrequest: %s", plan.Title, header.Args, header.Request)
	say("without --yes: %s", result)
	say("plan:%s", marks(map[string]bool{
		"locker": plan.Locker != nil, "vitals": plan.Vitals != nil, "cleanup": plan.CleanUp != nil,
		"resumes": plan.Resumes != "", "omits": plan.Omits != "",
	}))
	for _, change := range plan.Preview.Summary {
		say("summary: %s", summaryRow(change))
	}
	if plan.Resumes == "" {
		r.checkSummary(plan)
	}
	for _, cleanup := range plan.Cleanups {
		say("cleanup: %s %s", cleanup.Kind, cleanup.Object)
	}
	for _, f := range plan.Findings {
		say("finding: %s %s %s%s", f.Severity, f.ID, f.Object,
			marks(map[string]bool{"allowed": f.Allowed, "final": f.Final}))
	}
	if members := plan.Preview.Members; members != nil {
		say("members: %s -> %s", describeQuorum(members.Before), describeQuorum(members.After))
	}
	for _, edit := range plan.Preview.Edits {
		say("edit: %s", edit.File)
	}
	outcomes := map[event.Outcome]int{}
	for _, pod := range plan.Preview.Forecast {
		outcomes[pod.Outcome]++
	}
	if len(outcomes) > 0 {
		say("forecast: %s", strings.TrimPrefix(fmt.Sprint(outcomes), "map"))
	}
	for _, stage := range plan.Stages {
		text.WriteString(describeStage(stage))
	}
	described := text.String()
	for _, cleanup := range plan.Cleanups {
		if cleanup.Kind == "token" {
			described = strings.ReplaceAll(described, cleanup.Object, "TOKEN")
		}
	}
	return described
}

func describeQuorum(q event.Quorum) string {
	var members []string
	for _, m := range q.Members {
		state := marks(map[string]bool{"down": !m.Healthy, "leader": m.Leader, "learner": m.Learner})
		members = append(members, m.Name+state)
	}
	return fmt.Sprintf("%s (tolerates %d)", strings.Join(members, ", "), q.Survives)
}

// describeStage leaves out what the engine does: lanes without steps, and a stage without any.
func describeStage(stage engine.Stage) (text string) {
	firstWith := map[string]string{} // by a lane's steps, with its host's name taken out
	for _, lane := range stage.Lanes {
		var lines string
		for _, step := range lane.Steps {
			lines += fmt.Sprintf("  %s/%s/%s %q %v%s\n", stage.ID, lane.Host, step.ID, step.Title, step.Timeout,
				marks(map[string]bool{
					"done": step.Done != nil, "guard": step.Guard != nil, "skip": step.Skippable,
					"int": step.Interruptible, "harmless": step.Harmless, "nohost": lane.NoHost,
					"pods": step.Disrupts == engine.StaticPods, "host": step.Disrupts == engine.WholeHost,
				}))
		}
		shape := strings.ReplaceAll(lines, lane.Host, "\x00")
		if first, seen := firstWith[shape]; seen && len(lane.Steps) > 1 {
			lines = fmt.Sprintf("  %s/%s/* as %s\n", stage.ID, lane.Host, first)
		} else {
			firstWith[shape] = lane.Host
		}
		text += lines
	}
	if text == "" {
		return ""
	}
	kind := marks(map[string]bool{"admit": stage.Admit != nil, "background": stage.Background, "beside": stage.Beside})
	return fmt.Sprintf("stage %s %q window %d%s\n%s", stage.ID, stage.Title, stage.Window, kind, text)
}

// marks lists the names that are set.
func marks(set map[string]bool) (text string) {
	for _, name := range slices.Sorted(maps.Keys(set)) {
		if set[name] {
			text += " +" + name
		}
	}
	return text
}
