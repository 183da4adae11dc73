package release

import (
	"slices"
	"testing"
)

func TestOf(t *testing.T) {
	for _, c := range []struct {
		name, version     string
		minor             int
		kubeadmAPI, pause string
		removedFlags      []string
	}{
		{"the first row", "v1.29.15", 29, "v1beta3", "3.9", nil},
		{"a row that changes other fields", "v1.30.0", 30, "v1beta3", "3.9", []string{"azure-container-registry-config"}},
		{"fields carry over, and removed flags do not", "v1.32.4", 32, "v1beta4", "3.10", nil},
		{"a row that changes nothing", "v1.33.0", 33, "v1beta4", "3.10", nil},
		{"a row that changes one of them", "v1.34.3", 34, "v1beta4", "3.10.1", []string{"cloud-config", "register-schedulable"}},
		{"removed flags do not add up", "v1.35.0", 35, "v1beta4", "3.10.1", []string{"pod-infra-container-image"}},
	} {
		got := Of(Reported(c.version))
		if got.Minor != c.minor || got.KubeadmAPI != c.kubeadmAPI || got.Pause != c.pause || !slices.Equal(got.RemovedKubeletFlags, c.removedFlags) {
			t.Errorf("%s: Of(%s) = %+v", c.name, c.version, got)
		}
	}
}

func TestOutsideTheTableTheNearestRowApplies(t *testing.T) {
	for v, want := range map[Version]Version{{}: Oldest, {1, Oldest.Minor - 1, 9}: Oldest, Newest.NextMinor(): Newest} {
		if got := Of(v).Minor; got != want.Minor {
			t.Errorf("Of(%q) is the row of 1.%d, want 1.%d", v, got, want.Minor)
		}
	}
}

func TestSince(t *testing.T) {
	for _, c := range []struct {
		name    string
		matches func(Kubernetes) bool
		want    int
	}{
		{"every row", func(Kubernetes) bool { return true }, Oldest.Minor},
		{"no row", func(Kubernetes) bool { return false }, 0},
		{"a field that carries over", func(k Kubernetes) bool { return k.SkipsAddons }, 32},
		{"a removed flag", func(k Kubernetes) bool { return slices.Contains(k.RemovedKubeletFlags, "cloud-config") }, 34},
	} {
		if got := Since(c.matches); got != c.want {
			t.Errorf("%s: got %d, want %d", c.name, got, c.want)
		}
	}
}
