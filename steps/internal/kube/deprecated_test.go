package kube

import (
	"fmt"
	"strings"
	"testing"
)

func TestDeprecatedAPIsAreThoseWithARemovalRelease(t *testing.T) {
	samples, err := parseMetric(strings.NewReader(`# TYPE apiserver_requested_deprecated_apis gauge
apiserver_requested_deprecated_apis{group="",removed_release="",resource="endpoints",subresource="",version="v1"} 1
apiserver_requested_deprecated_apis{group="flowcontrol.apiserver.k8s.io",removed_release="1.32",resource="flowschemas",subresource="",version="v1beta3"} 1
another_metric{removed_release="1.30"} 1
`), deprecatedMetric)
	if got, want := fmt.Sprint(deprecatedAPIs(samples)), "[{flowcontrol.apiserver.k8s.io/v1beta3/flowschemas v1.32.0}]"; err != nil || got != want {
		t.Errorf("got %s and %v, want %s", got, err, want)
	}
}
