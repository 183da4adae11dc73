package host

import (
	"sync"
	"time"

	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lock"
	"kwiz/steps/internal/systemd"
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

// Progress is how far work on a host has come. Reading it costs next to nothing.
type Progress struct {
	Jobs        map[Job]JobState
	Installing  bool // an install of packages was begun, and not finished
	APIOverride bool // see RestartKubelet
	Restore     Restore
	Traces      []string // files that a join makes, and a reset removes
}

// State is what a host runs, and with which settings.
type State struct {
	Progress
	MachineID string
	Addresses []string
	Runtime   string // the container runtime's socket, as a URL

	KubeletUnit   bool
	KubeletActive bool
	KubeletFiles  []string // its unit and the files that the unit reads, unless they are kubeadm's
	PKILink       string   // where PKI leads, if it is a link

	EtcdUnit               systemd.Service // see Etcd
	EtcdActive, EtcdFailed bool

	References []Reference
	Files      Files // the kubeconfigs and the static pods' manifests; in Facts, also the package sources

	parses *sync.Map // planning asks for each manifest hundreds of times
}

// Facts are a host's State, and what is installed on it.
type Facts struct {
	State
	Arch     string // as Go and the mirror spell it
	Managers []Manager
	Binaries map[Binary]Installed // read them with Binary
	BinDir   string               // for those that it is to get, if one was chosen; see Path

	binariesUnread bool // see QuickSurvey
}

// System is what only the checks before a run look at. No step reads it again.
type System struct {
	ClockAhead time.Duration
	UUID       string // from the firmware
	FreeBytes  int64  // in /var
	Ports      []int  // listening
	Systemd    bool
	Downloader bool         // curl or wget
	HasPuppet  bool         // see Host.Puppet
	Holder     *lock.Holder // of the host's Lock
}

func parsed[T any](s *State, name string, text []byte, parse func() T) T {
	if s.parses == nil {
		return parse()
	}
	key := [2]string{name, string(text)}
	value, known := s.parses.Load(key)
	if !known {
		value, _ = s.parses.LoadOrStore(key, parse())
	}
	return value.(T)
}

// StaticPod parses a component's manifest.
func (s *State) StaticPod(component string) kubeadm.StaticPod {
	_, manifest := s.Manifest(component)
	parse := func() kubeadm.StaticPod { return kubeadm.ParseStaticPod(component, manifest) }
	return parsed(s, component, manifest, parse)
}

// StaticPod is that of the State. With nil facts, the result is a pod that does not exist.
func (f *Facts) StaticPod(component string) kubeadm.StaticPod {
	if f == nil {
		return kubeadm.StaticPod{}
	}
	return f.State.StaticPod(component)
}

// IsParked reports whether kwiz has taken a static pod's manifest away from the kubelet.
func (s *State) IsParked(component string) bool { return s.Files[ParkedManifestOf(component)] != nil }

// Manifest finds a static pod's manifest, even if it is parked.
func (s *State) Manifest(component string) (path string, content []byte) {
	if path = ManifestOf(component); s.Files[path] == nil {
		path = ParkedManifestOf(component)
	}
	return path, s.Files[path]
}

// Files holds contents by path. They may be credentials.
type Files map[string][]byte

// ManifestOf is where the kubelet reads a component's static pod from.
func ManifestOf(component string) string { return Manifests + "/" + component + ".yaml" }

// ParkedManifestOf is where that manifest is while kwiz has stopped the pod.
func ParkedManifestOf(component string) string { return Parked + "/" + component + ".yaml" }
