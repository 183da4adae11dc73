package forecast

import (
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"kwiz/steps/internal/kube"
)

func ownedBy(apiVersion, kind string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		owner := &p.OwnerReferences[0]
		owner.APIVersion, owner.Kind, owner.Name = apiVersion, kind, string(owner.UID)
	}
}

var byOperator = ownedBy("db.example/v1", "Cluster")

// job has run for ten minutes, with a pod on each of the nodes.
func (s *stage) job(nodes, spec string, edits ...func(*corev1.Pod)) *batchv1.Job {
	job, start := new(batchv1.Job), new(metav1.NewTime(s.Time.Add(-10*time.Minute)))
	s.parse("metadata: {namespace: shop, name: backup}, spec: {"+spec+"}", job)
	job.Status.StartTime, s.Jobs = start, map[types.UID]*batchv1.Job{"backup": job}
	s.run("backup", nodes, "", append(edits, ownedBy("batch/v1", "Job"), func(p *corev1.Pod) { p.Status.StartTime = start })...)
	return job
}

// statefulSet has no pods yet; member starts one.
func (s *stage) statefulSet(spec string) *appsv1.StatefulSet {
	set := new(appsv1.StatefulSet)
	s.parse("metadata: {name: db}, spec: {"+spec+"}", set)
	set.Spec.Template.Labels, s.StatefulSets = map[string]string{"app": "db"}, map[types.UID]*appsv1.StatefulSet{"db": set}
	return set
}

func (s *stage) member(nodes, spec string, edits ...func(*corev1.Pod)) {
	s.run("db", nodes, spec, append(edits, ownedBy("apps/v1", "StatefulSet"))...)
}

// deployment has its one pod on w1, and a PDB that keeps it.
func (s *stage) deployment(fields string) {
	d := new(appsv1.Deployment)
	s.parse(fields, d)
	s.Deployments = map[string]*appsv1.Deployment{"shop/web": d}
	s.run("web", "w1", "", func(p *corev1.Pod) { p.Labels["pod-template-hash"], p.OwnerReferences[0].Name = "5f", "web-5f" })
	s.guard(1)
}

// guardLabelled adds a PDB that keeps the one pod with this label.
func (s *stage) guardLabelled(key string) {
	s.member("w1", "", func(p *corev1.Pod) { p.Labels[key] = "x" })
	pdb := new(policyv1.PodDisruptionBudget)
	s.parse("metadata: {namespace: shop}, spec: {selector: {matchLabels: {"+key+": x}}}, "+
		"status: {expectedPods: 1, currentHealthy: 1, desiredHealthy: 1}", pdb)
	s.PDBs = append(s.PDBs, kube.NewPDB(pdb))
}

func (s *stage) terminatingFor(d time.Duration) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.NewTime(s.Time.Add(-d))) }
}

// gate runs the pods of a webhook that must admit every pod.
func (s *stage) gate(nodes string) {
	s.run("gate", nodes, "")
	s.Webhooks = []kube.Webhook{{Name: "gate", Backends: &kube.Backends{Namespace: "shop", Labels: map[string]string{"app": "gate"}}}}
}

func finalizer(name string) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.Finalizers = []string{name} }
}

func namesNode(p *corev1.Pod) {
	p.ManagedFields = []metav1.ManagedFieldsEntry{{FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:nodeName":{}}}`)}}
}

func policy(rules ...string) string {
	return "podFailurePolicy: {rules: [{" + strings.Join(rules, "}, {") + "}]}"
}

const (
	onDisruption = "onPodConditions: [{type: DisruptionTarget, status: 'True'}], action: "
	slowStart    = "containers: [{name: c, startupProbe: {periodSeconds: 10, failureThreshold: 60}}]"
	rollingOut   = "status: {replicas: 2, updatedReplicas: 1"
)

var ownerStories = []story{
	{"an operator's pod", func(s *stage) { s.run("db", "w1", "", byOperator); s.guard(1) }, "waits not-yet", "controller of Cluster db"},
	{"an operator's PDB", func(s *stage) { s.run("db", "w1", ""); s.guard(1).Owner = "Ceph a" }, "waits not-yet", "Ceph a, which owns the PDB"},
	{"an operator's Deployment", func(s *stage) {
		s.deployment("metadata: {ownerReferences: [{apiVersion: a.example/v1, kind: Ceph, name: a}]}")
	}, "waits not-yet", "Ceph a"},
	{"an operator's PDB that is used up", func(s *stage) { s.run("osd", "w1 w1", onW1, byOperator); s.guard(1) }, "returns pinned, returns not-yet pinned", ""},
	{"an operator picks the node", func(s *stage) { s.run("im", "w1", "", byOperator, namesNode) }, "returns", "decides what replaces the pod"},
	{"a role that the template lacks", func(s *stage) { s.statefulSet(""); s.guardLabelled("role") }, "waits not-yet", "the pod's label role"},
	{"a label that every StatefulSet adds", func(s *stage) { s.statefulSet(""); s.guardLabelled(appsv1.StatefulSetPodNameLabel) }, "blocked never-allows", ""},
	{"a webhook for evictions", func(s *stage) { s.deployment(""); s.Webhooks = []kube.Webhook{{Name: "mover", ActsOnEvictions: true}} }, "waits not-yet", "webhook mover"},
	{"a webhook that is slow", func(s *stage) {
		s.run("web", "w1", "")
		s.Objections = map[types.UID]kube.Objection{"web-0": {Unanswered: true}}
	}, "moves not-yet", "timed out"},
	{"a plain Deployment", func(s *stage) { s.deployment("") }, "blocked never-allows", ""},
	{"a rollout", func(s *stage) { s.deployment(rollingOut + "}") }, "waits not-yet", "rolling out"},
	{"a paused rollout", func(s *stage) { s.deployment("spec: {paused: true}, " + rollingOut + "}") }, "blocked never-allows", ""},
	{"a stalled rollout", func(s *stage) { s.deployment(rollingOut + ", conditions: [{type: Progressing, status: 'False'}]}") }, "blocked never-allows", ""},

	{"a Job with retries", func(s *stage) { s.job("w1", "backoffLimit: 1") }, "moves", "counts a failure"},
	{"a Job without", func(s *stage) { s.job("w1", "backoffLimit: 0") }, "lost fails-job", "shop/backup would fail"},
	{"a Job that has used them", func(s *stage) { s.job("w1", "backoffLimit: 2").Status.Failed = 2 }, "lost fails-job", "failures to 3"},
	{"a Job's failures add up over nodes", func(s *stage) { s.job("w1 w2", "backoffLimit: 1"); s.drain = Drain{Nodes: []string{"w1", "w2"}} }, "lost fails-job, lost fails-job", ""},
	{"a CronJob's", func(s *stage) {
		s.job("w1", "backoffLimit: 0").OwnerReferences = []metav1.OwnerReference{{Kind: "CronJob", Name: "nightly", Controller: new(true)}}
	}, "lost fails-job", "CronJob nightly"},
	{"a Job that ignores disruptions", func(s *stage) { s.job("w1", "backoffLimit: 0, "+policy(onDisruption+"Ignore")) }, "moves", "restarts the pod"},
	{"a deletion is no disruption", func(s *stage) { s.job("w1", "backoffLimit: 0, "+policy(onDisruption+"Ignore")); s.drain.Delete = true }, "lost fails-job", ""},
	{"a Job that fails on them", func(s *stage) { s.job("w1", policy(onDisruption+"FailJob")) }, "lost fails-job", "says FailJob"},
	{"an exit code comes first", func(s *stage) {
		s.job("w1", policy("onExitCodes: {operator: NotIn, values: [42]}, action: FailJob", onDisruption+"Ignore"))
	}, "lost fails-job", ""},
	{"another exit code", func(s *stage) { s.job("w1", policy("onExitCodes: {operator: In, values: [42]}, action: FailJob")) }, "moves", ""},
	{"an index with a retry", func(s *stage) { s.job("w1", "backoffLimitPerIndex: 1") }, "moves", ""},
	{"an index without", func(s *stage) {
		s.job("w1", "backoffLimitPerIndex: 1", func(p *corev1.Pod) { p.Annotations = map[string]string{batchv1.JobIndexFailureCountAnnotation: "1"} })
	}, "lost fails-job", "backoffLimitPerIndex"},
	{"time to start over", func(s *stage) { s.job("w1", "activeDeadlineSeconds: 3600") }, "moves", ""},
	{"no time to start over", func(s *stage) { s.job("w1", "activeDeadlineSeconds: 900") }, "lost fails-job", "activeDeadlineSeconds"},
	{"a Job that is waited for", func(s *stage) { s.job("w1", "backoffLimit: 0"); s.drain.WaitForJobs = true }, "ends", "waits for the Job"},
	{"a Job behind a PDB", func(s *stage) { s.job("w1", "backoffLimit: 0"); s.guard(1) }, "ends not-yet", "until it finishes"},

	{"a long grace period", func(s *stage) { s.run("web", "w1", "terminationGracePeriodSeconds: 900") }, "moves", "15m0s to stop"},
	{"a preStop hook that is cut short", func(s *stage) {
		s.run("web", "w1", "containers: [{name: c, lifecycle: {preStop: {sleep: {seconds: 20}}}}]")
		s.drain.GracePeriod = new(int64(5))
	}, "moves", "killed after 5s"},
	{"a finalizer", func(s *stage) { s.run("web", "w1", "", finalizer("a/b")) }, "moves not-yet", "finalizer a/b"},
	{"a Job's own finalizer", func(s *stage) { s.job("w1", "", finalizer(batchv1.JobTrackingFinalizer)) }, "moves", ""},
	{"terminating", func(s *stage) { s.run("web", "w1", "", s.terminatingFor(time.Minute)) }, "ends", ""},
	{"terminating for long", func(s *stage) { s.run("web", "w1", "", s.terminatingFor(time.Hour), finalizer("a/b")) }, "blocked terminating", "finalizer a/b"},
	{"a sibling within its startup probe", func(s *stage) {
		s.run("web", "w1", "")
		s.run("web", "w2", slowStart, s.unreadyFor(9*time.Minute))
		s.guard(1)
	}, "waits not-yet", ""},

	{"a replacement that is forbidden", func(s *stage) {
		s.run("web", "w1 w1", "")
		s.guard(1)
		s.Replacements = map[types.UID]kube.Objection{"web": {Message: "violates PodSecurity", Firm: true}}
	}, "stranded not-replaced, blocked exhausted", ""},
	{"a webhook's only pod", func(s *stage) { s.gate("w1") }, "moves not-yet", "must admit the replacement before the pod stops"},
	{"one of a webhook's pods", func(s *stage) { s.gate("w1 w2"); s.run("web", "w1", "") }, "moves, moves", ""},
	{"a webhook's pods, one at a time", func(s *stage) { s.gate("w1 w1"); s.guard(1) }, "moves, waits", ""},

	{"an earlier member is down", func(s *stage) { s.statefulSet(""); s.member("w2", "", s.unreadyFor(time.Hour)); s.member("w1", "") }, "stranded in-order", "db-0 is ready"},
	{"a later member is down", func(s *stage) { s.statefulSet(""); s.member("w1", ""); s.member("w2", "", s.unreadyFor(time.Hour)) }, "moves", ""},
	{"members in parallel", func(s *stage) {
		s.statefulSet("podManagementPolicy: Parallel")
		s.member("w2", "", s.unreadyFor(time.Hour))
		s.member("w1", "")
	}, "moves", ""},
	{"members in order", func(s *stage) { s.statefulSet(""); s.member("w1 w1", "") }, "moves, waits", ""},
	{"an earlier member is pinned", func(s *stage) { s.statefulSet(""); s.member("w1", onW1); s.member("w1", "") }, "returns pinned, returns in-order", ""},
	{"OnDelete, up to date", func(s *stage) { s.statefulSet("updateStrategy: {type: OnDelete}"); s.member("w1", "") }, "moves", ""},
	{"OnDelete holds a template that fits nowhere", func(s *stage) {
		s.statefulSet("updateStrategy: {type: OnDelete}, template: {spec: {" + cores(9) + "}}").Status.UpdateRevision = "new"
		s.member("w1", "")
	}, "stranded no-room new-revision", "newer template"},
}

func TestDuration(t *testing.T) {
	const grace = "terminationGracePeriodSeconds: 60, "
	for _, c := range []struct {
		name string
		set  func(*stage)
		want time.Duration
	}{
		{"pods stop side by side", func(s *stage) { s.run("web", "w1", grace+slowStart); s.run("db", "w1", grace) }, time.Minute},
		{"the last replica waits for another", func(s *stage) { s.run("web", "w1 w1", grace+slowStart) }, 11 * time.Minute},
		{"--grace-period", func(s *stage) { s.run("web", "w1", grace); s.drain.GracePeriod = new(int64(5)) }, 5 * time.Second},
		{"critical pods afterwards", func(s *stage) { s.run("web", "w1", grace); s.run("dns", "w1", grace+"priority: 2000000000") }, 2 * time.Minute},
		{"terminating", func(s *stage) { s.run("web", "w1", "", s.terminatingFor(-time.Hour)) }, time.Hour},
		{"one at a time", func(s *stage) { s.run("web", "w1 w1 w1", grace+slowStart); s.guard(2).Allowed = 1 }, 21 * time.Minute},
		{"two at a time", func(s *stage) { s.run("web", "w1 w1 w1", grace+slowStart); s.guard(1).Allowed = 2 }, 11 * time.Minute},
		{"deleted", func(s *stage) { s.run("web", "w1 w1 w1", grace+slowStart); s.guard(2); s.drain.Delete = true }, time.Minute},
		{"a StatefulSet", func(s *stage) {
			s.statefulSet("minReadySeconds: 120")
			s.member("w1 w1", grace+slowStart)
			s.guard(1).Allowed = 1
		}, 14 * time.Minute},
		{"a Job is not waited for", func(s *stage) { s.job("w1", "") }, 0},
		{"a Job's deadline, and then the rest", func(s *stage) {
			s.job("w1", "activeDeadlineSeconds: 7800")
			s.run("web", "w1", grace)
			s.drain.WaitForJobs = true
		}, 2*time.Hour + time.Minute},
		{"a Job that is spared", func(s *stage) { s.job("w1", "backoffLimit: 0"); s.drain.SpareJobs = true }, openEndedJob},
		{"a Job behind a PDB", func(s *stage) { s.job("w1", "activeDeadlineSeconds: 2400"); s.guard(1) }, 30 * time.Minute},
		{"an endless grace period", func(s *stage) { s.run("web", "w1", "terminationGracePeriodSeconds: 99999999999999") }, 30 * 24 * time.Hour},
	} {
		s := newStage(t)
		c.set(s)
		if got := Duration(s.Cluster, s.drain); got.Longest != c.want {
			t.Errorf("%s: got %+v, want %v", c.name, got, c.want)
		}
	}
}
