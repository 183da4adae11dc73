package host

import (
	"bytes"
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"kwiz/engine/remote"
)

// TestEveryKnownFailureHasItsFix has, for a line as the tools print it, words of the advice that it must get.
func TestEveryKnownFailureHasItsFix(t *testing.T) {
	for line, want := range map[string]string{
		`could not find a JWS signature in the cluster-info ConfigMap for token ID "abcdef"`:                              "creates new",
		`error downloading certs: Secret "kubeadm-certs" was not found in the "kube-system" Namespace`:                    "creates new",
		`[ERROR FileAvailable--etc-kubernetes-kubelet.conf]: /etc/kubernetes/kubelet.conf already exists`:                 "earlier install",
		`[ERROR DirAvailable--var-lib-etcd]: /var/lib/etcd is not empty`:                                                  "earlier install",
		`a Node with name "w1" and status "Ready" already exists in the cluster`:                                          "old node",
		`tls: failed to verify certificate: x509: certificate is valid for 10.96.0.1, not 192.0.2.9`:                      "add-san",
		`failed to run Kubelet: running with swap on is not supported`:                                                    "swap off",
		`runc create failed: expected cgroupsPath to be of format "slice:prefix:name"`:                                    "cgroup driver",
		`x509: certificate has expired or is not yet valid: current time 2030-01-01T00:00:00Z is before 2030-01-02`:       "which is behind",
		`x509: certificate has expired or is not yet valid: current time 2030-01-01T00:00:00Z is after 2029-01-02`:        "certs renew",
		`couldn't validate the identity of the API Server: Get "https://api:6443": proxyconnect tcp: refused`:             "no_proxy",
		`couldn't validate the identity of the API Server: Get "https://api:6443": dial tcp: connection refused`:          "endpoint",
		`unable to add a new control plane instance to a cluster that doesn't have a stable controlPlaneEndpoint address`: "Set controlPlaneEndpoint",
		`[ERROR KubeletVersion]: the kubelet version is higher than the control plane version`:                            "versions",
		`timed out waiting for the condition: static Pod hash for component kube-apiserver did not change`:                "kwiz node logs HOST",
		`[ERROR CreateJob]: Job "upgrade-health-check" in the namespace "kube-system" did not complete in 15s`:            "get events",
		`"command failed" err="failed to parse kubelet flag: unknown flag: --network-plugin"`:                             "Remove the flag",
		`E: Version '1.34.3-*' for 'kubeadm' was not found`:                                                               "each minor",
		`E: Held packages were changed and -y was used without --allow-change-held-packages.`:                             "showhold",
		`[ERROR CoreDNSUnsupportedPlugins]: start version '1.13.1' not supported`:                                         "coredns",
		`[ERROR ImagePull]: failed to pull image registry.example/etcd:3.6`:                                               "import the image",
		`error execution phase check-etcd: etcd cluster is not healthy: context deadline exceeded`:                        "which etcd member",
		`etcdserver: can only promote a learner member which is in sync with leader`:                                      "kwiz node logs HOST etcd",
		`the member has been permanently removed from the cluster`:                                                        "old data",
		`Exiting now because the waitforcert setting is set to 0.`:                                                        "puppetserver ca list",
		`etcdserver: mvcc: database space exceeded`:                                                                       "defrag",
		`tls: "192.0.2.9" does not match any of DNSNames ["e1"]`:                                                          "peer certificate",
		`unable to fetch the kubeadm-config ConfigMap: dial tcp 192.0.2.11:6443: no route to host`:                        "endpoint",

		`error execution phase preflight: couldn't validate the identity of the API Server: Unauthorized`:                                            "authentication settings",
		`unable to fetch the kubeadm-config ConfigMap: failed to get component configs: configmaps "kubelet-config" not found`:                       "Restore the ConfigMap",
		`unable to fetch the kubeadm-config ConfigMap: configmaps "kubeadm-config" is forbidden: User "system:bootstrap:abcdef" cannot get resource`: "RBAC",
		`[ERROR ExternalEtcdVersion]: Get "https://192.0.2.31:2379/version": x509: certificate is valid for e1, not 192.0.2.31`:                      "member's certificate",
		`inotify_add_watch /sys/fs/cgroup: no space left on device`:                                                                                  "max_user_watches",
		`unable to create session key: disk quota exceeded`:                                                                                          "maxkeys",
	} {
		if got := fixOf(line); !strings.Contains(got, want) {
			t.Errorf("%s\ngets %q, want %q in it", line, got, want)
		}
	}
}

func TestAnErrorThatProvesNoCauseGetsNoFix(t *testing.T) {
	for _, line := range []string{
		`unable to fetch the kubeadm-config ConfigMap: failed to get config map: Unauthorized`, // in an upgrade
		`unable to fetch the kubeadm-config ConfigMap: failed to decode cluster configuration data: unknown field`,
		`couldn't validate the identity of the API Server: client rate limiter Wait returned an error: context deadline exceeded`,
		`error execution phase check-etcd: open /etc/kubernetes/pki/etcd/ca.crt: no such file or directory`,
		`[ERROR ControlPlaneNodesReady]: there are NotReady control-planes in the cluster: [cp2]`,
	} {
		if got := fixOf(line); got != "" {
			t.Errorf("%s\ngets %q", line, got)
		}
	}
}

func fixOf(line string) string {
	for _, d := range diagnoses {
		if d.sign.MatchString(line) {
			return d.fix
		}
	}
	return ""
}

func TestAProgramEndsByItsFatalErrorOrItsLastWords(t *testing.T) {
	const (
		retry = "E0101 10:00:00.1 7 reflector.go:9] connection refused\n"
		fatal = `E0101 10:00:00.1 7 run.go:72] "command failed" err="no key"` + "\n"
		info  = "I0101 10:00:00.1 7 main.go:1] working\n"
	)
	for output, want := range map[string]string{
		retry + fatal + retry:           "no key",
		fatal + strings.Repeat(info, 9): "no key",
		retry + info:                    "connection refused",
		retry + strings.Repeat(info, 9): strings.TrimSpace(info),
		retry + "fatal error: out of memory\n" + strings.Repeat("goroutine\n", 9): "out of memory",
		"\n": "the process printed nothing",
	} {
		equal(t, output, LastError(strings.Split(output, "\n")), want)
	}
}

// recording is a host whose every script prints the same.
type recording struct {
	remote.Conn
	output []byte
	status int
}

func (r recording) Run(_ context.Context, cmd remote.Command) error {
	if _, err := io.Copy(cmd.Stdout, bytes.NewReader(r.output)); err != nil || r.status == 0 {
		return err
	}
	return &remote.ExitError{Status: r.status}
}

func TestAKubeletIsDoomedOnlyByDeathsOfOneLastingCause(t *testing.T) {
	const (
		flag   = `"command failed" err="failed to parse kubelet flag: unknown flag: --x"`
		first  = "E0101 10:00:00.000001    7 run.go:72] " + flag + "\n"
		second = "E0101 10:00:10.000002   19 run.go:72] " + flag + "\n"
		race   = `"Failed to start ContainerManager" err="device or resource busy"`
		early  = `E0101 10:00:00.1 7 run.go:72] "command failed" err="open /var/lib/kubelet/config.yaml: no such file or directory"` + "\n"
	)
	for deaths, want := range map[string]string{
		"": "", first: "", early + early: "", early + first: "", first + second + early: "", early + first + second: flag,
		strings.Repeat(race+"\n", 5): "", strings.Repeat(race+"\n", 6): race,
	} {
		if got, err := (Host{Conn: recording{output: []byte(deaths)}}).KubeletCrashLoop(t.Context(), time.Now()); got != want || err != nil {
			t.Errorf("%s: got %q (%v), want %q", deaths, got, err, want)
		}
	}
}

// FuzzAnswers holds that nothing that a host prints makes kwiz panic, or a cause run on.
func FuzzAnswers(f *testing.F) {
	for _, seed := range []string{
		"probed\narch x86_64\nclock 1\nport 0016\nprogram kubelet v1.33.4 apt:kubelet /usr/bin/kubelet\nlock 3 {}\njob join running\nstamp a:1=v1.2.3\n",
		"probed\narch a\netcd Id=etcd.service\netcd ExecStart={ path=/bin/etcd ; argv[]=/bin/etcd --name=a ; ignore_errors=no }\netcd Environment=A=\"b\n",
		"module overlay\nat-boot /etc/sysctl.d/a:net.ipv4.ip_forward=1\nfile 600 YQ== /etc/fstab\nlistener 22 sshd\n",
		"flag v kubelet.service\nmanifest etcd.yaml YQ==\n", "12 stale etcd --name a\n", "root:root:700\n", "[ERROR Port-1]: x\nerror: y",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, output []byte) {
		ctx, h := t.Context(), Host{Conn: recording{output: output}, Versions: new(Versions)}
		if facts, err := h.Survey(ctx); err == nil {
			facts.Etcd().PeerURLs()
			facts.StaticPod("kube-apiserver").Address()
			_, _ = h.Inspect(ctx, facts.Facts)
		}
		_, _ = h.Setup(ctx, nil, nil)
		_, _ = h.Details(ctx)
		_, _ = h.Access(ctx, "/etc/etcd/ca.pem")
		_, _ = h.Boot(ctx)
		_, _ = h.Processes(ctx, "etcd")
		_, _ = h.Readers(ctx, "etcd")
		_, _ = h.KubeletCrashLoop(ctx, time.Now())
		_, _ = h.Restarts(ctx, "etcd")
		_, _ = h.Render(ctx, "kubeadm", nil)
		_, _ = h.Try(ctx, "", Program{})
		_ = h.ExitCause(ctx, "", 0)
		h.Rejection(ctx, "etcd", []string{"10.0.0.4", ""}, time.Now())
		if err := (Host{Conn: recording{output: output, status: 1}}).ClearPending(ctx, Join); err == nil || len(err.Error()) > 500 {
			t.Errorf("a failure is reported as %v", err)
		}
	})
}
