package forecast

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"kwiz/steps/internal/kube"
)

const graceful = "terminationGracePeriodSeconds: 30, " +
	"containers: [{name: c, readinessProbe: {}, lifecycle: {preStop: {sleep: {seconds: 5}}}}]"

// replicas runs the Deployment web.
func (s *stage) replicas(nodes, spec, podSpec string) {
	d := new(appsv1.Deployment)
	s.parse("spec: {"+spec+"}", d)
	s.Deployments = map[string]*appsv1.Deployment{"shop/web": d}
	s.run("web", nodes, podSpec, func(p *corev1.Pod) { p.Labels["pod-template-hash"], p.OwnerReferences[0].Name = "5f", "web-5f" })
}

func (s *stage) service(app, spec string) {
	service := new(corev1.Service)
	s.parse("metadata: {namespace: shop, name: front}, spec: {selector: {app: "+app+"}, "+spec+"}", service)
	s.Services = append(s.Services, kube.NewService(service))
}

// surged asks for a surge of web's one pod, which has a PDB that keeps it.
func surged(spec, podSpec string, more ...func(*stage)) func(*stage) {
	return func(s *stage) {
		s.replicas("w1", spec, podSpec)
		s.guard(1)
		s.drain.Surge = true
		for _, set := range more {
			set(s)
		}
	}
}

func served(podSpec, serviceSpec string) func(*stage) {
	return func(s *stage) { s.replicas("w1 w2", "replicas: 2", podSpec); s.service("web", serviceSpec) }
}

const (
	claim   = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"
	noSurge = "blocked never-allows"
)

var requestStories = []story{
	{"a proper shutdown", served(graceful, ""), "moves", ""},
	{"no preStop hook", served("terminationGracePeriodSeconds: 30, containers: [{name: c, readinessProbe: {}}]", ""), "moves drops-requests", "without a preStop hook"},
	{"no readinessProbe", served("terminationGracePeriodSeconds: 30, containers: [{name: c, lifecycle: {preStop: {}}}]", ""), "moves drops-requests", "without a readinessProbe"},
	{"no grace period", func(s *stage) { served(graceful, "")(s); s.drain.GracePeriod = new(int64(0)) }, "moves drops-requests", "killed after 0s"},
	{"unready addresses", served(graceful, "publishNotReadyAddresses: true"), "moves drops-requests", "publishNotReadyAddresses"},
	{"a local traffic policy", served(graceful, "externalTrafficPolicy: Local"), "moves drops-requests", "externalTrafficPolicy: Local"},
	{"a headless Service", served("", "clusterIP: None"), "moves", ""},
	{"another workload's Service", func(s *stage) { s.replicas("w1 w2", "replicas: 2", ""); s.service("db", "") }, "moves", ""},

	{"one replica", func(s *stage) { s.replicas("w1", "", "") }, "moves only-replica", "no other ready replica"},
	{"one member, behind a Service", func(s *stage) { s.statefulSet(""); s.member("w1", graceful); s.service("db", "") }, "moves only-replica", ""},
	{"one replica, surged", func(s *stage) { s.replicas("w1", "", ""); s.drain.Surge = true }, "waits", "surge: the replacement starts first"},
	{"a surge past a PDB", surged("", ""), "waits", "surge"},
	{"a surge of each replica", func(s *stage) { s.replicas("w1 w1 w2", "replicas: 3", ""); s.guard(3); s.drain.Surge = true }, "waits, waits", "surge"},
	{"no surge where none is needed", func(s *stage) { s.replicas("w1 w2", "replicas: 2", ""); s.guard(1); s.drain.Surge = true }, "moves", ""},
	{"no surge with Recreate", surged("strategy: {type: Recreate}", ""), noSurge, "Recreate"},
	{"no surge with maxSurge 0", surged("strategy: {rollingUpdate: {maxSurge: 0%}}", ""), noSurge, "maxSurge: 0"},
	{"no surge of a StatefulSet", func(s *stage) { s.statefulSet(""); s.member("w1", ""); s.guard(1); s.drain.Surge = true }, noSurge, "StatefulSet"},
	{"no surge with a single-writer claim", surged("", claim), noSurge, "the volume data"},
	{"no surge with a disk", surged("", "volumes: [{name: lun, iscsi: {}}]"), noSurge, "the volume lun"},
	{"a surge with a shared claim", surged("", claim, func(s *stage) { s.SharedClaims = map[string]bool{"shop/data": true} }), "waits", "surge"},
	{"no surge past an operator's PDB", surged("", "", func(s *stage) { s.PDBs[0].Owner = "Database main" }), "waits not-yet", "Database main"},
	{"no surge out of a Service", surged("", "", func(s *stage) { s.service("web, pod-template-hash: 5f", "") }), noSurge, "selects the label"},
	{"no surge of a pinned pod", surged("", onW1), noSurge, "matches only w1"},
	{"no surge beside its own anti-affinity", surged("", "nodeSelector: {zone: a}, "+affinity("podAntiAffinity", "web", "zone", "")), noSurge, "anti-affinity"},
	{"no surge over a quota", surged("", "", func(s *stage) { s.Replacements = map[types.UID]kube.Objection{"web": {OverQuota: true}} }), noSurge, "ResourceQuota"},
}

func inWindows(size int, set func(*stage)) func(*stage) {
	return func(s *stage) {
		set(s)
		all := []string{"w1", "w2", "w3"}
		s.drain = Drain{Nodes: all, Window: Window{Groups: [][]string{all}, Size: size}}
	}
}

func halfFull(s *stage) { s.run("web", "w1 w2 w3", cores(2)) }

var windowStories = []story{
	{"room for one node", inWindows(1, halfFull), "moves, moves, moves", ""},
	{"no room for two", inWindows(2, halfFull), "returns no-room, returns no-room, moves", ""},
	{"auto makes nothing worse", inWindows(Auto, halfFull), "moves, moves, moves", ""},
	{"a pod's only other node may be out, though it is not next", inWindows(2, func(s *stage) {
		s.Nodes[1].Labels["zone"], s.Nodes[2].Labels["zone"] = "b", "a"
		s.run("web", "w1", "nodeSelector: {zone: a}")
	}), "returns no-room", "cordoned (w3)"},
	{"two nodes wait for each other", inWindows(2, func(s *stage) {
		s.run("big", "w3", cores(4))
		s.run("web", "w1 w1 w2 w2", cores(1))
		s.guard(4)
	}), "returns no-room, blocked exhausted, blocked exhausted, blocked exhausted, returns no-room", ""},
	{"pinned members take turns within the window", inWindows(3, func(s *stage) {
		for _, node := range []string{"w1", "w2", "w3"} {
			s.run("db", node, "nodeSelector: {"+host+": "+node+"}")
		}
		s.guard(2)
	}), "returns pinned, returns pinned, returns pinned", ""},
}

func TestATroubleNamesTheOptionThatEndsIt(t *testing.T) {
	for want, set := range map[Remedy]func(*stage){
		BySurge:           func(s *stage) { s.replicas("w1", "", ""); s.guard(1) },
		BySmallerWindow:   inWindows(2, halfFull),
		ByPreStopHook:     served("terminationGracePeriodSeconds: 30, containers: [{name: c, readinessProbe: {}}]", ""),
		ByReadinessProbe:  served("terminationGracePeriodSeconds: 30, containers: [{name: c, lifecycle: {preStop: {}}}]", ""),
		ByGracePeriod:     served("terminationGracePeriodSeconds: 0, containers: [{name: c, readinessProbe: {}}]", ""),
		ByGracePeriodFlag: func(s *stage) { served(graceful, "")(s); s.drain.GracePeriod = new(int64(0)) },
		0:                 func(s *stage) { s.replicas("w1", "strategy: {type: Recreate}", ""); s.guard(1) },
	} {
		s := newStage(t)
		set(s)
		if got := Of(s.Cluster, s.drain)[0].Troubles; len(got) != 1 || got[0].Remedy != want {
			t.Errorf("got %+v, want the remedy %d", got, want)
		}
	}
}
