package runbook

import (
	"context"
	"fmt"
	"strings"

	"kwiz/testdata/lab"
)

// operator types commands until one fails, and from then on does nothing.
type operator struct {
	ctx context.Context
	lab *lab.Lab
	err error
}

func (o *operator) on(h lab.Host, script string) (out string) {
	if o.err == nil {
		out, o.err = o.lab.SSH(o.ctx, h, script)
	}
	return out
}

func (o *operator) kubectl(args ...string) {
	if o.err == nil {
		_, o.err = o.lab.Kubectl(o.ctx, args...)
	}
}

func (o *operator) install(h lab.Host, version string, programs ...string) {
	o.on(h, fmt.Sprintf(`cd /usr/local/bin
		for name in %s; do
			url=%s/release/%s/bin/linux/amd64/$name
			curl -fsS -o .$name $url
			echo "$(curl -fsS $url.sha256) .$name" | sha256sum --check --quiet
			chmod +x .$name
			mv .$name $name
		done`, strings.Join(programs, " "), lab.Mirror, version))
}

// installAll makes a bare host ready for kubeadm.
func (o *operator) installAll(h lab.Host, version string) {
	o.install(h, version, "kubeadm", "kubelet", "kubectl")
	o.on(h, "cat >/etc/systemd/system/kubelet.service <<'END'\n"+lab.KubeletUnit+"END\nsystemctl enable -q kubelet")
}

func (o *operator) kubeadmUpgrade(h lab.Host, version string) {
	o.install(h, version, "kubeadm")
	if h == first {
		o.on(h, "kubeadm upgrade apply -y "+version+" "+lab.IgnoreCgroupV1)
	} else {
		o.on(h, "kubeadm upgrade node "+lab.IgnoreCgroupV1)
	}
}

func (o *operator) drain(h lab.Host) {
	o.kubectl("drain", string(h), "--ignore-daemonsets", "--delete-emptydir-data", "--timeout=10m")
}

func (o *operator) await(h lab.Host, condition string) {
	o.kubectl("wait", "node/"+string(h), "--for="+condition, "--timeout=2m")
}

// testPod runs a pod on h that ends once it has reached web by its Service's name.
func (o *operator) testPod(h lab.Host) {
	overrides := `--overrides={"spec":{"nodeName":"` + string(h) + `","tolerations":[{"operator":"Exists"}]}}`
	o.kubectl("run", "test", "--image="+lab.WebImage, "--restart=Never", overrides, "--", "reach", "http://web.default.svc.cluster.local./")
	o.kubectl("wait", "pod/test", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=2m")
	o.kubectl("delete", "pod/test")
}

// awaitSteady waits for ten good answers in a row from h's API server,
// because a new kubelet restarts the static pods some seconds after its node reports Ready.
func (o *operator) awaitSteady(h lab.Host) {
	o.on(h, `good=0
		for _ in $(seq 300); do
			if curl -fsk -m 1 -o /dev/null https://localhost:6443/readyz; then good=$((good + 1)); else good=0; fi
			if [ $good -ge 10 ]; then exit; fi
			sleep 1
		done
		exit 1`)
}
