package drift

import (
	"strings"
	"testing"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/yaml"

	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
)

const defaultPod = `spec:
  containers:
  - name: etcd
    image: registry.example:5000/etcd:3.5.21-0
    command: [etcd, --data-dir=/data, --initial-cluster=cp1=a, --snapshot-count=10000]
    resources: {requests: {cpu: 100m}}
    livenessProbe: {httpGet: {port: 2381}, failureThreshold: 8}
    volumeMounts: [{name: data, mountPath: /data}, {name: certs, mountPath: /certs}]
`

// with is defaultPod after some replacements.
func with(t *testing.T, pairs ...string) []byte {
	t.Helper()
	text := strings.NewReplacer(pairs...).Replace(defaultPod)
	if len(pairs) > 0 && text == defaultPod {
		t.Fatalf("%q changes nothing", pairs)
	}
	return []byte(text)
}

func summary(changes Changes) string {
	var parts []string
	for _, c := range changes {
		parts = append(parts, string(c.Outcome)+" "+strings.Join(Changes{c}.Diff(), " "))
	}
	return strings.Join(parts, "; ")
}

func TestCompare(t *testing.T) {
	early, late := time.Unix(1, 0), time.Unix(2, 0)
	var (
		fileLast    = History{Modified: late, ConfigMap: kube.Update{Time: early}}
		configLast  = History{Modified: early, ConfigMap: kube.Update{Time: late}}
		untouched   = History{Modified: early, Untouched: true, ConfigMap: kube.Update{Time: late}}
		kubeadmLast = History{Modified: early, ConfigMap: kube.Update{Time: late, ByKubeadm: true}}
		keptBefore  = untouched
		five, six   = []string{"=10000", "=5"}, []string{"=10000", "=6"}
	)
	edit := Change{Path: Path{"spec", "containers", "etcd", "command", "--snapshot-count"}, Live: []any{"--snapshot-count=5"}}
	keptBefore.Earlier = map[string]Outcome{edit.id("etcd.yaml"): Kept}
	const keptFive = "kept - --snapshot-count=6 + --snapshot-count=5"

	for _, c := range []struct {
		name        string
		live, stock []string
		history     History
		want        string
	}{
		{"layout, a tag and a join", []string{"spec:\n", "# mine\nspec:  \n", "21-0", "32-0", "cp1=a", "cp2=b"}, nil, configLast, ""},
		{"a flag in two words", []string{"=10000", ", 10000"}, nil, configLast, ""},
		{"a mount that kubeadm would add", []string{", {name: certs, mountPath: /certs}", ""}, nil, configLast, ""},
		{"a flag added", []string{"[etcd,", "[etcd, --quota=8,"}, nil, untouched, "kept + --quota=8"},
		{"a flag taken out", []string{", --snapshot-count=10000", ""}, nil, untouched, "kept - --snapshot-count=10000"},
		{"a probe", []string{": 8}", ": 9}"}, nil, untouched, "kept - livenessProbe.failureThreshold: 8 + livenessProbe.failureThreshold: 9"},
		{"a flag that is pending", nil, []string{"[etcd,", "[etcd, --quota=8,"}, fileLast, "pending + --quota=8"},
		{"a default that is to change", nil, six, configLast, "pending - --snapshot-count=10000 + --snapshot-count=6"},
		{"a value that is to change", five, six, untouched, "pending - --snapshot-count=5 + --snapshot-count=6"},
		{"an edit of a configured value", five, six, fileLast, keptFive},
		{"the same, after an upgrade has begun", five, six, kubeadmLast, keptFive},
		{"the same, after one has kept it", five, six, keptBefore, keptFive},
		{"an edit, and then another value in the ConfigMap", five, six, configLast, "lost - --snapshot-count=5 + --snapshot-count=6"},
		{"a member's data stays where it is", nil, []string{"dir=/data", "dir=/new"}, untouched, "kept - --data-dir=/new + --data-dir=/data"},
		{"another registry", []string{"registry.example:5000", "mine"}, nil, fileLast, "lost - image: mine/etcd + image: registry.example:5000/etcd"},
		{
			"secrets",
			[]string{"    resources:", "    env: [{name: A, value: \"hunter2\\nhunter2\"}]\n    resources:", "[etcd,", "[etcd, --client-secret=hunter2,"},
			nil, fileLast, "kept + --client-secret=…; kept + env[A].value: … + env[A].value: …",
		},
	} {
		changes, err := Compare("etcd.yaml", Versions{with(t, c.live...), with(t, c.stock...), with(t)}, c.history)
		if got := summary(changes); got != c.want || err != nil {
			t.Errorf("%s: got %q and %v, want %q", c.name, got, err, c.want)
		}
	}
}

// wantPatched holds the patch for the next version's file to the way in which kubeadm applies it.
func wantPatched(t *testing.T, file *File, next, want []byte, apply func(doc, patch []byte) ([]byte, error)) {
	t.Helper()
	var err error
	if file.Changes, err = Compare(file.Path, file.Versions, History{}); err != nil {
		t.Fatal(err)
	}
	_, patch, err := file.patch(next)
	if err != nil {
		t.Fatal(err)
	}
	doc, _ := yaml.YAMLToJSON(next)
	patched, err := apply(doc, patch)
	got, _ := parse(patched)
	wanted, _ := parse(want)
	if wrong := differences(got, wanted); err != nil || wrong != nil {
		t.Errorf("the patch %s gives %v and leaves %s", patch, err, summary(wrong))
	}
}

func TestAPatchCarriesEditsToTheNextManifest(t *testing.T) {
	edits := []string{
		", --snapshot-count=10000", ", --quota=8", "cpu: 100m", "cpu: 2", "httpGet: {port: 2381}", "exec: {command: [sh]}",
		"[{name: data,", "[{name: audit, mountPath: /audit}, {name: data,",
		"spec:\n  containers:\n", "spec:\n  volumes: [{name: audit, emptyDir: {}}]\n  containers:\n  - {name: kms, image: kms, args: [b, a]}\n",
	}
	next := []string{"3.5.21", "3.6.5", "[etcd,", "[etcd, --new=1,"}
	file := &File{Program: "etcd", Versions: Versions{with(t, edits...), with(t), with(t)}}
	wantPatched(t, file, with(t, next...), with(t, append(edits, next...)...), func(doc, patch []byte) ([]byte, error) {
		return strategicpatch.StrategicMergePatch(doc, patch, corev1.Pod{})
	})
}

func TestAPatchCarriesEditsToTheNextKubeletConfig(t *testing.T) {
	const stock = "{clusterDNS: [a], syncFrequency: 0s, rotateCertificates: true, imageMinimumGCAge: 5m0s}"
	live := "{clusterDNS: [b], evictionHard: {memory.available: 1Gi}, failSwapOn: false, imageMinimumGCAge: 5m}"
	file := &File{Path: host.KubeletConfig, Versions: Versions{[]byte(live), []byte(stock), []byte(stock)}}
	wantPatched(t, file, []byte("{new: 1, "+stock[1:]), []byte("{new: 1, syncFrequency: 0s, "+live[1:]), jsonpatch.MergePatch)
}

func TestAnEmptyEvictionHardIsAnEdit(t *testing.T) {
	const live, byDefault = "{evictionHard: {}, memorySwap: {}, port: 1}", "{port: 1}"
	for _, stock := range []string{byDefault, "{evictionHard: {nodefs.available: 5%}, port: 1}"} {
		file := &File{Path: host.KubeletConfig, Versions: Versions{[]byte(live), []byte(stock), []byte(byDefault)}}
		wantPatched(t, file, []byte(stock), []byte("{evictionHard: {}, port: 1}"), jsonpatch.MergePatch)
		if got, want := summary(file.Changes), "kept + evictionHard: {}"; got != want {
			t.Errorf("against %s: got %q, want %q", stock, got, want)
		}
	}
}

func TestAnObjectsBookkeepingIsNoEdit(t *testing.T) {
	const stock = `{metadata: {name: coredns}, spec: {replicas: 2, template: {spec: {containers: [{name: coredns, image: a}]}}}}`
	const live = `{metadata: {name: coredns, uid: u, labels: {a: b}, annotations: {deployment.kubernetes.io/revision: "3"}},
  status: {replicas: 5}, spec: {replicas: 5, template: {spec: {containers: [{name: coredns, image: b}]}}}}`
	changes, err := compareObject(kube.Ref{Name: "coredns"}, []byte(live), []byte(stock))
	if got, want := summary(changes), "kept + metadata.labels.a: b"; got != want || err != nil {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}
