package host

import (
	"strings"
	"testing"
)

const (
	overrideFile = "/run/systemd/system/kubelet.service.d/zz-kwiz-detour.conf"
	unitFile     = "/etc/systemd/system/kubelet.service"
)

func TestEnableKubeletWritesAUnitOnlyIfThereIsNone(t *testing.T) {
	s := newSandbox(t)
	s.stub("/tools/systemctl", "")
	must(t, s.host.EnableKubelet(t.Context(), &Facts{State: State{KubeletUnit: true}}))
	equal(t, "wrote a second unit", s.exists(unitFile), false)
	equal(t, "calls", s.content("/calls"), "systemctl enable --no-reload --quiet kubelet\nsystemctl daemon-reload\n")

	must(t, s.host.EnableKubelet(t.Context(), lacking()))
	if unit := s.content(unitFile); !strings.Contains(unit, "\nExecStart=/usr/bin/kubelet --") {
		t.Errorf("the unit does not start the host's kubelet:\n%s", unit)
	}
}

func TestAPIOverrideOfAPackagedKubelet(t *testing.T) {
	const (
		command = "/usr/bin/kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS"
		own     = "clusters:\n- cluster:\n    server: https://[fd00::1]:6443\n  name: default\n"
		copied  = "/run/kwiz/kubelet.conf"
	)
	s := newSandbox(t)
	s.stub("/tools/systemctl", `[ "$1" != show ] || echo 'ExecStart={ path=/usr/bin/kubelet ; argv[]=`+command+` ; ignore_errors=no ; pid=7 }'`)
	s.put(KubeletConf, own)

	must(t, s.host.RestartKubelet(t.Context(), "https://[fd00::2]:6443"))
	equal(t, "drop-in", s.content(overrideFile), "[Service]\nExecStart=\nExecStart="+command+" --kubeconfig=."+copied+"\n")
	equal(t, "copy", s.content(copied), strings.Replace(own, "::1", "::2", 1))
	equal(t, "copy's mode", s.mode(copied), 0o600)
	equal(t, "the kubelet's own file", s.content(KubeletConf), own)

	must(t, s.host.RestartKubelet(t.Context(), ""))
	equal(t, "the API override is left", s.exists(overrideFile) || s.exists(copied), false)
	const restart = "systemctl daemon-reload\nsystemctl restart kubelet\n"
	equal(t, "calls", s.content("/calls"), "systemctl show kubelet -p ExecStart\n"+restart+restart)
}

func TestAKubeletFromBinariesGetsItsDirectoryForStaticPods(t *testing.T) {
	s := newStubbedHost(t)
	must(t, s.host.EnableKubelet(t.Context(), new(Facts)))
	equal(t, Manifests, s.exists(Manifests), true)
}
