package evict

import (
	"testing"

	"kwiz/steps/internal/kube"
)

func TestADrainLosesOnlyWhatWasAllowedOrShown(t *testing.T) {
	bare := kube.NodePods{Pods: []kube.Pod{{Namespace: "lab", Name: "bare", Bare: true}}}
	withData := kube.NodePods{Pods: []kube.Pod{{Namespace: "lab", Name: "scratch", EmptyDir: true}}}
	ordinary := kube.NodePods{Pods: []kube.Pod{{Namespace: "shop", Name: "web"}}}
	for _, c := range []struct {
		name                     string
		allow                    []string
		shown                    kube.NodePods // at the review
		refusesBare, refusesData bool
	}{
		{"nothing", nil, kube.NodePods{}, true, true},
		{"other findings", []string{"swap-on"}, ordinary, true, true},
		{"bare pods are allowed", []string{"bare-pods"}, kube.NodePods{}, false, true},
		{"emptyDir data was shown", nil, withData, true, false},
	} {
		d := &Facts{Nodes: []string{"w1"}, Pods: map[string]kube.NodePods{"w1": c.shown}, allow: c.allow}
		if err := d.guardLosses("w1", bare); (err != nil) != c.refusesBare {
			t.Errorf("%s: for a bare pod, got %v", c.name, err)
		}
		if err := d.guardLosses("w1", withData); (err != nil) != c.refusesData {
			t.Errorf("%s: for a pod with emptyDir data, got %v", c.name, err)
		}
	}
}
