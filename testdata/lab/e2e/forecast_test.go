//go:build full

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"kwiz/testdata/lab"
)

// trial is a workload on w1, and what kwiz should foresee of its drain. In its YAML, NAME stands for its name.
type trial struct {
	name     string
	replicas int    // none is a bare pod
	spec     string // more fields of the pod's
	limits   string // its container's
	budgets  []string
	objects  string
	unready  bool
	onBoth   bool // it starts on w2 as well
	prepare  func(cluster)
	flags    []string

	fates    string // sorted
	findings string // sorted
	failure  string // what a drain that is stuck says
}

const (
	oneAtATime = "maxUnavailable: 1"
	onlyOnW1   = "nodeSelector: {kubernetes.io/hostname: w1}"
	neverReady = "readinessGates: [{conditionType: lab.invalid/never}]"
	ownKind    = "labelSelector: {matchLabels: {trial: NAME}}, topologyKey: kubernetes.io/hostname"

	localVolume = `{apiVersion: v1, kind: PersistentVolume, metadata: {name: NAME}, spec: {
  capacity: {storage: 1Mi}, accessModes: [ReadWriteOnce], hostPath: {path: /var/lib/NAME, type: DirectoryOrCreate},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [w1]}]}]}}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: NAME}, spec: {
  volumeName: NAME, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}`

	denyingPolicy = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: NAME}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}]},
  validations: [{expression: "!request.name.startsWith('NAME')", message: a backup is running}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: NAME}, spec: {
  policyName: NAME, validationActions: [Deny]}}`
)

var trials = []trial{
	{name: "plain", replicas: 2, fates: "moves waits"},
	{name: "budget", replicas: 3, budgets: []string{oneAtATime}, fates: "moves waits waits"},
	{name: "strict", replicas: 1, budgets: []string{"minAvailable: 1"}, fates: "blocked", findings: "budget-never", failure: "PodDisruptionBudget default/strict-0"},
	{
		name: "fallback", replicas: 1, budgets: []string{"minAvailable: 1"}, flags: []string{"--delete-after=1s"},
		fates: "waits", findings: "eviction-waits only-replica",
	},
	{name: "overlap", replicas: 1, budgets: []string{oneAtATime, oneAtATime}, fates: "blocked", findings: "budget-overlap", failure: "more than one"},
	{name: "unready", replicas: 1, spec: neverReady, unready: true, budgets: []string{"minAvailable: 1"}, fates: "blocked", findings: "budget-never", failure: "0 of 1 pods healthy"},
	{name: "unready-allowed", replicas: 1, spec: neverReady, unready: true, budgets: []string{"minAvailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow"}, fates: "moves"},
	{name: "denied", replicas: 1, objects: denyingPolicy, prepare: awaitDenial, fates: "blocked", findings: "eviction-denied", failure: "a backup is running"},
	{name: "bare", fates: "lost", findings: "bare-pods"},
	{name: "scratch", replicas: 1, spec: "volumes: [{name: v, emptyDir: {}}]", fates: "moves", findings: "emptydir-data only-replica"},
	{name: "local", replicas: 1, spec: "volumes: [{name: v, persistentVolumeClaim: {claimName: NAME}}]", objects: localVolume, fates: "returns", findings: "pinned-pods"},
	{
		name: "selector", replicas: 2, spec: onlyOnW1, budgets: []string{oneAtATime},
		fates: "blocked returns", findings: "budget-stuck pinned-pods", failure: "is Pending: 0/3 nodes are available",
	},
	{name: "named", replicas: 1, spec: "nodeName: w1", fates: "returns", findings: "pinned-pods"},
	{name: "tolerant", replicas: 1, spec: onlyOnW1 + ", tolerations: [{operator: Exists}]", fates: "returns", findings: "cordon-tolerated"},
	{name: "requests", replicas: 2, limits: "lab.invalid/seat: 1", fates: "moves returns", findings: "no-room"},
	{name: "taint", replicas: 1, prepare: taintW2, fates: "returns", findings: "no-room"},
	{
		name: "apart", replicas: 2, onBoth: true, fates: "returns", findings: "no-room",
		spec: "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{" + ownKind + "}]}}",
	},
	{
		name: "spread", replicas: 2, onBoth: true, fates: "returns", findings: "no-room",
		spec: "topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, " + ownKind + "}]",
	},
}

// TestForecast drains one workload at a time, and holds what happens against what was foreseen.
func TestForecast(t *testing.T) {
	c := start(t, lab.Small)
	for node, seats := range map[string]int{"w1": 2, "w2": 1} {
		c.kubectl("patch", "node", node, "--subresource=status",
			fmt.Sprintf(`--patch={"status":{"capacity":{"lab.invalid/seat":"%d"},"allocatable":{"lab.invalid/seat":"%[1]d"}}}`, seats))
	}
	for _, trial := range trials {
		c.subtest(trial.name, trial.run)
	}
}

func (t trial) run(c cluster) {
	before := t.deploy(c)
	drain := append([]string{"drain", "w1", "--pod-selector=trial=" + t.name, "--yes"}, t.flags...)
	fates, findings, blocking := c.foresee(drain)
	if got := strings.Join(slices.Sorted(maps.Values(fates)), " "); got != t.fates || strings.Join(findings, " ") != t.findings {
		c.Fatalf("kwiz foresees %q and finds %q, want %q and %q", got, findings, t.fates, t.findings)
	}
	if touched := c.kubectl("get", "pods", "--selector=trial="+t.name,
		`--output=jsonpath={..deletionTimestamp}{..conditions[?(@.type=="DisruptionTarget")]}`); touched != "" {
		c.Fatalf("the dry run has left its mark: %s", touched)
	}

	if blocking != nil {
		drain = append(drain, "--allow="+strings.Join(blocking, ","))
	}
	if t.failure != "" {
		c.wantText(c.kwiz(exitFailed, append(drain, "--timeout=10s")...), t.failure)
		c.kwiz(exitDone, "resume", "--abort", "--yes")
	} else {
		c.kwiz(exitDone, drain...)
		// Before the uncordon, or a replacement could return for want of time alone.
		c.must(lab.Await(c.Context(), "the scheduler", time.Minute, func() error { return t.agrees(c, before, fates, true) }))
		c.kubectl("uncordon", "w1")
	}
	c.must(lab.Await(c.Context(), "the forecast to come true", time.Minute, func() error { return t.agrees(c, before, fates, false) }))
}

// agrees holds the pods as they are against the fates. While w1 is cordoned, a pod that is to return may be unschedulable.
func (t trial) agrees(c cluster, before []lab.Pod, fates map[string]string, cordoned bool) error {
	var got, want []string
	for pod, fate := range fates {
		want = append(want, map[string][]string{"moves": {"new on w2"}, "waits": {"new on w2"}, "returns": {"new on w1"}, "blocked": {pod}}[fate]...)
	}
	for _, pod := range c.podsOf(t) {
		old := slices.ContainsFunc(before, func(p lab.Pod) bool { return p.Name == pod.Name })
		switch {
		case old && pod.Node == "w1":
			got = append(got, "default/"+pod.Name)
		case old:
		case pod.Node == "" && cordoned && c.kubectl("get", "pod", pod.Name, "--output=jsonpath={.status.conditions[0].reason}") == "Unschedulable":
			got = append(got, "new on w1")
		default:
			got = append(got, "new on "+string(pod.Node))
		}
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		return fmt.Errorf("the pods are %q, and the forecast says %q", got, want)
	}
	return nil
}

// foresee reads a dry run: the fates by pod, the IDs of the findings, and those that block.
func (c cluster) foresee(args []string) (fates map[string]string, findings, blocking []string) {
	out, err := c.tryKwiz(append(slices.Clone(args), "--dry-run", "--json")...)
	var start struct {
		Plan struct {
			Forecast []struct{ Pod, Fate string }
			Findings []struct{ ID, Severity string }
		}
	}
	c.must(json.NewDecoder(strings.NewReader(out)).Decode(&start))
	fates = map[string]string{}
	for _, o := range start.Plan.Forecast {
		fates[o.Pod] = o.Fate
	}
	exit := exitDone
	for _, f := range start.Plan.Findings {
		if findings = append(findings, f.ID); f.Severity == "block" {
			blocking, exit = append(blocking, f.ID), exitRefused
		}
	}
	c.wantExit(exit, err)
	slices.Sort(findings)
	return fates, findings, blocking
}

// deploy returns once the pods run and their budgets have counted them.
func (t trial) deploy(c cluster) []lab.Pod {
	c.kubectl("uncordon", "w1")
	if !t.onBoth {
		c.kubectl("cordon", "w2")
	}
	c.apply(t.manifest())
	count := max(1, t.replicas)
	status, counts := "Running True;", fmt.Sprintf("%d of %[1]d;", count)
	if t.unready {
		status, counts = "Running False;", fmt.Sprintf("0 of %d;", count)
	}
	c.must(lab.Await(c.Context(), t.name, 2*time.Minute, func() error {
		each := func(kind, fields string) string {
			return c.kubectl("get", kind, "--selector=trial="+t.name, "--output=jsonpath={range .items[*]}"+fields+";{end}")
		}
		got := each("pods", `{.status.phase} {.status.conditions[?(@.type=="Ready")].status}`)
		want := strings.Repeat(status, count)
		if len(t.budgets) == 1 { // of several, the controller keeps only one up to date
			got, want = got+each("pdb", "{.status.currentHealthy} of {.status.expectedPods}"), want+counts
		}
		if got != want {
			return fmt.Errorf("got %q, want %q", got, want)
		}
		return nil
	}))
	if c.kubectl("uncordon", "w2"); t.prepare != nil {
		t.prepare(c)
	}
	return c.podsOf(t)
}

func (t trial) manifest() string {
	pod := fmt.Sprintf(`metadata: {name: NAME, labels: {trial: NAME}}, spec: {containers: [{name: c, image: %q, resources: {limits: {%s}}}], %s}`, lab.WebImage, t.limits, t.spec)
	objects := []string{t.objects, "{apiVersion: v1, kind: Pod, " + pod + "}"}
	if t.replicas > 0 {
		objects[1] = fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: NAME}, spec: {replicas: %d, selector: {matchLabels: {trial: NAME}}, template: {%s}}}`, t.replicas, pod)
	}
	for i, spec := range t.budgets {
		objects = append(objects, fmt.Sprintf(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: NAME-%d, labels: {trial: NAME}}, spec: {selector: {matchLabels: {trial: NAME}}, %s}}`, i, spec))
	}
	return strings.ReplaceAll(strings.Join(objects, "\n---\n"), "NAME", t.name)
}

func (c cluster) podsOf(t trial) []lab.Pod {
	pods, err := c.lab.Pods(c.Context(), "--selector=trial="+t.name)
	c.must(err)
	return pods
}

func taintW2(c cluster) {
	c.kubectl("taint", "node", "w2", "lab.invalid/reserved:NoSchedule")
	c.Cleanup(func() {
		_, err := c.lab.Kubectl(context.Background(), "taint", "node", "w2", "lab.invalid/reserved-")
		c.must(err)
	})
}

// awaitDenial gives the API server time to load the policy.
func awaitDenial(c cluster) {
	c.must(lab.Await(c.Context(), "the policy", time.Minute, func() error {
		evict := c.lab.KubectlCommand(c.Context(), "create", "--raw=/api/v1/namespaces/default/pods/denied-nobody/eviction", "--filename=-")
		evict.Stdin = strings.NewReader(`{"apiVersion":"policy/v1","kind":"Eviction","metadata":{"name":"denied-nobody"}}`)
		if out, _ := evict.CombinedOutput(); !strings.Contains(string(out), "a backup is running") {
			return fmt.Errorf("an eviction gets: %s", out)
		}
		return nil
	}))
}

func (c cluster) apply(manifest string) {
	c.Helper()
	cmd := c.lab.KubectlCommand(c.Context(), "apply", "--filename=-")
	cmd.Stdin = strings.NewReader("---\n" + manifest) // or else it would be taken for JSON
	if out, err := cmd.CombinedOutput(); err != nil {
		c.Fatalf("%v: %s", err, out)
	}
}
