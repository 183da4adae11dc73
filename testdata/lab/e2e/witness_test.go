package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"kwiz/testdata/lab"
)

// state describes everything that a run which changes nothing must leave alone.
func (c cluster) state() string {
	c.Helper()
	var text strings.Builder
	nodes := c.nodes()
	for _, h := range slices.Sorted(maps.Keys(nodes)) {
		fmt.Fprintf(&text, "node %s %s cordoned=%t\n", h, nodes[h].Version, nodes[h].Cordoned)
		if nodes[h].Ready {
			fmt.Fprintln(&text, c.ssh(h, `stat -c '%n %s %Y' /etc/kubernetes/*.conf $(find /usr/local/bin /usr/bin /opt /etc/kubernetes \
				-type f '(' -name 'kube*' -path '*/bin/*' -o -name '*.yaml' -path '*/manifests/*' ')' | sort)`))
		}
	}
	fmt.Fprintln(&text, "etcd", c.etcdMembers())
	fmt.Fprintln(&text, c.kubectl("get", "secrets", "--namespace=kube-system", "--output=name"))
	return text.String() + c.config()
}

func (c cluster) wantState(before string) {
	c.Helper()
	if after := c.state(); after != before {
		c.Errorf("the cluster changed from\n%s\nto\n%s", before, after)
	}
}

func (c cluster) etcdMembers() []lab.EtcdMember {
	c.Helper()
	members, err := c.lab.EtcdMembers(c.Context(), c.controlPlanes()[0])
	c.must(err)
	slices.SortFunc(members, func(a, b lab.EtcdMember) int { return strings.Compare(string(a.Name), string(b.Name)) })
	return members
}

// wantVoters requires that etcd's members are the cluster's control planes, and that each of them votes and answers.
func (c cluster) wantVoters() {
	c.Helper()
	var want []lab.EtcdMember
	for _, h := range c.controlPlanes() {
		want = append(want, lab.EtcdMember{Name: h})
		_, err := c.lab.EtcdMembers(c.Context(), h)
		c.must(err)
	}
	if got := c.etcdMembers(); !slices.Equal(got, want) {
		c.Errorf("etcd's members are %+v, want %+v", got, want)
	}
}

func (c cluster) controlPlanes() []lab.Host {
	c.Helper()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.nodes())), func(h lab.Host) bool { return !h.IsControlPlane() })
}

// wantJoined waits for nothing: when kwiz says that it is done, it must be.
func (c cluster) wantJoined(h lab.Host) {
	c.Helper()
	if node := c.nodes()[h]; !node.Ready || node.Cordoned || node.Version != c.layout.Start() {
		c.Fatalf("node %s is %+v, want it Ready and schedulable at %s", h, node, c.layout.Start())
	}
	c.ssh(h, "systemctl is-active kubelet; systemctl is-enabled kubelet")
	if h.IsControlPlane() {
		c.wantAPIServer(h, c.layout.Start())
	}
	c.wantVoters()
	c.wantListed(h, true)
	c.wantNothingLeft()
}

func (c cluster) wantRemoved(h lab.Host) {
	c.Helper()
	if node, ok := c.nodes()[h]; ok {
		c.Fatalf("node %s is still there: %+v", h, node)
	}
	if left := c.ssh(h, `pgrep -l '^(kubelet|etcd|kube-apiserver)$' || true
		ls -d /etc/kubernetes/*.conf /etc/kubernetes/manifests/* /etc/kubernetes/pki/*.key /var/lib/etcd/member 2>/dev/null || true`); left != "" {
		c.Errorf("left on %s:\n%s", h, left)
	}
	c.wantVoters()
	c.wantListed(h, false)
}

func (c cluster) wantDrained(h lab.Host) {
	c.Helper()
	c.wantCordoned(h)
	pods, err := c.lab.Pods(c.Context(), "--all-namespaces", "--field-selector=spec.nodeName="+string(h), "--selector=k8s-app notin (kube-proxy,visitor)")
	c.must(err)
	if len(pods) > 0 {
		c.Errorf("%s still has %v", h, pods)
	}
}

// wantCordoned requires that these nodes are cordoned, and no others.
func (c cluster) wantCordoned(hosts ...lab.Host) {
	c.Helper()
	for h, node := range c.nodes() {
		if want := slices.Contains(hosts, h); node.Cordoned != want {
			c.Errorf("%s: cordoned is %t, want %t", h, node.Cordoned, want)
		}
	}
}

// wantServices requires that a pod on every node finds web by its name, and reaches it through its Service.
func (c cluster) wantServices() {
	c.Helper()
	c.must(c.lab.AwaitTraffic(c.Context(), slices.Collect(maps.Keys(c.nodes()))))
}

// wantUpgraded requires that all is at the layout's last release.
func (c cluster) wantUpgraded() {
	c.Helper()
	for h, node := range c.nodes() {
		if !node.Ready || node.Version != c.layout.Last() {
			c.Errorf("node %s is %+v, want it Ready at %s", h, node, c.layout.Last())
		}
		if got := c.ssh(h, "kubeadm version -o short"); got != c.layout.Last() {
			c.Errorf("%s has kubeadm %s, want %s", h, got, c.layout.Last())
		}
		if h.IsControlPlane() {
			c.wantAPIServer(h, c.layout.Last())
		}
	}
	c.wantVoters()
}

func (c cluster) wantAPIServer(h lab.Host, version string) {
	c.Helper()
	var got struct{ GitVersion string }
	c.must(json.Unmarshal([]byte(c.kubectl("get", "--raw=/version", "--server=https://"+h.Address()+":6443")), &got))
	if got.GitVersion != version {
		c.Errorf("%s's API server is %s, want %s", h, got.GitVersion, version)
	}
}

// kubeletServers says which API server each kubelet is told to use, and by which files.
func (c cluster) kubeletServers() map[lab.Host]string {
	c.Helper()
	servers := map[lab.Host]string{}
	for h := range c.nodes() {
		servers[h] = c.ssh(h, "grep -o 'server: .*' /etc/kubernetes/kubelet.conf; ps -C kubelet -o args= | grep -o -e '--kubeconfig=[^ ]*'")
	}
	return servers
}

// wantListed checks whether kwiz.yaml has h.
func (c cluster) wantListed(h lab.Host, want bool) {
	c.Helper()
	config := c.config()
	if strings.Contains(config, "name: "+string(h)) != want || strings.Contains(config, h.Address()) != want {
		c.Errorf("kwiz.yaml should list %s: %t; it is\n%s", h, want, config)
	}
}

var comment = regexp.MustCompile(`#.*`)

// keepsComments checks, when the returned function is called, that kwiz.yaml still has the comments of now.
func (c cluster) keepsComments() func() {
	c.Helper()
	want := comment.FindAllString(c.config(), -1)
	return func() {
		c.Helper()
		if got := comment.FindAllString(c.config(), -1); !slices.Equal(got, want) {
			c.Errorf("kwiz.yaml's comments are %q, want %q", got, want)
		}
	}
}

// wantNothingLeft requires that no token, lock or mark of a run remains. The lab starts with no Secret in kube-system.
func (c cluster) wantNothingLeft() {
	c.Helper()
	left := c.kubectl("get", "secrets", "--namespace=kube-system", "--output=name") +
		c.kubectl("get", "lease", "kwiz", "--namespace=kube-system", "--output=name", "--ignore-not-found") +
		c.kubectl("get", "pods", "--namespace=kube-system", "--output=name", "--selector=kwiz/verify")
	if left != "" {
		c.Errorf("left in kube-system:\n%s", left)
	}
	if marks := c.kubectl("get", "nodes", "--output=jsonpath={.items[*].metadata.annotations}{.items[*].spec.taints}"); strings.Contains(marks, "kwiz/") {
		c.Errorf("left on the nodes: %s", marks)
	}
}
