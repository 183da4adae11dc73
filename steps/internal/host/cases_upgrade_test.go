package host

import "time"

const vipPod = `spec: {containers: [{name: vip, image: v, volumeMounts: [{name: a, mountPath: /a}]}],
  volumes: [{name: a, hostPath: {path: /etc/kubernetes/admin.conf}}]}`

// runningVIP arranges the container of vipPod, with a child, and a process of the host's that names the same file.
func runningVIP(s *sandbox) {
	const cgroup = "0::/kubepods.slice/kubepods-pod0123456789abcdef0123456789abcdef.slice/cri-containerd-1.scope\n"
	for id, parent := range map[int]string{10: "1", 12: "10"} {
		s.process(id, 1, "vip")
		dir := map[int]string{10: "/proc/10", 12: "/proc/12"}[id]
		s.put(dir+"/cgroup", cgroup)
		s.put(dir+"/status", "PPid:\t"+parent+"\n")
		s.put(dir+"/mountinfo", "1 2 8:1 / / rw\n3 1 8:1 /etc/kubernetes/admin.conf//deleted /a rw\n")
	}
	s.process(20, 1, "kubectl", "--kubeconfig="+AdminConf)
	s.mkdir("/var/log/pods/kube-system_vip-cp1_0123456789abcdef0123456789abcdef")
	s.quietStub("/on-signal", `rm proc/10/stat && mv proc/10 proc/11 && printf 'PPid:\t11\n' >proc/12/status
		echo "11 (vip) S 1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 999999999 0" >proc/11/stat`)
	for file := range s.files() {
		s.age(file, 2*time.Hour)
	}
}

func (c *caller) consumer() Consumer {
	c.t.Helper()
	all, err := c.Consumers(c.ctx, AdminConf, "/etc/kubernetes/super-admin.conf")
	if must(c.t, err); len(all) != 1 {
		c.t.Fatalf("the consumers are %+v", all)
	}
	return all[0]
}

var consumersCase = scriptCase{
	scripts: "consumers end-consumer", name: "a container is stale from a change until its restart",
	before: tree{Manifests + "/vip.yaml": vipPod, AdminConf: "old"},
	call: func(c *caller) {
		old := c.consumer()
		c.note(old.Namespace, old.Pod, old.IsStatic, old.Stale, c.Recertify(c.ctx, AdminConf, []byte("new"), noon))
		c.eventually(func() bool { return c.consumer().Stale })
		c.note(c.EndConsumer(c.ctx, old), c.consumer().Stale)
	},
	want:    "kube-system | vip-cp1 | true | false | false",
	changes: tree{AdminConf: "new", OldCertificates(noon) + AdminConf: "old"},
	arrange: runningVIP, ran: "kill -TERM 10",
}

var rehearseCase = scriptCase{
	scripts: "rehearse", name: "gives kubeadm its files, and leaves none", inCluster: true,
	call: func(c *caller) {
		r := Rehearsal{[]string{"node", "--dry-run"}, []byte("hunter2"), Files{"etcd.json": []byte("{}"), "empty": nil}}
		c.note(c.Rehearse(c.ctx, kubeadmPath, r))
	},
	arrange: func(s *sandbox) {
		s.quietStub(kubeadmPath, `echo $1 $2 $3 $(cat "${4#*=}") $(ls "${5#*=}") >>calls; touch "$KUBEADM_UPGRADE_DRYRUN_DIR/x"`)
	},
	ran: "upgrade node --dry-run hunter2 empty etcd.json",
}
