//go:build full

package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"kwiz/testdata/lab"
	"kwiz/testdata/lab/probe"
)

// TestNoFailedRequest has clients of web and of the API running through each kind of maintenance.
func TestNoFailedRequest(t *testing.T) {
	layout := lab.Balanced.Between(lab.OldVersion, lab.NewVersion)
	layout.Spares = []lab.Host{"cp4"}
	c := start(t, layout)
	c.ssh(lab.Balancer, "echo '  server cp4 10.77.0.14:6443' >>/etc/haproxy/haproxy.cfg; systemctl reload haproxy")
	c.callFromW1("web")
	c.inTurn([]step{
		{"drain", drainUnnoticed},
		{"all-replicas-on-one-node", allReplicasOnOneNode},
		{"surge", surgeUnnoticed},
		{"surge-is-undone", surgeIsUndone},
		{"surge-is-not-tried", surgeIsNotTried},
		{"replace-control-plane", func(c cluster) {
			c.callFromW1("web")
			c.unnoticed("node", "replace", "cp1", "cp4", "--address", lab.Host("cp4").Address())
			c.wantRemoved("cp1")
		}},
		{"upgrade", func(c cluster) {
			c.layout.ControlPlanes = c.controlPlanes()
			// Six downloads at once stall every member, since the hosts share one disk. So they come first.
			run := c.launch("upgrade", lab.NewVersion)
			run.until(starts("snapshot/etcd/snapshot"))
			c.wantExit(exitInterrupted, run.signal(syscall.SIGINT))
			syscall.Sync()
			c.unnoticed("upgrade", lab.NewVersion)
			c.wantUpgraded()
			c.wantNothingLeft()
		}},
		{"rolling-reboot", func(c cluster) {
			syscall.Sync() // else the first host to go down flushes the whole machine's disk, and stalls every member
			// w1 has the client.
			c.unnoticed("node", "reboot", "--selector=kubernetes.io/hostname!=w1", "--max-unavailable=auto")
			c.wantCordoned()
			c.wantNothingLeft()
		}},
	})
}

// callFromW1 has a pod that no drain evicts call a Service 50 times a second. It replaces the one before, since two
// cores carry no more beside the cluster. DNS is left to the visitors on all nodes: Go's resolver would have a hundred
// of this pod's requests share one lookup that has to be sent again.
func (c cluster) callFromW1(service string) {
	address := strings.TrimSpace(c.kubectl("get", "service", service, "--output=jsonpath={.spec.clusterIP}"))
	c.kubectl("delete", "daemonset", "--namespace=probe", "caller", "--ignore-not-found", "--cascade=foreground")
	c.apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: caller, namespace: probe}, spec: {
  selector: {matchLabels: {client: caller}}, template: {metadata: {labels: {client: caller, k8s-app: visitor}}, spec: {
    nodeSelector: {kubernetes.io/hostname: w1}, tolerations: [{operator: Exists}], containers: [{name: c, image: %q,
      args: [visit, "http://%s/", "10.77.0.1:8125", caller, 20ms]}]}}}}`, lab.WebImage, address))
	c.must(c.lab.AwaitTraffic(c.Context(), []lab.Host{"caller"}))
}

// unnoticed runs kwiz, and requires that no request to a Service or to the API fails until web has recovered.
func (c cluster) unnoticed(args ...string) (out string) {
	c.Helper()
	c.must(c.lab.AwaitWeb(c.Context()))
	var calls probe.Calls
	report, err := probe.During(c.Context(), c.lab, nil, func() (err error) {
		calls, err = probe.CallDuring(c.Context(), c.lab, lab.Balancer, func() {
			out = c.kwiz(exitDone, append(args, "--yes")...)
			c.must(c.lab.AwaitWeb(c.Context()))
		})
		return err
	})
	c.must(err)
	c.Logf("RESULT %s: %.0f s; %v; %v", strings.Join(args, " "), report.Elapsed.Seconds(), report.Traffic, calls)
	if made := report.Traffic.Answered["caller"]; float64(made) < 45*report.Elapsed.Seconds() {
		c.Errorf("only %d requests to web were answered in %v", made, report.Elapsed)
	}
	if report.Traffic.Failures() > 0 || len(calls.Failures) > 0 {
		c.Error("requests have failed")
	}
	return out
}

func drainUnnoticed(c cluster) {
	if out := c.unnoticed("drain", "w1"); strings.Contains(out, "drops-requests") {
		c.Error("the forecast expects web to drop requests")
	}
	c.wantDrained("w1")
	c.kwiz(exitDone, "uncordon", "w1", "--yes")
}

// wellBehaved is a Deployment behind a Service, whose pods take three seconds to be ready and shut down properly.
func wellBehaved(name string, replicas int, strategy string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {replicas: %[2]d, strategy: {type: %[3]s},
  selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: c, image: %[4]q,
    readinessProbe: {httpGet: {port: 8080}, initialDelaySeconds: 3, periodSeconds: 1, timeoutSeconds: 5},
    lifecycle: {preStop: {sleep: {seconds: 3}}}}]}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: %[1]s}, spec: {selector: {app: %[1]s}, ports: [{port: 80, targetPort: 8080}]}}
`, name, replicas, strategy, lab.WebImage)
}

// deployOnW2 starts a workload whose pods are all on w2, and may go elsewhere. The returned function deletes it.
func (c cluster) deployOnW2(name, manifest string) (remove func()) {
	c.kubectl("cordon", "w1", "w3")
	c.apply(manifest)
	c.kubectl("rollout", "status", "deployment/"+name, "--timeout=2m")
	c.kubectl("uncordon", "w1", "w3")
	return func() {
		c.kubectl("delete", "deployment,service,pdb,hpa", name, "--ignore-not-found", "--cascade=foreground")
		c.kubectl("uncordon", "w2")
	}
}

func allReplicasOnOneNode(c cluster) {
	defer c.deployOnW2("pair", wellBehaved("pair", 2, "RollingUpdate"))()
	c.callFromW1("pair")
	c.wantText(c.unnoticed("drain", "w2"), "last ready replica")
	c.wantDrained("w2")
}

func noEvictions(name string) string {
	return fmt.Sprintf("---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s}, spec: {maxUnavailable: 0, selector: {matchLabels: {app: %[1]s}}}}\n", name)
}

// surgeUnnoticed has an autoscaler that holds the replicas at one, and a controller that reverts every edit.
func surgeUnnoticed(c cluster) {
	const autoscaler = `---
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: solo}, spec: {minReplicas: 1, maxReplicas: 1,
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: solo}}}
`
	defer c.deployOnW2("solo", wellBehaved("solo", 1, "RollingUpdate")+autoscaler)()
	defer c.deployOnW2("strict", wellBehaved("strict", 2, "RollingUpdate")+noEvictions("strict"))()
	c.callFromW1("solo")
	refusal := c.kwiz(exitRefused, "drain", "w2", "--yes")
	for _, words := range []string{"only-replica", "budget-never", "Pass --surge"} {
		c.wantText(refusal, words)
	}

	specs := func() string {
		return c.kubectl("get", "deployments,replicasets,pdb", "--output=jsonpath={range .items[*]}{.metadata.name} {.metadata.generation} {.metadata.annotations}{end}")
	}
	before := specs()
	c.unnoticed("drain", "w2", "--surge")
	c.wantDrained("w2")
	if after := specs(); after != before { // so there was nothing to revert, or to scale back
		c.Errorf("the surge has edited a workload: from\n%s\nto\n%s", before, after)
	}
	c.wantOwnedPods("solo", 1)
	c.wantOwnedPods("strict", 2)
}

// wantOwnedPods waits until the workload has so many pods, each its ReplicaSet's and without a mark of kwiz's.
func (c cluster) wantOwnedPods(name string, count int) {
	c.Helper()
	const each = "{.metadata.ownerReferences[*].controller}{.metadata.annotations},"
	c.awaitKubectl(strings.Repeat("true,", count), "get", "pods", "--selector=app="+name, "--output=jsonpath={range .items[*]}"+each+"{end}")
	if strays := c.kubectl("get", "pods", "--selector=app="+name+",!pod-template-hash", "--output=name"); strays != "" {
		c.Errorf("without their label: %s", strays)
	}
}

// surgeIsUndone ends a surge in every way while its replacement is not ready. The old pod must stay, and be alone.
func surgeIsUndone(c cluster) {
	defer c.deployOnW2("slow", strings.Replace(wellBehaved("slow", 1, "RollingUpdate"), "initialDelaySeconds: 3", "initialDelaySeconds: 15", 1))()
	pods := func() string { return c.kubectl("get", "pods", "--selector=app=slow", "--output=name") }
	old := pods()
	drain := []string{"drain", "w2", "--surge", "--pod-selector=app=slow", "--yes"}
	endWith := func(signal syscall.Signal) {
		cmd := c.kwizCommand(drain...)
		c.must(cmd.Start())
		c.awaitKubectl("xx", "get", "pods", "--selector=app=slow", "--output=go-template={{range .items}}x{{end}}")
		c.must(cmd.Process.Signal(signal))
		_ = cmd.Wait()
	}
	for name, end := range map[string]func(){
		"timeout":   func() { c.wantText(c.kwiz(exitFailed, append(drain, "--timeout=3s")...), "is not ready") },
		"interrupt": func() { endWith(syscall.SIGINT) },
		"kill, abort": func() {
			endWith(syscall.SIGKILL)
			c.wantText(c.kwiz(exitDone, "check", "w2"), "surge-unfinished")
			c.kwiz(exitDone, "resume", "--abort", "--yes")
		},
	} {
		end()
		c.wantOwnedPods("slow", 1)
		c.wantCordoned()
		if now := pods(); now != old {
			c.Fatalf("after %s, %s has taken the place of %s", name, now, old)
		}
	}
	endWith(syscall.SIGKILL)
	c.kwiz(exitDone, "resume", "--yes")
	c.wantOwnedPods("slow", 1)
	if pods() == old {
		c.Error("the resumed drain has left the old pod")
	}
}

func surgeIsNotTried(c cluster) {
	defer c.deployOnW2("alone", wellBehaved("alone", 1, "Recreate")+noEvictions("alone"))()
	c.awaitPDB("alone")
	c.changesNothing(exitRefused, "no surge, because the Deployment has the Recreate strategy", "drain", "w2", "--surge", "--yes")
	c.wantOwnedPods("alone", 1)
}
