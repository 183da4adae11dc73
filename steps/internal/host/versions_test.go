package host

import (
	"testing"

	"kwiz/steps/internal/release"
)

func TestAProgramIsAskedAgainOnlyOnceItHasChanged(t *testing.T) {
	s := newSandbox(t, "stat")
	s.stub("/tools/uname", "echo x86_64")
	s.host.Versions = new(Versions)
	s.put("/version", "v1.33.4")
	s.stub("/tools/kubeadm", "cat "+s.root+"/version")
	want := func(version string) {
		t.Helper()
		if got := s.probe().Binaries[Kubeadm].Version; got != release.Reported(version) {
			t.Errorf("kubeadm is %s, want %s", got, version)
		}
	}
	want("v1.33.4")
	s.put("/version", "v9.9.9")
	want("v1.33.4")
	s.stub("/tools/kubeadm", "echo v1.34.3")
	want("v1.34.3")
}
