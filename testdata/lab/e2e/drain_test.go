//go:build full

package e2e

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"kwiz/testdata/lab"
)

// TestDrainsAsTheyCome drains pods that operators, webhooks and Jobs have a say in. Each subtest has its own pods.
func TestDrainsAsTheyCome(t *testing.T) {
	c := start(t, lab.Small)
	for _, s := range []step{
		{"operator", operatorMovesThePrimary},
		{"operator-asleep", operatorDoesNothing},
		{"role-label", roleIsALabel},
		{"on-request", webhookActsOnTheRequest},
		{"slow-webhook", webhookIsSlow},
		{"jobs", jobsFailAsForecast},
		{"wait-for-jobs", jobIsLeftToFinish},
		{"guarded-job", jobOutlastsItsPDB},
		{"grace", podUsesItsGrace},
		{"statefulset", statefulSetHoldsItsPods},
		{"namesake", namesakeIsLeftAlone},
		{"own-webhook", webhookGuardsItsOwnPod},
		{"pod-security", replacementIsForbidden},
	} {
		c.subtest(s.name, s.test)
	}
}

// sleeper is a pod's spec that sleeps with the host's own program, since the lab's images have none.
func sleeper(seconds int) string {
	return fmt.Sprintf(`restartPolicy: Never, terminationGracePeriodSeconds: 1,
  containers: [{name: c, image: %q, command: [/usr/bin/sleep, "%d"],
    volumeMounts: [{name: usr, mountPath: /usr}, {name: lib, mountPath: /lib}, {name: lib64, mountPath: /lib64}]}],
  volumes: [{name: usr, hostPath: {path: /usr}}, {name: lib, hostPath: {path: /usr/lib}}, {name: lib64, hostPath: {path: /usr/lib64}}]`,
		lab.WebImage, seconds)
}

const (
	webContainer = `containers: [{name: c, image: "` + lab.WebImage + `"}]`
	keepOne      = `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: NAME}, spec: {minAvailable: 1, selector: {matchLabels: {trial: NAME, %s}}}}`
)

func trialTemplate(spec string) string {
	return "template: {metadata: {labels: {trial: NAME}}, spec: {" + spec + "}}"
}

func trialWorkload(kind, fields, spec string) string {
	return "{apiVersion: apps/v1, kind: " + kind + ", metadata: {name: NAME}, spec: {selector: {matchLabels: {trial: NAME}}, " + trialTemplate(spec) + ", " + fields + "}}"
}

func trialJob(fields string, seconds int) string {
	return "{apiVersion: batch/v1, kind: Job, metadata: {name: NAME}, spec: {" + trialTemplate(sleeper(seconds)) + ", " + fields + "}}"
}

// runOnW1 applies objects in which NAME stands for the name, and returns the command that drains their pods alone.
func (c cluster) runOnW1(name string, pods int, objects ...string) (drain []string) {
	c.kubectl("uncordon", "w1")
	c.kubectl("cordon", "w2")
	c.apply(strings.ReplaceAll(strings.Join(objects, "\n---\n"), "NAME", name))
	c.awaitKubectl(strings.Repeat("True", pods), "get", "pods", "--selector=trial="+name,
		`--output=jsonpath={range .items[*]}{.status.conditions[?(@.type=="Ready")].status}{end}`)
	c.kubectl("uncordon", "w2")
	return []string{"drain", "w1", "--pod-selector=trial=" + name, "--yes"}
}

func (c cluster) awaitKubectl(want string, args ...string) {
	c.Helper()
	c.must(lab.Await(c.Context(), strings.Join(args, " "), time.Minute, func() error {
		if got, err := c.lab.Kubectl(c.Context(), args...); err != nil || got != want {
			return errors.Join(err, fmt.Errorf("got %q, want %q", got, want))
		}
		return nil
	}))
}

func (c cluster) awaitPDB(name string) {
	c.awaitKubectl("1 0", "get", "pdb", name, "--output=jsonpath={.status.currentHealthy} {.status.disruptionsAllowed}")
}

func (c cluster) wantNoneOnW1(name string) {
	c.Helper()
	if left := c.kubectl("get", "pods", "--selector=trial="+name, "--field-selector=spec.nodeName=w1", "--output=name"); left != "" {
		c.Errorf("w1 still has %s", left)
	}
}

// onceCordoned runs kubectl as an operator would, and returns a function that waits for that.
func (c cluster) onceCordoned(args ...string) (wait func()) {
	done := make(chan error, 1)
	go func() {
		_, err := c.lab.Kubectl(c.Context(), "wait", "node/w1", "--for=jsonpath={.spec.unschedulable}=true", "--timeout=1m")
		if err == nil {
			_, err = c.lab.Kubectl(c.Context(), args...)
		}
		done <- err
	}()
	return func() { c.must(<-done) }
}

// runPrimary starts a pod that an operator has put on w1 by name. A ConfigMap stands in for its custom resource.
func (c cluster) runPrimary(name string) (drain []string) {
	uid := c.kubectl("create", "configmap", name, "--output=jsonpath={.metadata.uid}")
	drain = c.runOnW1(name, 1, fmt.Sprintf(keepOne, "role: primary"), `{apiVersion: v1, kind: Pod, metadata: {name: NAME, labels: {trial: NAME, role: primary},
  ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: NAME, uid: `+uid+`, controller: true}]}, spec: {nodeName: w1, `+webContainer+`}}`)
	c.awaitPDB(name)
	return drain
}

func operatorMovesThePrimary(c cluster) {
	drain := c.runPrimary("db")
	defer c.onceCordoned("delete", "pdb", "db")()
	c.kwiz(exitDone, drain...)
	c.wantNoneOnW1("db")
}

func operatorDoesNothing(c cluster) {
	c.wantText(c.kwiz(exitFailed, append(c.runPrimary("asleep"), "--timeout=4s")...), "the controller of ConfigMap asleep has not released")
	c.wantCordoned()
	c.kwiz(exitDone, "resume", "--abort", "--yes")
}

func roleIsALabel(c cluster) {
	drain := c.runOnW1("patroni", 1, trialWorkload("StatefulSet", "", webContainer), fmt.Sprintf(keepOne, "role: primary"))
	c.kubectl("label", "pod", "patroni-0", "role=primary")
	c.awaitPDB("patroni")
	defer c.onceCordoned("label", "--overwrite", "pod", "patroni-0", "role=replica")()
	c.kwiz(exitDone, drain...)
	c.wantNoneOnW1("patroni")
}

type admission func(ctx context.Context, pod string, dryRun bool)

// startWebhook serves in the hub, and allows each request once act has returned.
func (c cluster) startWebhook(act admission) (address, caBundle string) {
	const hub = "10.77.0.1"
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review struct {
			Request struct {
				UID, Name string
				DryRun    bool
			}
		}
		if json.NewDecoder(r.Body).Decode(&review) == nil {
			act(r.Context(), review.Request.Name, review.Request.DryRun)
		}
		_, _ = fmt.Fprintf(w, `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":%q,"allowed":true}}`, review.Request.UID)
	}))
	c.must(server.Listener.Close())
	var err error
	server.Listener, err = c.lab.Listen(hub + ":0")
	c.must(err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{c.selfSigned(hub)}}
	server.StartTLS()
	c.Cleanup(server.Close)
	return server.Listener.Addr().String(), base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

// registerWebhook does so until the test ends.
func (c cluster) registerWebhook(resource, fields string) {
	c.apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: hub}, webhooks: [{
  name: hub.lab.invalid, sideEffects: NoneOnDryRun, timeoutSeconds: 30, admissionReviewVersions: [v1], ` + fields + `,
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [` + resource + `]}]}]}`)
	c.Cleanup(func() {
		_, err := c.lab.Kubectl(context.Background(), "delete", "validatingwebhookconfiguration", "hub")
		c.must(err)
	})
}

// serveWebhook returns once the API server sends it evictions.
func (c cluster) serveWebhook(act admission) {
	var called atomic.Bool
	address, ca := c.startWebhook(func(ctx context.Context, pod string, dryRun bool) {
		if called.Swap(true) {
			act(ctx, pod, dryRun)
		}
	})
	c.registerWebhook("pods/eviction", fmt.Sprintf(`clientConfig: {url: "https://%s", caBundle: %s}`, address, ca))
	c.must(lab.Await(c.Context(), "the webhook", time.Minute, func() error {
		evict := c.lab.KubectlCommand(c.Context(), "create", "--raw=/api/v1/namespaces/default/pods/nobody/eviction", "--filename=-")
		evict.Stdin = strings.NewReader(`{"apiVersion":"policy/v1","kind":"Eviction","metadata":{"name":"nobody"}}`)
		if out, _ := evict.CombinedOutput(); !called.Load() {
			return fmt.Errorf("an eviction gets: %s", out)
		}
		return nil
	}))
}

func (c cluster) selfSigned(address string) tls.Certificate {
	public, key, err := ed25519.GenerateKey(nil)
	c.must(err)
	spec := &x509.Certificate{IPAddresses: []net.IP{net.ParseIP(address)}, DNSNames: []string{"gate.default.svc"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, spec, spec, public, key)
	c.must(err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}

func webhookActsOnTheRequest(c cluster) {
	drain := c.runOnW1("vm", 1, trialWorkload("Deployment", "", webContainer), fmt.Sprintf(keepOne, ""))
	c.awaitPDB("vm")
	c.wantText(c.kwiz(exitRefused, drain...), "budget-never")
	c.serveWebhook(func(ctx context.Context, pod string, dryRun bool) {
		if !dryRun {
			_, _ = c.lab.Kubectl(ctx, "delete", "pod", pod, "--wait=false") // the drain fails without it
		}
	})
	c.kwiz(exitDone, drain...)
	c.wantNoneOnW1("vm")
}

func webhookIsSlow(c cluster) {
	drain := c.runOnW1("slow", 3, trialWorkload("Deployment", "replicas: 3", webContainer))
	c.serveWebhook(func(ctx context.Context, _ string, _ bool) {
		select {
		case <-time.After(20 * time.Second):
		case <-ctx.Done():
		}
	})
	c.wantText(c.kwiz(exitDone, append(drain, "--timeout=90s")...), "a webhook may be slow")
	c.wantNoneOnW1("slow")
}

const jobsEnd = `--output=jsonpath={.status.conditions[?(@.type=="Failed")].reason}{.status.conditions[?(@.type=="Complete")].type}`

// jobsFailAsForecast holds the forecast against the real Job controller.
func jobsFailAsForecast(c cluster) {
	const onDisruption = "podFailurePolicy: {rules: [{onPodConditions: [{type: DisruptionTarget}], action: %s}]}"
	for name, want := range map[string]struct{ fields, failure string }{
		"no-retry":   {"backoffLimit: 0", "BackoffLimitExceeded"},
		"one-retry":  {"backoffLimit: 1", ""},
		"ignores":    {"backoffLimit: 0, " + fmt.Sprintf(onDisruption, "Ignore"), ""},
		"disrupted":  {fmt.Sprintf(onDisruption, "FailJob"), "PodFailurePolicy"},
		"exit-code":  {"podFailurePolicy: {rules: [{onExitCodes: {operator: NotIn, values: [42]}, action: FailJob}]}", "PodFailurePolicy"},
		"last-index": {"completionMode: Indexed, completions: 1, backoffLimitPerIndex: 0", "FailedIndexes"},
	} {
		drain := c.runOnW1(name, 1, trialJob(want.fields, 900))
		if want.failure == "" {
			c.kwiz(exitDone, drain...)
			c.awaitKubectl("w2", "get", "pods", "--selector=trial="+name, "--output=jsonpath={..nodeName}")
			continue
		}
		c.wantText(c.kwiz(exitRefused, drain...), "job-fails")
		c.kwiz(exitDone, append(drain, "--allow=job-fails")...)
		c.awaitKubectl(want.failure, "get", "job", name, jobsEnd)
	}
}

func jobIsLeftToFinish(c cluster) {
	drain := c.runOnW1("backup", 1, trialJob("backoffLimit: 0", 15))
	c.wantText(c.kwiz(exitDone, append(drain, "--wait-for-jobs")...), "the drain waits for")
	c.awaitKubectl("Complete", "get", "job", "backup", jobsEnd)
}

func jobOutlastsItsPDB(c cluster) {
	drain := c.runOnW1("guarded", 1, trialJob("backoffLimit: 0", 15), fmt.Sprintf(keepOne, ""))
	c.awaitPDB("guarded")
	c.wantText(c.kwiz(exitDone, drain...), "until it finishes")
	c.awaitKubectl("Complete", "get", "job", "guarded", jobsEnd)
}

func podUsesItsGrace(c cluster) {
	const spec = `terminationGracePeriodSeconds: 1200, containers: [{name: c, image: "` + lab.WebImage + `", lifecycle: {preStop: {sleep: {seconds: 10}}}}]`
	drain := c.runOnW1("grace", 1, trialWorkload("Deployment", "", spec))
	c.wantText(c.kwiz(exitDone, append(drain, "--dry-run")...), "the drain's timeout is raised to 22m0s")
	c.wantText(c.kwiz(exitFailed, append(drain, "--timeout=3s")...), "the grace period of 20m0s is not over")
	c.kwiz(exitDone, drain...)
	c.wantNoneOnW1("grace")
}

// statefulSetHoldsItsPods has an update wait for a deletion, and then a member wait for the one that this has stranded.
func statefulSetHoldsItsPods(c cluster) {
	drain := c.runOnW1("held", 2, trialWorkload("StatefulSet", "replicas: 2, updateStrategy: {type: OnDelete}", webContainer))
	c.kubectl("patch", "statefulset", "held", `--patch={"spec":{"template":{"spec":{"nodeSelector":{"lab.invalid/none":"x"}}}}}`)
	c.awaitKubectl("2", "get", "statefulset", "held", "--output=jsonpath={.status.observedGeneration}")
	out := c.kwiz(exitRefused, drain...)
	c.wantText(out, "new-revision")
	c.wantText(out, "the StatefulSet replaces the pod only when held-0 is ready")
	// Evicted, held-0 would stay until held-1 has been created again, as the last ready replica.
	c.kwiz(exitDone, append(drain, "--allow=pinned-pods,statefulset-waits", "--disable-eviction")...)
	c.awaitKubectl("held-0 Unschedulable", "get", "pods", "--selector=trial=held", "--output=jsonpath={.items[*].metadata.name} {..conditions[0].reason}")
}

// namesakeIsLeftAlone has an operator delete a guarded pod, which comes back on w2 under the same name.
func namesakeIsLeftAlone(c cluster) {
	drain := c.runOnW1("named", 1, trialWorkload("StatefulSet", "", webContainer), fmt.Sprintf(keepOne, "role: primary"))
	c.kubectl("label", "pod", "named-0", "role=primary")
	c.awaitPDB("named")
	defer c.onceCordoned("delete", "pod", "named-0")()
	c.kwiz(exitDone, append(drain, "--timeout=1m")...)
	c.awaitKubectl("w2 Running", "get", "pod", "named-0", "--output=jsonpath={.spec.nodeName} {.status.phase}{.metadata.deletionTimestamp}")
	if scheduled := c.kubectl("get", "events", "--field-selector=involvedObject.name=named-0,reason=Scheduled", "--output=name"); len(strings.Fields(scheduled)) != 2 {
		c.Errorf("named-0 was not started exactly twice:\n%s", scheduled)
	}
}

// webhookGuardsItsOwnPod has the only pod behind a webhook on w1. The pod's port leads on to the hub, which answers for it.
func webhookGuardsItsOwnPod(c cluster) {
	address, ca := c.startWebhook(func(context.Context, string, bool) {})
	c.ssh("w1", "systemd-run --unit=gate systemd-socket-activate --listen=8443 /lib/systemd/systemd-socket-proxyd "+address)
	drain := c.runOnW1("gate", 1, trialWorkload("Deployment", "", "hostNetwork: true, "+webContainer),
		"{apiVersion: v1, kind: Service, metadata: {name: NAME}, spec: {selector: {trial: NAME}, ports: [{port: 443, targetPort: 8443}]}}")
	c.registerWebhook("pods", "objectSelector: {matchLabels: {trial: gate}}, clientConfig: {service: {namespace: default, name: gate}, caBundle: "+ca+"}")
	c.awaitKubectl("pod/probe", "run", "probe", "--image="+lab.WebImage, "--labels=trial=gate", "--dry-run=server", "--output=name")
	c.wantText(c.kwiz(exitDone, drain...), "only this pod serves the webhook hub.lab.invalid")
	c.wantNoneOnW1("gate")
}

// replacementIsForbidden tightens the namespace's Pod Security level, which leaves the running pod alone.
func replacementIsForbidden(c cluster) {
	const enforce = "pod-security.kubernetes.io/enforce"
	drain := c.runOnW1("lax", 1, trialWorkload("Deployment", "", webContainer))
	c.kubectl("label", "namespace", "default", enforce+"=restricted")
	defer c.kubectl("label", "namespace", "default", enforce+"-")
	const failure = "violates PodSecurity"
	c.wantText(c.kwiz(exitRefused, drain...), failure)
	c.kwiz(exitDone, append(drain, "--allow=not-replaced")...)
	c.must(lab.Await(c.Context(), "the replacement to be refused", time.Minute, func() error {
		if got := c.kubectl("get", "replicasets", "--selector=trial=lax", "--output=jsonpath={..conditions[*].message}"); !strings.Contains(got, failure) {
			return fmt.Errorf("its ReplicaSet says %q", got)
		}
		return nil
	}))
}
