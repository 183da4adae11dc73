package forecast

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"kwiz/steps/internal/kube"
)

// stage has w1 and w2 in zone a and w3 in zone b, with four cores each. Unless a story says otherwise, w1 is drained.
type stage struct {
	*testing.T
	Cluster
	drain Drain
}

func newStage(t *testing.T) *stage {
	s := &stage{T: t, drain: Drain{Nodes: []string{"w1"}, Together: true}}
	s.Time, s.NodePods = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), map[string]kube.NodePods{}
	for i, zone := range []string{"a", "a", "b"} {
		name := fmt.Sprint("w", i+1)
		s.Nodes = append(s.Nodes, kube.Node{
			Name: name, Labels: map[string]string{corev1.LabelHostname: name, "zone": zone},
			Allocatable: corev1.ResourceList{"cpu": resource.MustParse("4"), "pods": resource.MustParse("10")},
		})
	}
	return s
}

func (s *stage) parse(fields string, into any) {
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), into); err != nil {
		s.Fatal(err)
	}
}

// run starts a ready pod of an app on each of the nodes.
func (s *stage) run(app, nodes, spec string, edits ...func(*corev1.Pod)) {
	for node := range strings.FieldsSeq(nodes) {
		name := fmt.Sprint(app, "-", len(s.Pods))
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: "shop", Name: name, UID: types.UID(name), Labels: map[string]string{"app": app},
				OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", UID: types.UID(app), Controller: new(true)}},
			},
			Status: corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
		}
		s.parse(spec, &pod.Spec)
		pod.Spec.NodeName = node
		for _, edit := range edits {
			edit(pod)
		}
		s.Pods = append(s.Pods, kube.NewPod(pod))
		s.NodePods[node] = kube.NodePods{Pods: append(s.NodePods[node].Pods, kube.NewPod(pod))}
	}
}

func (s *stage) unreadyFor(d time.Duration) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Status.Conditions[0].Status, p.Status.Conditions[0].LastTransitionTime = corev1.ConditionFalse, metav1.NewTime(s.Time.Add(-d))
	}
}

func bare(p *corev1.Pod) { p.OwnerReferences = nil }

// guard adds a budget over the pods so far, which must keep so many.
func (s *stage) guard(keep int32) *kube.PDB {
	status := policyv1.PodDisruptionBudgetStatus{ExpectedPods: int32(len(s.Pods)), DesiredHealthy: keep}
	for _, p := range s.Pods {
		if p.Ready {
			status.CurrentHealthy++
		}
	}
	s.PDBs = append(s.PDBs, kube.NewPDB(&policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: fmt.Sprint("b", len(s.PDBs))},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}}, Status: status,
	}))
	return &s.PDBs[len(s.PDBs)-1]
}

func (s *stage) mount(key, value string) {
	pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "disk"}}
	s.parse("nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: "+key+", operator: In, values: ["+value+"]}]}]}}", &pv.Spec)
	s.Volumes = map[string]*corev1.PersistentVolume{"shop/data": pv}
	s.run("db", "w1", "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]")
}

func cores(n int) string {
	return fmt.Sprintf("containers: [{name: c, resources: {requests: {cpu: %d}}}]", n)
}

func affinity(kind, app, key, more string) string {
	return fmt.Sprintf("affinity: {%s: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: %s}}, topologyKey: %s, %s}]}}", kind, app, key, more)
}

func spreadBy(key, more string) string {
	return "topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}, topologyKey: " + key + ", " + more + "}]"
}

const (
	host   = corev1.LabelHostname
	onW1   = "nodeSelector: {" + host + ": w1}"
	stoic  = "tolerations: [{operator: Exists}]"
	port80 = "containers: [{name: c, ports: [{containerPort: 80, hostPort: 80}]}]"
)

type story struct {
	name  string
	set   func(*stage)
	want  string // each pod's outcome, with its troubles
	words string // in the last pod's reason
}

var stories = []story{
	{"no budget", func(s *stage) { s.run("web", "w1 w1", "") }, "moves, waits", "the last ready replica waits for a replacement; fits on w"},
	{"one at a time", func(s *stage) { s.run("web", "w1 w1 w1", ""); s.guard(2) }, "moves, waits, waits", "PodDisruptionBudget b0"},
	{"low priority first", func(s *stage) { s.run("a", "w1", "priority: 9"); s.run("b", "w1", "", bare) }, "lost, moves", ""},
	{"finished", func(s *stage) {
		s.run("job", "w1", "", func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded })
		s.guard(1)
	}, "ends", ""},
	{"emptyDir and hostPath", func(s *stage) {
		s.run("web", "w1", "volumes: [{name: a, emptyDir: {}}, {name: b, hostPath: {path: /b}}]")
	}, "moves", "emptyDir data is lost; hostPath"},

	{"a budget that keeps all", func(s *stage) { s.run("web", "w1 w2", ""); s.guard(2) }, "blocked never-allows", "even with all"},
	{"a budget that cannot count", func(s *stage) { s.run("web", "w1 w2", ""); s.guard(1).Broken = "no scale" }, "blocked never-allows", "no scale"},
	{"a budget over unmanaged pods", func(s *stage) { s.run("web", "w1", "", bare); s.guard(0).Expected = 0 }, "blocked never-allows", "no controller says"},
	{"a stale budget", func(s *stage) { s.run("web", "w1", ""); s.guard(1).Stale = true }, "waits not-yet", "has changed"},
	{"two budgets", func(s *stage) { s.run("web", "w1", ""); s.guard(0); s.guard(0) }, "blocked overlap", "shop/b0, shop/b1"},
	{"deletion", func(s *stage) { s.run("web", "w1", ""); s.guard(1); s.drain.Delete = true }, "moves", ""},
	{"late deletion", func(s *stage) { s.run("web", "w1", ""); s.guard(1); s.drain.DeleteLate = true }, "waits not-yet", "will be deleted"},
	{"a lost pod uses up the budget", func(s *stage) { s.run("web", "w1 w1", "", bare); s.guard(1) }, "lost, blocked exhausted", "used up"},

	{"a sibling is starting", func(s *stage) { s.run("web", "w1", ""); s.run("web", "w2", "", s.unreadyFor(time.Second)); s.guard(1) }, "waits not-yet", "1 of 2 pods healthy"},
	{"a sibling is long unready", func(s *stage) { s.run("web", "w1", ""); s.run("web", "w2", "", s.unreadyFor(time.Hour)); s.guard(1) }, "blocked exhausted", "shop/web-1 has not been ready"},
	{"unready, among enough healthy", func(s *stage) { s.run("web", "w2", ""); s.run("web", "w1", "", s.unreadyFor(time.Hour)); s.guard(1) }, "moves", ""},
	{"all unready", func(s *stage) { s.run("web", "w1 w2", "", s.unreadyFor(time.Hour)); s.guard(1) }, "blocked exhausted", ""},
	{"all unready, AlwaysAllow", func(s *stage) { s.run("web", "w1 w2", "", s.unreadyFor(time.Hour)); s.guard(1).AlwaysAllow = true }, "moves", ""},
	{"Pending", func(s *stage) {
		s.run("web", "w1", "", func(p *corev1.Pod) { p.Status.Phase = corev1.PodPending })
		s.guard(1)
	}, "moves", ""},

	{"room for two of three", func(s *stage) { s.run("big", "w2 w3", cores(3)); s.run("web", "w1 w1 w1", cores(1)) }, "returns no-room, moves, waits", ""},
	{"preemption", func(s *stage) { s.run("big", "w2 w3", cores(4)); s.run("web", "w1", "priority: 5, "+cores(1)) }, "moves", "by preemption"},
	{"no preemption", func(s *stage) {
		s.run("big", "w2 w3", cores(4))
		s.run("web", "w1", "priority: 5, preemptionPolicy: Never, "+cores(1))
	}, "returns no-room", "insufficient cpu (w2, w3)"},
	{"a taint and a cordon", func(s *stage) {
		s.run("web", "w1", "")
		s.Nodes[1].Taints, s.Nodes[2].Cordoned = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}, true
	}, "returns no-room", "taint gpu (w2), cordoned (w3)"},
	{"a mere preference", func(s *stage) {
		s.run("web", "w1", "nodeSelector: {zone: a}")
		s.Nodes[1].Taints = []corev1.Taint{{Key: "old", Effect: corev1.TaintEffectPreferNoSchedule}}
	}, "moves", "w2"},
	{"a node that is not Ready", func(s *stage) { s.run("web", "w1", "nodeSelector: {zone: a}"); s.Nodes[1].Problem = "off" }, "returns no-room", "not Ready (w2)"},
	{"a host port", func(s *stage) { s.run("web", "w1 w2 w3", port80) }, "returns no-room", "host port"},
	{"a selector", func(s *stage) { s.run("web", "w1", onW1) }, "returns pinned", ""},
	{"a selector that nothing matches", func(s *stage) { s.run("web", "w1", "nodeSelector: {zone: c}") }, "stranded pinned", ""},
	{"a local volume", func(s *stage) { s.mount(host, "w1") }, "returns pinned", "the pod's volume disk"},
	{"a zonal volume", func(s *stage) { s.run("web", "w2", ""); s.mount("zone", "a") }, "moves", "w2"},
	{"nodeName", func(s *stage) { s.run("web", "w1", "", namesNode) }, "returns pinned", "sets nodeName"},
	{"tolerates the cordon", func(s *stage) { s.run("web", "w1", stoic) }, "moves tolerates", ""},
	{"tolerates it, and frees its budget", func(s *stage) { s.run("web", "w1 w1", stoic+", "+onW1); s.guard(1) }, "returns tolerates, returns tolerates", ""},

	{"apart by host", func(s *stage) { s.run("web", "w1 w2", affinity("podAntiAffinity", "web", host, "")) }, "moves", "w3"},
	{"apart by zone", func(s *stage) { s.run("web", "w1 w3", affinity("podAntiAffinity", "web", "zone", "")) }, "moves", "w2"},
	{"shunned by others", func(s *stage) {
		s.run("db", "w2 w3", affinity("podAntiAffinity", "web", host, ""))
		s.run("web", "w1", "")
	}, "returns no-room", "anti-affinity"},
	{"shuns another namespace", func(s *stage) {
		s.Namespaces = map[string]map[string]string{"lab": {"tier": "test"}}
		s.run("db", "w2", "", func(p *corev1.Pod) { p.Namespace = "lab" })
		s.run("db", "w3", "")
		s.run("web", "w1", affinity("podAntiAffinity", "db", host, "namespaceSelector: {matchLabels: {tier: test}}"))
	}, "moves", "w3"},
	{"follows one that moves too", func(s *stage) {
		s.run("db", "w1", "nodeSelector: {zone: b}")
		s.run("web", "w1", affinity("podAffinity", "db", host, ""))
	}, "moves, moves", "w3"},
	{"follows one that is pinned", func(s *stage) { s.run("db", "w1", onW1); s.run("web", "w1", affinity("podAffinity", "db", host, "")) }, "returns pinned, returns no-room", "pod affinity"},
	{"the first of its kind", func(s *stage) { s.run("web", "w1 w1", affinity("podAffinity", "web", host, "")) }, "moves, waits", ""},
	{"spread counts the cordoned node", func(s *stage) { s.run("web", "w1 w2 w3", spreadBy(host, "")) }, "returns no-room", "spread over"},
	{"spread that honours taints", func(s *stage) { s.run("web", "w1 w2 w3", spreadBy(host, "nodeTaintsPolicy: Honor")) }, "moves", ""},
	{"spread with too few domains", func(s *stage) { s.run("web", "w1 w2 w3", spreadBy(host, "nodeTaintsPolicy: Honor, minDomains: 3")) }, "returns no-room", ""},
	{"spread by zone", func(s *stage) { s.run("web", "w1 w2 w3 w3", spreadBy("zone", "")) }, "moves", "w2"},

	{"two nodes share a budget", func(s *stage) { s.run("web", "w1 w2", ""); s.guard(1); s.drain.Nodes = []string{"w2", "w1"} }, "moves, waits", "w3"},
	{"in turn, each has the whole budget", func(s *stage) { s.run("web", "w1 w2", ""); s.guard(1); s.drain = Drain{Nodes: []string{"w1", "w2"}} }, "moves, moves", ""},
	{"in turn, an operator's cordon stays", func(s *stage) { s.run("web", "w1", onW1); s.Nodes[0].Cordoned, s.drain.Together = true, false }, "stranded pinned", ""},
	{"in turn, a sibling awaits a pending uncordon", func(s *stage) {
		s.run("web", "w1", "")
		s.run("web", "w2", "", s.unreadyFor(time.Hour), func(p *corev1.Pod) { p.Spec.NodeName = "" })
		s.guard(1)
		s.Nodes[1].Cordoned, s.Nodes[1].TempCordoned, s.drain.Together = true, true, false
	}, "waits not-yet", ""},
	{"a successor makes room", func(s *stage) { s.run("web", "w1 w2 w3", port80); s.drain.Succeeded = true }, "moves", "w1's replacement"},
	{"a successor lacks the local volume", func(s *stage) { s.mount(host, "w1"); s.drain.Succeeded = true }, "returns pinned", ""},
}

func TestStories(t *testing.T) {
	for _, story := range slices.Concat(stories, ownerStories, requestStories, windowStories) {
		t.Run(story.name, func(t *testing.T) {
			s := newStage(t)
			story.set(s)
			outlooks := Of(s.Cluster, s.drain)
			var got []string
			for _, o := range outlooks {
				summary := string(o.Outcome)
				for _, trouble := range o.Troubles {
					summary += " " + string(trouble.Cause)
				}
				got = append(got, summary)
			}
			if strings.Join(got, ", ") != story.want || !strings.Contains(outlooks[len(outlooks)-1].Reason, story.words) {
				t.Errorf("got %+v\nwant %s, ending with the words %q", outlooks, story.want, story.words)
			}
			if again := Of(s.Cluster, s.drain); !reflect.DeepEqual(again, outlooks) {
				t.Errorf("the same cluster then gives %+v", again)
			}
		})
	}
}
