package endpoint

import (
	"testing"

	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
)

func TestWhatCountsAsTheOldEndpoint(t *testing.T) {
	manifest := host.Files{host.Manifests + "/kube-apiserver.yaml": []byte("spec: {containers: [{name: kube-apiserver, image: a}]}")}
	cp1 := &cluster.Machine{Host: config.Host{Name: "cp1"}, Facts: &host.Facts{State: host.State{Files: manifest}}}
	e := &Facts{Addresses: []string{"10.0.0.3", "fd00::3"}, Cluster: &cluster.Facts{
		Machines: map[string]*cluster.Machine{"cp1": cp1}, Kubeadm: kubeadm.ClusterConfig{Endpoint: "api.example:8443"},
	}}
	pattern := e.lostPattern([]string{"cp1", "10.0.0.3", "fd00::3", "api.example"})
	for text, want := range map[string]bool{
		"10.0.0.3": true, `k8s-service-host: "10.0.0.3"`: true, "--master=https://10.0.0.3:6443": true,
		"https://api.example:8443/": true, "https://cp1:6443": true, "https://[fd00::3]:6443": true, "fd00::3": true,

		"10.0.0.31:6443": false, "110.0.0.3": false, "10.0.0.3:9100": false, "10.0.0.3:64430": false, "node: cp1": false,
		"[fd00::3]:9100": false, "my-api.example": false, "api.example.org": false,
	} {
		if pattern.MatchString(text) != want {
			t.Errorf("%s: want %t", text, want)
		}
	}
}
