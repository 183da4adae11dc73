package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/prepare"
)

// slowStart is how long a pod may be pending without a reason before that counts as a failure so far.
const slowStart = 30 * time.Second

// testedNode is a node with its test pod: the one to verify, or one to compare it with.
type testedNode struct {
	s       *cluster.Survey
	host    host.Host
	pod     kube.TestPod
	port    uint16 // each pod has its own, so that two with one address are not taken for each other
	began   time.Time
	state   kube.TestPodState
	results Results
	stop    func() // ends the pod's echo server
}

func (n *testedNode) name() string { return n.pod.Node.Name }

func (n *testedNode) running() bool { return n.state.IP != "" }

// settled reports whether the pod runs, or is known not to.
func (n *testedNode) settled() bool {
	_, known := n.results[StartsPod]
	return known
}

// note keeps a pass: a node need show each thing only once.
func (n *testedNode) note(test Test, err error) {
	if !n.results.passes(test) {
		n.results[test] = err
	}
}

// start takes the pod one step towards running, and does not wait.
func (n *testedNode) start(ctx context.Context) (err error) {
	if n.running() {
		return nil
	}
	if n.pod.Image == "" {
		if n.pod.Image, err = pauseImage(ctx, n.s, n.host, n.pod.Node); err != nil {
			return err
		}
		n.began = time.Now()
	}
	if n.state, err = n.s.API.EnsureTestPod(ctx, n.pod); err != nil {
		return err
	}
	switch {
	case n.running():
		n.note(StartsPod, nil)
		if n.stop, err = n.host.EchoInPod(ctx, n.state.UID, n.port); err != nil {
			n.stop()
			n.state.IP = "" // the next round looks at the pod again
		}
	case n.state.Problem != nil:
		n.note(StartsPod, n.state.Problem)
	case time.Since(n.began) > slowStart && !n.settled():
		n.note(StartsPod, errors.New("the test pod stays Pending"))
	}
	return err
}

// test runs the tests that the node can, against the other nodes' pods.
func (n *testedNode) test(ctx context.Context, to host.Destinations, all []*testedNode, timeout time.Duration) error {
	if !n.results.passes(KubeletAnswers) {
		n.note(KubeletAnswers, n.s.API.ReachKubelet(ctx, n.name()))
	}
	if !n.running() {
		return nil
	}
	for _, other := range all {
		if address, err := netip.ParseAddr(other.state.IP); err == nil && other != n {
			to.Pods = append(to.Pods, netip.AddrPortFrom(address, other.port))
		}
	}
	reach, err := n.host.ReachFromPod(ctx, n.state.UID, to, timeout)
	if err != nil {
		return err
	}
	if len(to.Pods) > 0 {
		n.note(ReachesPod, reach.Pod)
	}
	n.note(ReachesService, reach.Service)
	n.note(Resolves, reach.DNS)
	return nil
}

func (n *testedNode) close() {
	if n.stop != nil {
		n.stop()
	}
}

// pauseImage is the image of the node's sandboxes, which it has even where it cannot pull.
// For a runtime other than containerd it is the one that kubeadm expects there.
func pauseImage(ctx context.Context, s *cluster.Survey, h host.Host, node kube.Node) (string, error) {
	if strings.HasPrefix(node.Runtime, "containerd:") {
		setup, err := h.Setup(ctx, nil, nil)
		if err != nil {
			return "", err
		}
		if image := prepare.Sandbox(setup); image != "" {
			return image, nil
		}
	}
	f, err := h.Probe(ctx)
	if err != nil {
		return "", err
	}
	config, err := s.Facts.Kubeadm.At(f.Binary(host.Kubeadm).Version)
	if err != nil {
		return "", err
	}
	rendering, err := h.Render(ctx, f.Path(host.Kubeadm), config.Text(), host.ImageList)
	if image := rendering.Images().Of("pause"); image != "" {
		return image, nil
	}
	return "", cmp.Or(err, fmt.Errorf("kubeadm on %s names no pause image: %s", node.Name, rendering.Refused))
}
