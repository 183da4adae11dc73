package host

import (
	"net"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"kwiz/steps/internal/release"
)

func (s *sandbox) probe() *Facts {
	s.t.Helper()
	f, err := s.host.Probe(s.t.Context())
	must(s.t, err)
	return f
}

func (s *sandbox) survey() Overview {
	s.t.Helper()
	found, err := s.host.Survey(s.t.Context())
	must(s.t, err)
	return found
}

// socket leaves a socket's file, whether or not /proc says that anything listens on it.
func (s *sandbox) socket(path string) {
	s.t.Helper()
	s.t.Chdir(s.root) // a socket's name must be short
	listener, err := net.Listen("unix", "."+path)
	must(s.t, err)
	s.t.Cleanup(func() { _ = listener.Close() })
}

func TestProbeOfANode(t *testing.T) {
	s := newSandbox(t)
	s.stub("/tools/uname", "echo aarch64")
	s.stub("/tools/hostname", "echo '192.0.2.21 fd00::21 '")
	s.stub("/tools/df", `printf 'Filesystem 1024-blocks Used Available\n/dev/sda 9 7 2\n'`)
	s.stub("/tools/wget", "")
	s.stub("/tools/systemctl", `printf 'ExecStart={ path=./opt/kubelet ; argv[]=kubelet }\nLoadState=loaded\nActiveState=activating\n'`)
	s.stub("/opt/kubelet", "echo Kubernetes v1.33.4")
	s.stub("/tools/kubelet", "echo Kubernetes v1.20.0")
	s.stub("/tools/kubeadm", `printf 'a wrapper says hello\nv1.34.3+vendor.1\njob join running\n'`)
	s.stub("/tools/kubectl", "exit 126")
	s.put("/etc/machine-id", "abc\n")
	s.put("/proc/net/tcp", "sl local rem st\n0: 0100007F:280A 0:0 0A\n1: 0100007F:094B 0:0 01\n")
	s.put(overrideFile, "")
	s.put(KubeletConf, "kubeconfig")
	s.put(Manifests+`/a\c b.yaml`, "pod")

	found := s.survey()
	found.ClockAhead = 0
	if want := (System{FreeBytes: 2048, Ports: []int{10250}, Systemd: true, Downloader: true}); !reflect.DeepEqual(found.System, want) {
		t.Errorf("got  %+v\nwant %+v", found.System, want)
	}
	got := found.Facts
	got.parses = nil
	want := &Facts{
		Arch: "arm64",
		Binaries: map[Binary]Installed{
			Kubeadm: {Path: "/tools/kubeadm", Version: v1343},
			Kubelet: {Path: "/opt/kubelet", Version: release.Version{Major: 1, Minor: 33, Patch: 4}},
			Kubectl: {Path: "/tools/kubectl"},
		},
		State: State{
			MachineID:   "abc",
			Addresses:   []string{"192.0.2.21", "fd00::21"},
			KubeletUnit: true,
			Files:       Files{KubeletConf: []byte("kubeconfig"), Manifests + `/a\c b.yaml`: []byte("pod")},
			Progress:    Progress{APIOverride: true, Jobs: map[Job]JobState{}, Traces: []string{KubeletConf}},
		},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestProbeOfAHostWithNextToNothing(t *testing.T) {
	s := newSandbox(t)
	s.stub("/tools/uname", "echo s390x")
	s.stub("/tools/ip", `printf '2: eth0    inet 192.0.2.21/24 brd 192.0.2.255\n2: eth0    inet6 fd00::21/64 scope global\n'`)
	got := s.probe()
	got.parses = nil
	want := &Facts{
		Arch:     "s390x",
		Binaries: map[Binary]Installed{},
		State: State{
			Addresses: []string{"192.0.2.21", "fd00::21"},
			Files:     Files{},
			Progress:  Progress{Jobs: map[Job]JobState{}},
		},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestProbeFindsTheRuntimeThatListens(t *testing.T) {
	const containerd, docker = "/run/containerd/containerd.sock", "/run/cri-dockerd.sock"
	s := newSandbox(t, "uname")
	s.mkdir("/run/containerd")
	s.socket(containerd)
	s.socket(docker)
	for listening, want := range map[string]string{
		"":                                "",
		"." + containerd + ".ttrpc":       "",
		"." + containerd:                  "unix://" + containerd,
		"." + containerd + "\n." + docker: "unix://" + docker,
	} {
		s.put("/proc/net/unix", listening+"\n")
		equal(t, "with "+listening, s.probe().Runtime, want)
	}
}

func TestProbeForgetsAFailedJoinThatSomebodyMadeGood(t *testing.T) {
	s := withKubeadm(t, "")
	const flags = "/var/lib/kubelet/kubeadm-flags.env"
	s.put(flags, "")
	s.put(jobDir+"/lock", "")
	s.put(jobDir+"/status", "1\n")
	s.put(KubeletConf, "")
	must(t, os.Chtimes(s.path(KubeletConf), time.Time{}, time.Now().Add(time.Minute)))
	for age, want := range map[time.Duration]JobState{-time.Hour: Unfinished, time.Hour: ""} {
		must(t, os.Chtimes(s.path(flags), time.Time{}, time.Now().Add(age)))
		equal(t, "with flags from "+age.String(), s.joinState(), want)
	}
}

func TestAProbeStartsFewPrograms(t *testing.T) {
	s := newSandbox(t)
	s.host.Versions = new(Versions)
	s.give("stat", "flock")
	s.quietStub("/tools/hostname", "echo 192.0.2.21")
	s.quietStub("/tools/systemctl", "echo LoadState=loaded")
	s.put("/proc/sys/kernel/arch", "x86_64\n")
	s.put(KubeletConf, "kubeconfig")
	for _, name := range []string{"kubeadm", "kubelet", "kubectl"} {
		s.quietStub("/usr/local/bin/"+name, "echo ${0##*/} >>started; echo v1.33.4")
	}
	for tool := range strings.FieldsSeq(s.list("/tools")) {
		s.quietStub("/noting/"+tool, `echo ${0##*/} >>started; exec tools/${0##*/} "$@"`)
	}
	s.searched = []string{"/noting", "/usr/local/bin"}
	started := func(_ any, err error) string {
		must(t, err)
		defer s.put("/started", "")
		return strings.Join(slices.Sorted(strings.FieldsSeq(s.content("/started"))), " ")
	}
	const ofState = "awk base64 hostname systemctl"
	equal(t, "for the progress", started(Probe[Progress](t.Context(), s.host)), "")
	equal(t, "for the state", started(Probe[State](t.Context(), s.host)), ofState)
	equal(t, "for the first facts", started(Probe[Facts](t.Context(), s.host)),
		"awk base64 grep grep grep grep hostname kubeadm kubectl kubelet stat stat stat systemctl")
	equal(t, "for later facts", started(Probe[Facts](t.Context(), s.host)), "awk base64 grep hostname stat stat stat systemctl")
}

func TestBinariesThatWereNotReadDoNotPassForMissing(t *testing.T) {
	s := newSandbox(t, "uname")
	s.stub("/tools/kubeadm", "echo v1.33.4")
	f, err := s.host.QuickSurvey(t.Context())
	must(t, err)
	equal(t, "started", s.content("/calls"), "")
	defer func() { equal(t, "refused", recover() != nil, true) }()
	f.Lacks(v1343)
}
