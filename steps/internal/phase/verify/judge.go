package verify

import (
	"maps"
	"slices"

	"kwiz/engine/event"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/lists"
)

// Test is one thing that a node must show.
type Test struct{ name, failure string }

// The tests.
var (
	StartsPod      = Test{"start a pod", "a pod does not start"}
	ReachesPod     = Test{"pod to pod", "a pod cannot reach a pod on another node"}
	ReachesService = Test{"pod to Service", "a pod cannot reach the Service kubernetes"}
	Resolves       = Test{"DNS", "DNS does not work in a pod"}
	KubeletAnswers = Test{"API server to kubelet", "the API server cannot reach the kubelet"}
)

func (t Test) item(result error) event.Item {
	if result != nil {
		return event.Item{Name: t.name, State: "failed", Detail: result.Error()}
	}
	return event.Item{Name: t.name, State: "passed", Done: true}
}

var tests = []Test{StartsPod, ReachesPod, ReachesService, Resolves, KubeletAnswers}

// Results holds why a node fails each test, or nil where it passes. A test that could not be run is absent.
type Results map[Test]error

func (r Results) passes(test Test) bool {
	err, ran := r[test]
	return ran && err == nil
}

// Judge tells a node's own failures from the cluster's, by the results of other nodes.
func Judge(node string, own Results, others map[string]Results) (fs finding.List) {
	names := slices.Sorted(maps.Keys(others))
	for _, test := range tests {
		passing := lists.Filter(names, func(name string) bool { return others[name].passes(test) })
		failing := lists.Filter(names, func(name string) bool { return others[name][test] != nil })
		switch err := own[test]; {
		case err == nil:
		case len(passing) > 0:
			fs.Add(finding.VerifyFailed, node, "%s (%v), unlike on %s", test.failure, err, finding.Some(passing))
		case len(failing) > 0:
			fs.Add(finding.ClusterFails, node, "%s, on every node that was tested", test.failure)
		case test == StartsPod:
			fs.Add(finding.VerifyFailed, node, "%s (%v)", test.failure, err)
		default:
			fs.Add(finding.NotVerified, node, "%s (%v), and there is no other node to compare with", test.failure, err)
		}
	}
	return fs
}
