package host

import (
	"fmt"
	"strings"
	"testing"

	"kwiz/engine"
)

const aptSource = "/etc/apt/sources.list.d/k8s.list"

// withApt is a host with packages of v1.33, and an apt that shows the sources that it is given.
func withApt(t *testing.T) (*sandbox, *Facts) {
	s := newSandbox(t, "cp", "ls", "sort", "xargs", "uname")
	s.put(aptSource, strings.Replace(aptEntry, "//", "//ops:hunter2@", 1))
	s.mkdir("/var/lib/dpkg/updates")
	s.stub("/tools/apt-get", `for arg; do case $arg in *SourceParts=*) cat "${arg#*=}"/* >seen ;; esac; done
		case $* in *--download-only*) ;; *" install "*) echo "$SYSTEMD_OFFLINE" >offline; : >holds; [ ! -e busy ] || { cat busy; exit 100; } ;; esac`)
	s.stub("/tools/apt-mark", `if [ "$1" = showhold ]; then cat holds; else shift; printf '%s\n' "$@" >>holds; fi`)
	s.stub("/tools/dpkg-query", `[ "$4" != kubectl ] && echo hold ok installed`)
	s.stub("/tools/systemctl", "")
	s.put("/holds", "kubelet\n")
	f := s.probe()
	f.Binaries[Kubeadm], f.Binaries[Kubelet] = Installed{Manager: Apt, Package: "kubeadm"}, Installed{Manager: Apt, Package: "kubelet"}
	return s, f
}

func TestDownloadingPackagesLeavesTheSourceAlone(t *testing.T) {
	s, f := withApt(t)
	before := s.content(aptSource)
	for _, try := range []struct {
		depth Depth
		left  string
	}{{Ask, ""}, {Keep, "kwiz"}} {
		must(t, s.host.DownloadPackages(t.Context(), try.depth, f.Packaging(), v1343, f.Lacks(v1343)))
		equal(t, "the source that apt saw", s.content("/seen"), strings.Replace(before, "v1.33", "v1.34", 1))
		equal(t, "the host's own", s.content(aptSource), before)
		equal(t, "left in /var/cache", s.list("/var/cache"), try.left)
	}
	equal(t, "installed", s.exists("/offline"), false)
}

func TestAnInstallThatMeetsTheLockKeepsTheHoldsForTheNextTry(t *testing.T) {
	s, f := withApt(t)
	f.Files[aptSource] = []byte(f.Source(Apt).At(v1343))
	install := func() error { return s.host.InstallPackages(t.Context(), f, f.Packaging(), v1343, f.Lacks(v1343)) }
	s.put("/busy", "E: Could not get lock /var/lib/dpkg/lock-frontend. It is held by process 7\nE: Unable to acquire the dpkg frontend lock\n")
	err := install()
	failsWith(t, err, "held by process 7")
	equal(t, "passing", engine.IsRetryable(err), true)
	equal(t, "unfinished", s.probe().Installing, true)

	s.stub("/tools/apt-get", "")
	must(t, install())
	equal(t, "holds", s.content("/holds"), "kubectl\nkubelet\n")
	equal(t, "systemd was out of reach", s.content("/offline"), "1\n")
	equal(t, "unfinished", s.probe().Installing, false)
	equal(t, "left", s.list("/var/cache/kwiz"), "")
}

func TestAFailedDownloadShowsNoPassword(t *testing.T) {
	s, f := withApt(t)
	s.stub("/tools/apt-get", "echo 'E: Failed to fetch https://ops:hunter2@pkgs.example/InRelease'; echo 'proxy_password: hunter2'; exit 100")
	err := s.host.DownloadPackages(t.Context(), Ask, f.Packaging(), v1343, f.Lacks(v1343))
	failsWith(t, err, "E: Failed to fetch https://pkgs.example/InRelease")
}

func TestWhichProgramsComeAsPackages(t *testing.T) {
	f := &Facts{Binaries: map[Binary]Installed{Kubeadm: {Manager: Dnf, Package: "kubernetes-kubeadm"}, Kubelet: {Path: "/opt/kubelet"}}}
	packaged, plain := f.Packaging().Split(f, f.Lacks(v1343))
	equal(t, "split", fmt.Sprint(packaged, plain), "[kubeadm kubectl] [kubelet]")
	equal(t, "kubectl's package", f.Packaging().Names[Kubectl], "kubernetes-client")
}

func TestReceive(t *testing.T) {
	s := newSandbox(t, "sha256sum")
	receive := func() error {
		return s.host.do(t.Context(), "receive", []byte(binary), downloaded+"/kubeadm", sum)
	}
	s.dropInput = true
	failsWith(t, receive(), "incomplete")
	equal(t, "kept", s.list(downloaded), "")
	s.dropInput = false
	must(t, receive())
	equal(t, "content", s.content(downloaded+"/kubeadm"), binary)
	equal(t, "mode", s.mode(downloaded+"/kubeadm"), 0o755)
}
