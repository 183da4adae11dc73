package host

import (
	"fmt"
	"testing"
)

func TestInspect(t *testing.T) {
	s := newSandbox(t)
	s.put("/proc/mounts", "cgroup /sys/fs/cgroup/memory cgroup rw,memory 0 0\n")
	s.put("/etc/cni/net.d/10-calico.conflist", "")
	s.stub("/tools/systemctl", `printf '%s\n' 'ExecStart={ path=kubelet ; argv[]=kubelet $OWN $EXTRA ; ignore_errors=no }' \
		'Environment="OWN=--config=x --v=1"' "EnvironmentFiles=$PWD/etc/default/kubelet (ignore_errors=yes)" \
		"EnvironmentFiles=$PWD/absent (ignore_errors=yes)"`)
	s.put("/etc/default/kubelet", "# EXTRA=--cloud-config\nEXTRA=--node-labels=a=b --v 2\n")
	s.stub("/tools/df", `printf 'Filesystem\n/dev/sda 9 7 2\n'`)

	in, err := s.host.Inspect(t.Context(), &Facts{})
	must(t, err)
	args, _ := in.Kubelet.NextStart(in.KubeletFiles)
	equal(t, "the next start", fmt.Sprintf("%q", args), `["kubelet" "--config=x" "--v=1" "--node-labels=a=b" "--v" "2"]`)
	equal(t, "the rest", fmt.Sprint(in.CgroupV1, in.Networks, in.FreeForBinaries), "true [10-calico.conflist] 2048")
}

func TestRenderGivesKubeadmsRefusal(t *testing.T) {
	s := newSandbox(t)
	s.mkdir("/run")
	s.stub(kubeadmPath, `printf 'W1 a warning\nerror: Old is not a valid feature name\nTo see the stack trace...\n' >&2; exit 1`)
	rendered, err := s.host.Render(t.Context(), kubeadmPath, nil, EtcdManifest)
	must(t, err)
	equal(t, "refused", rendered.Refused, "Old is not a valid feature name")
	equal(t, "left in /run", s.list("/run"), "")

	_, err = s.host.Render(t.Context(), downloaded+"/kubeadm", nil, EtcdManifest)
	failsWith(t, err, "cannot run")
}
