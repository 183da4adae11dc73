package host

import (
	"reflect"
	"testing"
)

func TestInspect(t *testing.T) {
	s := newSandbox(t, "find")
	s.mkdir("/run")
	s.put("/proc/mounts", "cgroup /sys/fs/cgroup/memory cgroup rw,memory 0 0\n")
	s.put("/etc/cni/net.d/10-calico.conflist", "")
	s.put("/etc/default/kubelet", "# --cloud-config\nKUBELET_EXTRA_ARGS=\"--node-labels=a--b=c --v 2\"\n")
	s.stub("/tools/systemctl", `printf 'ExecStart={ argv[]=kubelet --config=x }\nEnvironmentFiles=./etc/default/kubelet (ignore_errors=yes)\n'`)
	s.stub("/tools/df", `printf 'Filesystem\n/dev/sda 9 7 2\n'`)
	s.stub("/tools/du", "echo 5 data")
	s.stub("/usr/local/bin/kubeadm", `[ "$3" = etcd ] && echo "error: no" >&2 && exit 1; cat "$6" >"$KUBEADM_INIT_DRYRUN_DIR/kube-scheduler.yaml"`)

	got, err := s.host.Inspect(t.Context(), &Facts{}, []byte("config"), "/var/lib/etcd")
	must(t, err)
	want := &Inspection{
		CgroupV1: true, Networks: []string{"10-calico.conflist"},
		KubeletFlags:    []Flag{{"config", "kubelet.service"}, {"node-labels", "/etc/default/kubelet"}},
		FreeForBinaries: 2048, FreeForBackups: 2048, EtcdSize: 5120,
		Manifests: map[string][]byte{"kube-scheduler": []byte("config\n")}, Unrendered: "error: no",
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	equal(t, "left in /run", s.list("/run"), "")
}
