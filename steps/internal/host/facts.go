package host

import (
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
	Programs   map[Program]Installed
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

// QuickProbe is Probe without the Programs, whose versions take most of the time.
func (h Host) QuickProbe(ctx context.Context) (*Facts, error) { return h.probe(ctx, "quick") }

func (h Host) probe(ctx context.Context, args ...string) (*Facts, error) {
	asked := time.Now()
	out, err := h.ask(ctx, "probe", args...)
	if err != nil {
		return nil, err
	}
	h.Versions.learn(out)
	facts, err := parseFacts(out, asked, time.Now())
	if err == nil && facts.Arch == "" { // an empty answer must not look like a clean host
		return nil, errors.New("the host's answer holds no facts")
	}
	return facts, err
}

var goArch = map[string]string{"x86_64": "amd64", "aarch64": "arm64"}

// parseFacts reads a probe's answer, which the host gave at some time between asked and answered.
func parseFacts(out string, asked, answered time.Time) (*Facts, error) {
	f := &Facts{Programs: map[Program]Installed{}, Jobs: map[Job]JobState{}, Files: Files{}}
	flags := map[string]*bool{
		"systemd": &f.Systemd, "downloader": &f.Downloader, "installing": &f.Installing,
		"kubelet-unit": &f.KubeletUnit, "kubelet-active": &f.KubeletActive, "api-override": &f.APIOverride,
	}
	for line := range strings.Lines(out) {
		if !strings.HasSuffix(line, "\n") {
			return nil, errors.New("the host's answer was cut short")
		}
		key, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), " ")
		number, _ := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
		switch key {
		case "arch":
			if f.Arch = goArch[value]; f.Arch == "" {
				f.Arch = value
			}
		case "clock":
			clock := time.Unix(number, 0)
			f.ClockAhead = max(0, clock.Sub(answered)) + min(0, clock.Add(time.Second).Sub(asked))
		case "machine":
			f.MachineID = value
		case "uuid":
			f.UUID = value
		case "addresses":
			f.Addresses = strings.Fields(value)
		case "free":
			f.FreeBytes = number << 10
		case "port":
			if port, err := strconv.ParseUint(value, 16, 16); err == nil {
				f.Ports = append(f.Ports, int(port))
			}
		case "runtime":
			f.Runtime = "unix://" + value
		case "program":
			if words := strings.SplitN(value, " ", 4); len(words) == 4 {
				installed := Installed{Version: release.Reported(words[1]), Path: words[3]}
				if manager, name, owned := strings.Cut(words[2], ":"); owned {
					installed.Manager, installed.Package = Manager(manager), name
				}
				f.Programs[Program(words[0])] = installed
			}
		case "manager":
			f.Managers = append(f.Managers, Manager(value))
		case "job":
			name, state, _ := strings.Cut(value, " ")
			f.Jobs[Job(name)] = JobState(state)
		case "etcd":
			f.noteEtcdUnit(value)
		case "restore":
			hash, state, _ := strings.Cut(value, " ")
			f.Restore = Restore{hash, state == "committed", state != "staged"}
		case "lock":
			f.noteLock(value)
		case "server":
			server, file, _ := strings.Cut(value, " ")
			f.References = append(f.References, Reference{server, file})
		case "kubelet-file":
			f.KubeletFiles = append(f.KubeletFiles, value)
		case "pki-link":
			f.PKILink = value
		case "trace":
			f.Traces = append(f.Traces, value)
		case "file":
			encoded, path, _ := strings.Cut(value, " ")
			content, err := base64.StdEncoding.DecodeString(encoded)
			if err != nil {
				return nil, fmt.Errorf("%q arrived damaged: %w", path, err)
			}
			f.Files[path] = content
		default:
			if flag := flags[key]; flag != nil {
				*flag = true
			}
		}
	}
	return f, nil
}
