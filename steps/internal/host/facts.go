package host

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/lock"
	"kwiz/steps/internal/release"
)

// Where kubeadm keeps its files; it has no setting for these.
const (
	AdminConf   = "/etc/kubernetes/admin.conf"
	KubeletConf = "/etc/kubernetes/kubelet.conf"
	Manifests   = "/etc/kubernetes/manifests"
)

// Where kubeadm keeps its certificates unless told otherwise, and where kubespray keeps kubeadm's configuration.
const (
	PKI         = "/etc/kubernetes/pki"
	KubeadmFile = "/etc/kubernetes/kubeadm-config.yaml"
)

// Parked holds the manifests of static pods that kwiz has stopped, or has yet to start.
const Parked = "/etc/kubernetes/kwiz-parked"

// Facts is what a host says of itself.
type Facts struct {
	Arch       string // as Go and the mirror spell it
	ClockAhead time.Duration
	MachineID  string
	UUID       string // from the firmware
	Addresses  []string
	FreeBytes  int64 // in /var
	Ports      []int // listening
	Systemd    bool
	Downloader bool   // curl or wget
	Runtime    string // the container runtime's socket, as a URL

	Managers   []Manager
	Installing bool // an install of packages was begun, and not finished

	KubeletUnit   bool
	KubeletActive bool
	APIOverride   bool     // see RestartKubelet
	KubeletFiles  []string // its unit and the files that the unit reads, unless they are kubeadm's
	PKILink       string   // where PKI leads, if it is a link

	EtcdUnit               etcdconf.Service // see Etcd
	EtcdActive, EtcdFailed bool
	Restore                Restore
	Holder                 *lock.Holder // of the host's Lock

	References []Reference
	Binaries   map[Binary]Installed
	Jobs       map[Job]JobState
	Traces     []string // files that a join makes, and a reset removes
	Files      Files    // the kubeconfigs, the static pods' manifests, and the package sources of one minor

	parses sync.Map // planning asks for each manifest hundreds of times
}

func parsed[T any](f *Facts, name string, text []byte, parse func() T) T {
	key := [2]string{name, string(text)}
	value, known := f.parses.Load(key)
	if !known {
		value, _ = f.parses.LoadOrStore(key, parse())
	}
	return value.(T)
}

// StaticPod parses a component's manifest. With nil facts, the result is a pod that does not exist.
func (f *Facts) StaticPod(component string) kubeadm.StaticPod {
	if f == nil {
		return kubeadm.StaticPod{}
	}
	_, manifest := f.Manifest(component)
	parse := func() kubeadm.StaticPod { return kubeadm.ParseStaticPod(component, manifest) }
	return parsed(f, component, manifest, parse)
}

// Manifest finds a static pod's manifest, even if it is parked.
func (f *Facts) Manifest(component string) (path string, content []byte) {
	if path = Manifests + "/" + component + ".yaml"; f.Files[path] == nil {
		path = Parked + "/" + component + ".yaml"
	}
	return path, f.Files[path]
}

// Files holds contents by path. They may be credentials.
type Files map[string][]byte

// Probe reads the host's facts, in one round trip.
func (h Host) Probe(ctx context.Context) (*Facts, error) { return h.probe(ctx, h.Versions.known()...) }

// QuickProbe is Probe without the Binaries, whose versions take most of the time.
func (h Host) QuickProbe(ctx context.Context) (*Facts, error) { return h.probe(ctx, "quick") }

func (h Host) probe(ctx context.Context, args ...string) (*Facts, error) {
	asked := time.Now()
	r, err := h.report(ctx, "probe", args...)
	if err != nil {
		return nil, err
	}
	if r.text("arch") == "" { // an empty answer must not look like a clean host
		return nil, errors.New("the host's answer holds no facts")
	}
	h.Versions.learn(r)
	return parseFacts(r, asked, time.Now())
}

var goArch = map[string]string{"x86_64": "amd64", "aarch64": "arm64"}

// parseFacts reads a probe's answer, which the host gave at some time between asked and answered.
func parseFacts(r report, asked, answered time.Time) (f *Facts, err error) {
	f = &Facts{
		Arch: cmp.Or(goArch[r.text("arch")], r.text("arch")), MachineID: r.text("machine"), UUID: r.text("uuid"),
		Addresses: strings.Fields(r.text("addresses")), Systemd: r.has("systemd"), Downloader: r.has("downloader"),
		KubeletUnit: r.has("kubelet-unit"), KubeletActive: r.has("kubelet-active"), APIOverride: r.has("api-override"),
		KubeletFiles: r["kubelet-file"], PKILink: r.text("pki-link"), Traces: r["trace"],
		Installing: r.has("installing"), Binaries: map[Binary]Installed{}, Jobs: map[Job]JobState{},
	}
	if seconds, err := strconv.ParseInt(r.text("clock"), 10, 64); err == nil {
		clock := time.Unix(seconds, 0)
		f.ClockAhead = max(0, clock.Sub(answered)) + min(0, clock.Add(time.Second).Sub(asked))
	}
	free, _ := strconv.ParseInt(r.text("free"), 10, 64)
	f.FreeBytes = free << 10
	if r.has("runtime") {
		f.Runtime = "unix://" + r.text("runtime")
	}
	for _, hex := range r["port"] {
		if port, err := strconv.ParseUint(hex, 16, 16); err == nil {
			f.Ports = append(f.Ports, int(port))
		}
	}
	for name, rest := range r.pairs("program", " ") {
		if words := strings.SplitN(rest, " ", 3); len(words) == 3 {
			installed := Installed{Version: release.Reported(words[0]), Path: words[2]}
			if manager, pkg, owned := strings.Cut(words[1], ":"); owned {
				installed.Manager, installed.Package = Manager(manager), pkg
			}
			f.Binaries[Binary(name)] = installed
		}
	}
	f.Managers = lists.Map(r["manager"], func(name string) Manager { return Manager(name) })
	for name, state := range r.pairs("job", " ") {
		f.Jobs[Job(name)] = JobState(state)
	}
	for name, value := range r.pairs("etcd", "=") {
		f.noteEtcdUnit(name, value)
	}
	for hash, state := range r.pairs("restore", " ") {
		f.Restore = Restore{hash, state == "committed", state != "staged"}
	}
	f.Holder = liveHolder(r.text("lock"))
	for server, file := range r.pairs("server", " ") {
		f.References = append(f.References, Reference{server, file})
	}
	if f.Files, err = parseFiles(r); err != nil {
		return nil, err
	}
	return f, nil
}

func parseFiles(r report) (_ Files, err error) {
	files := Files{}
	for encoded, path := range r.pairs("file", " ") {
		if files[path], err = base64.StdEncoding.DecodeString(encoded); err != nil {
			return nil, fmt.Errorf("%q arrived damaged: %w", path, err)
		}
	}
	return files, nil
}

// Versions remembers the versions of a host's binaries, by a stamp that changes
// with the file. Starting all three is most of what a probe costs. A nil one remembers nothing.
type Versions struct{ byStamp sync.Map }

// known lists STAMP=VERSION, for probe.sh.
func (v *Versions) known() (pairs []string) {
	if v != nil {
		v.byStamp.Range(func(stamp, version any) bool {
			pairs = append(pairs, stamp.(string)+"="+version.(string))
			return true
		})
	}
	return pairs
}

// learn notes the stamps in a probe's answer.
func (v *Versions) learn(r report) {
	if v != nil {
		for stamp, version := range r.pairs("stamp", "=") {
			v.byStamp.Store(stamp, version)
		}
	}
}
