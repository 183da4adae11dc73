//go:build full

package e2e

import (
	"testing"

	"kwiz/testdata/lab"
)

// TestEndpointSet takes one control plane that kubeadm made without an endpoint to three behind haproxy.
func TestEndpointSet(t *testing.T) {
	layout := lab.Small
	layout.Spares, layout.Balanced, layout.NoEndpoint, layout.To = []lab.Host{"cp2", "cp3"}, true, true, lab.OldVersion
	start(t, layout).inTurn([]step{
		{"refused", endpointMustAnswerEveryNode},
		{"first-endpoint", clusterGetsItsFirstEndpoint},
		{"three-control-planes", clusterGrowsToThree},
		{"another-port", endpointMovesToAnotherPort},
		{"first-control-plane-dies", clusterOutlivesItsFirstControlPlane},
	})
}

func endpointMustAnswerEveryNode(c cluster) {
	c.changesNothing(exitRefused, "kwiz endpoint set", addArgs("cp2", "--yes")...)
	before := c.settings()
	rule := "OUTPUT -d " + lab.Balancer.Address() + " -p tcp -j REJECT"
	c.ssh("w2", "iptables -I "+rule)
	defer c.ssh("w2", "iptables -D "+rule)
	c.changesNothing(exitRefused, "endpoint-down · w2", "endpoint", "set", lab.Balancer.Address(), "--yes")
	c.wantSettings(before)
}

// wantEndpointAt looks at all that kubeadm has written the endpoint into, and at the kubelets' connections.
func (c cluster) wantEndpointAt(address string) {
	c.Helper()
	c.wantText(c.kubeadmConfig(), "controlPlaneEndpoint: "+address)
	c.wantText(c.kubectl("get", "configmap", "cluster-info", "--namespace=kube-public", "--output=yaml"), "https://"+address)
	c.wantText(c.kubectl("get", "configmap", "kube-proxy", "--namespace=kube-system", "--output=yaml"), "https://"+address)
	for _, h := range c.layout.Workers {
		for _, program := range []string{"kubelet", "kube-proxy"} {
			c.awaitOn(h, "ss -Htnp dst "+address+" | grep -q "+program)
		}
	}
	for _, h := range c.controlPlanes() {
		c.wantText(c.ssh(h, "kubectl --kubeconfig=/etc/kubernetes/admin.conf cluster-info"), address)
	}
	c.wantServices()
}

func clusterGetsItsFirstEndpoint(c cluster) {
	processes := c.pids("etcd kube-apiserver kube-scheduler")
	c.applies("endpoint", "set", lab.Balancer.Address())
	c.wantEndpointAt(lab.Balancer.Address() + ":6443")
	if c.pids("etcd kube-apiserver kube-scheduler") != processes {
		c.Error("the control plane was restarted")
	}
}

func clusterGrowsToThree(c cluster) {
	c.ssh(lab.Balancer, `printf '  server cp%s 10.77.0.1%s:6443\n' 2 2 3 3 >>/etc/haproxy/haproxy.cfg
		sed -i 's/^  bind :6443/&\n  bind :8443/' /etc/haproxy/haproxy.cfg; systemctl reload haproxy`)
	for _, h := range c.layout.Spares {
		c.losesNoWrite([]lab.Host{lab.Balancer}, longestFailover, func() { c.gapless(exitDone, addArgs(h)...) })
		c.wantJoined(h)
	}
	c.wantVoters()
}

func endpointMovesToAnotherPort(c cluster) {
	c.applies("endpoint", "set", lab.Balancer.Address()+":8443", "--max-unavailable=2")
	c.wantEndpointAt(lab.Balancer.Address() + ":8443")
}

func clusterOutlivesItsFirstControlPlane(c cluster) {
	c.must(c.lab.FetchKubeconfig(c.Context(), "cp2"))
	c.must(c.lab.Off(c.Context(), "cp1"))
	c.awaitKubectl("ok", "get", "--raw=/readyz")
	c.runBarePod("after", "w1")
}
