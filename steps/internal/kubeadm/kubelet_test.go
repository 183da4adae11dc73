package kubeadm

import "testing"

func TestOnlyTheSandboxFlagIsTakenOut(t *testing.T) {
	for flags, want := range map[string]string{
		`KUBELET_KUBEADM_ARGS="--node-ip=192.0.2.1 --pod-infra-container-image=example/pause:3.10 --v=2"`: `KUBELET_KUBEADM_ARGS="--node-ip=192.0.2.1 --v=2"`,
		`KUBELET_KUBEADM_ARGS="--pod-infra-container-image=example/pause:3.10"`:                           `KUBELET_KUBEADM_ARGS=""`,
		`KUBELET_KUBEADM_ARGS="--cloud-provider=external"`:                                                `KUBELET_KUBEADM_ARGS="--cloud-provider=external"`,
	} {
		if got := string(WithoutSandboxFlag([]byte(flags))); got != want {
			t.Errorf("%s became %s, want %s", flags, got, want)
		}
	}
}

func TestImagesAreKnownByTheirLastName(t *testing.T) {
	all := Images{"registry.example:5000/coredns/coredns:v1.12.1", "registry.example:5000/etcd:3.6.8-0@sha256:00", "registry.example:5000/pause"}
	for component, want := range map[string]string{"coredns": "v1.12.1", "etcd": "3.6.8-0", "pause": "", "kube-proxy": ""} {
		if got := Tag(all.Of(component)); got != want {
			t.Errorf("the tag of %s is %q, want %q", component, got, want)
		}
	}
}

func TestUndoRewrite(t *testing.T) {
	const old = "KUBELET_KUBEADM_ARGS=\"--a=1 --gone=x --b 2 --c\"\n# mine\nMORE=\"--d=4\"\n"
	if SurvivesRewrite([]byte(old)) || !SurvivesRewrite([]byte("KUBELET_KUBEADM_ARGS=\"--a=1 --b=c=d\"\n")) {
		t.Error("only a line of flags with values survives")
	}
	for written, want := range map[string]string{
		"KUBELET_KUBEADM_ARGS=\"--a=1\"\n": "KUBELET_KUBEADM_ARGS=\"--a=1 --b 2 --c\"\n# mine\nMORE=\"--d=4\"\n",
		"KUBELET_KUBEADM_ARGS=\"--a=5\"\n": "KUBELET_KUBEADM_ARGS=\"--a=5\"\n",
		old:                                old,
	} {
		if got := UndoRewrite([]byte(old), []byte(written)); string(got) != want {
			t.Errorf("after %q: got %q, want %q", written, got, want)
		}
	}
}

func TestUndoingARewriteAsKubeadmReallyMakesIt(t *testing.T) {
	const old = "KUBELET_KUBEADM_ARGS=\"--pod-infra-container-image=pause:3.10 --max-open-files 5000\"\n# mine\n"
	got := UndoRewrite([]byte(old), []byte(`KUBELET_KUBEADM_ARGS="--max-open-files=5000\""`+"\n"))
	if want := "KUBELET_KUBEADM_ARGS=\" --max-open-files 5000\"\n# mine\n"; string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
