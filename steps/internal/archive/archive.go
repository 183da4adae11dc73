// Package archive is the format of a backup: a tar file, encrypted with age or not. docs/backups.md describes it.
package archive

import (
	"path"
	"slices"
	"time"
)

// Format is the version that this kwiz writes, and the newest that it reads.
const Format = 1

// The entries. A host's files are below hostsDir/NAME, under their paths on the host.
const (
	descriptionEntry = "backup.json"
	kubeadmEntry     = "kubeadm-config.yaml"
	hostsDir         = "hosts"
	snapshotEntry    = "snapshot.db"
	sumsEntry        = "SHA256SUMS"
)

// The limits on what is read.
const (
	MaxFile     = 1 << 20   // one file of a host
	maxEntries  = 20_000    // of any kind
	maxInMemory = 128 << 20 // all but the snapshot
	maxSnapshot = 128 << 30
)

// Backup is all of a backup but its snapshot. As JSON it is the description, whose field names never change.
type Backup struct {
	Format     int       `json:"format"`
	Cluster    string    `json:"cluster"`
	Time       time.Time `json:"time"`
	Occasion   string    `json:"occasion,omitempty"` // of an automatic one, such as "before upgrade to v1.34.3"
	Kubernetes string    `json:"kubernetes,omitempty"`
	Endpoint   string    `json:"endpoint,omitempty"`
	Etcd       Etcd      `json:"etcd"`
	Nodes      []Node    `json:"nodes,omitempty"`
	Hosts      []Host    `json:"hosts,omitempty"`

	Kubeadm []byte `json:"-"` // the ClusterConfiguration, for those who recover by hand
}

// Etcd is the state of the member that gave the snapshot.
type Etcd struct {
	Version   string `json:"version,omitempty"`
	ClusterID uint64 `json:"clusterID,string"`
	RaftIndex uint64 `json:"raftIndex"`
}

// Node is a node of the cluster.
type Node struct {
	Name         string   `json:"name"`
	ControlPlane bool     `json:"controlPlane,omitempty"`
	Addresses    []string `json:"addresses,omitempty"`
	Kubelet      string   `json:"kubelet,omitempty"` // its version
}

// Host is a control plane or the host of a member, with the files that make it one.
type Host struct {
	Name      string   `json:"name"`
	Hostname  string   `json:"hostname,omitempty"`
	FQDN      string   `json:"fqdn,omitempty"`
	Addresses []string `json:"addresses,omitempty"` // those that are its own; a floating one is not

	ControlPlane   bool   `json:"controlPlane,omitempty"`
	KubeletPath    string `json:"kubeletPath,omitempty"`
	KubeletVersion string `json:"kubeletVersion,omitempty"`
	Runtime        string `json:"runtime,omitempty"`    // the container runtime's socket
	PKILink        string `json:"pkiLink,omitempty"`    // where /etc/kubernetes/pki leads, if it is a link
	EndpointIP     string `json:"endpointIP,omitempty"` // what /etc/hosts has for the endpoint's name

	Member  *Member  `json:"etcd,omitempty"`
	Omitted []string `json:"omitted,omitempty"` // the files that are over the limits

	Files Files `json:"-"`
}

// IsStacked reports whether the host is a control plane with a member that kubeadm has set up.
func (h Host) IsStacked() bool { return h.Member != nil && h.Member.Stacked }

// Member is how etcd is set up on a host.
type Member struct {
	Name       string   `json:"name"`
	Stacked    bool     `json:"stacked,omitempty"`
	Layout     string   `json:"layout"`
	Version    string   `json:"version"`
	PeerURLs   []string `json:"peerURLs"`
	ClientURLs []string `json:"clientURLs"`
	DataDir    string   `json:"dataDir"`
	WALDir     string   `json:"walDir,omitempty"`

	// Under systemd.
	Unit      string   `json:"unit,omitempty"`
	User      string   `json:"user,omitempty"`
	Binary    string   `json:"binary,omitempty"`
	UnitFiles []string `json:"unitFiles,omitempty"`
	EnvFiles  []string `json:"envFiles,omitempty"`

	Needs []string `json:"needs,omitempty"` // its certificates and keys, and what else its settings name
}

// File is a host's file. It may hold a key.
type File struct {
	Content     []byte
	Mode        int64
	User, Group string
}

// Files holds a host's files by their paths.
type Files map[string]File

// Contents lists the contents of the files, in no order.
func (fs Files) Contents() (all [][]byte) {
	for _, file := range fs {
		all = append(all, file.Content)
	}
	return all
}

// Host finds a host by its name.
func (b *Backup) Host(name string) (Host, bool) {
	if i := slices.IndexFunc(b.Hosts, func(h Host) bool { return h.Name == name }); i >= 0 {
		return b.Hosts[i], true
	}
	return Host{}, false
}

func entryOf(host, file string) string { return path.Join(hostsDir, host, file) }
