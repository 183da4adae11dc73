package release

import (
	"testing"
)

func TestOf(t *testing.T) {
	for _, c := range []struct {
		name, version     string
		minor             int
		kubeadmAPI, pause string
	}{
		{"the first row", "v1.29.15", 29, "v1beta3", "3.9"},
		{"a row that changes other fields", "v1.30.0", 30, "v1beta3", "3.9"},
		{"fields carry over", "v1.32.4", 32, "v1beta4", "3.10"},
		{"a row that changes nothing", "v1.33.0", 33, "v1beta4", "3.10"},
		{"a row that changes one of them", "v1.34.3", 34, "v1beta4", "3.10.1"},
	} {
		got := Of(Reported(c.version))
		if got.Minor != c.minor || got.KubeadmAPI != c.kubeadmAPI || got.Pause != c.pause {
			t.Errorf("%s: Of(%s) = %+v", c.name, c.version, got)
		}
	}
}

func TestOutsideTheTableTheNearestRowApplies(t *testing.T) {
	for v, want := range map[Version]Version{{}: Oldest, {1, Oldest.Minor - 1, 9}: Oldest, {1, 99, 0}: {1, 38, 0}} {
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
		{"a field that carries over", func(k Kubernetes) bool { return k.UpgradePhases }, 32},
	} {
		if got := Since(c.matches); got != c.want {
			t.Errorf("%s: got %d, want %d", c.name, got, c.want)
		}
	}
}

func TestEveryPatchOfTheNewestMinorIsSupportedAndNoLaterOne(t *testing.T) {
	if !IsSupported(Version{1, Newest.Minor, 99}) || IsSupported(Newest.NextMinor()) || IsSupported(Version{2, 0, 0}) {
		t.Error("the supported versions do not end with the newest minor")
	}
}
