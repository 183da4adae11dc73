package host

import (
	"errors"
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
	must(t, s.host.DiscardDownloads(t.Context(), v1343))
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

func TestARefusedSignatureIsNoMissingVersion(t *testing.T) {
	const unsigned = "E: The repository 'https://pkgs.example/v1.34/deb  InRelease' is not signed.\n"
	for _, said := range []string{
		"W: GPG error: https://pkgs.example/v1.34/deb  InRelease: The following signatures were invalid: EXPKEYSIG 22B19AEAF70C0832",
		"W: OpenPGP signature verification failed: https://pkgs.example/v1.34/deb  InRelease: Sub-process /usr/bin/sqv returned an error code (1)",
	} {
		// If a source offers the package at another version, the refused one is not Kubernetes'.
		for offered, want := range map[string]bool{"": true, "'https://pkgs.example/kubelet.deb' kubelet.deb 1": false} {
			s, f := withApt(t)
			s.put("/said", said+"\n"+unsigned)
			s.put("/offered", offered)
			s.stub("/tools/apt-get", `case $* in *update) cat said ;; *=1.34.3-*) echo "E: Version '1.34.3-*' for 'kubelet' was not found" >&2; exit 100 ;; *) cat offered ;; esac`)
			err := s.host.DownloadPackages(t.Context(), Ask, f.Packaging(), v1343, f.Lacks(v1343))
			failsWith(t, err, map[bool]string{true: said, false: "was not found"}[want])
			equal(t, "a matter of the signature", errors.Is(err, ErrSignature), want)
		}
	}
}

func TestAKeyThatRPMRefusesToImportLeavesTheOldOne(t *testing.T) {
	s := newSandbox(t)
	s.mkdir("/run")
	s.put("/database", "old")
	s.stub("/tools/rpm", `case $1 in -q) cat database ;; -e) : >database ;; --import) ! grep -q bad "$2" && cp "$2" database ;; esac`)
	s.give("cp")
	const end = "\n-----END PGP PUBLIC KEY BLOCK-----\n"
	for _, key := range []string{"bad" + end, "cut short"} {
		equal(t, "refused", s.host.ReplaceSigningKeys(t.Context(), "gpg-pubkey-1-2", []byte(key)) != nil, true)
		equal(t, "the key", s.content("/database"), "old")
	}
	must(t, s.host.ReplaceSigningKeys(t.Context(), "gpg-pubkey-1-2", []byte("new"+end)))
	equal(t, "the key", s.content("/database"), "new"+end)
}

func TestWhereARepositoryPublishesItsKey(t *testing.T) {
	for source, want := range map[[2]string]string{
		{"/k.list", "deb [signed-by=/other.gpg] https://debian.example main\n" + aptEntry}: "https://pkgs.example/core:/stable:/v1.34/deb/Release.key",
		{"/k.repo", dnfEntry}: "https://pkgs.example/v1.34/rpm/repodata/repomd.xml.key",
		{"/k.repo", "[k]\nbaseurl=https://a.example/v1.33/rpm/\ngpgkey=file:///k\n"}:           "https://a.example/v1.34/rpm/repodata/repomd.xml.key",
		{"/k.repo", "[k]\nbaseurl=https://a.example/v1.33/rpm/\ngpgkey=https://b.example/k\n"}: "https://b.example/k",
		{"/k.list", "deb file:/srv/v1.33/deb/ /\n"}:                                            "",
	} {
		equal(t, source[1], Source{Path: source[0], Text: source[1]}.KeyURL(v1343), want)
	}
}

func TestBinariesOffThePathAreFoundAgain(t *testing.T) {
	s := newSandbox(t, "uname")
	s.quietStub(downloaded+"/kubeadm", "echo v1.34.3")
	must(t, s.host.Install(t.Context(), &Facts{BinDir: "/opt/k8s"}, v1343, []Binary{Kubeadm}))
	s.put(binDirFile, "."+s.content(binDirFile)) // the sandbox's paths are relative
	equal(t, "kubeadm", s.probe().Binary(Kubeadm), Installed{Path: "/opt/k8s/kubeadm", Version: v1343})
}
