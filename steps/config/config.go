// Package config reads and updates kwiz.yaml.
// The file says how to reach hosts; the cluster says what they are.
package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"kwiz/engine/redact"
	"kwiz/steps/internal/lists"
)

// Config is a kwiz.yaml with its defaults filled in and its paths made absolute.
type Config struct {
	Path      string   // the file it was read from
	Source    Source   // reads and updates that file; by default as a kwiz.yaml
	Inventory bool     // that file lists hosts in groups, so Add gives a host roles and never takes one away
	Notes     []string // on settings in the file that kwiz cannot use
	Name      string
	SSH       SSH
	Mirrors   Mirrors
	Proxy     Proxy
	Kubeadm   Kubeadm
	Kubelet   Kubelet // of every node
	Certs     Certs
	Timeouts  Timeouts
	History   History
	Backup    Backup
	AdminLog  AdminLog
	Puppet    *Puppet // nil without the section
	Hooks     Hooks
	Commands  map[string]string // shell, by the name that --run takes
	Hosts     []Host
}

// Host is one machine.
type Host struct {
	Name    string            `json:"name"`
	Address string            `json:"address"`
	Roles   []Role            `json:"roles"`
	Labels  map[string]string `json:"labels,omitempty"`
	Taints  []string          `json:"taints,omitempty"` // each KEY[=VALUE]:EFFECT
	// NodeIPs are the addresses by which the cluster knows the host, at most one of each family.
	NodeIPs  []string `json:"nodeIPs,omitempty"`
	EtcdName string   `json:"etcdName,omitempty"` // the name for its etcd member, when that joins
	// InventoryName is the host's name in an inventory, where that is not its node's.
	InventoryName string  `json:"inventoryName,omitempty"`
	Kubelet       Kubelet `json:"-"` // only what differs from Config.Kubelet
	SSH           SSH     `json:"-"` // only what differs from Config.SSH
}

// Role is a job that a host does.
type Role string

// The roles.
const (
	ControlPlane Role = "control-plane"
	Worker       Role = "worker"
	Etcd         Role = "etcd"
)

// SSH says how to log in.
type SSH struct {
	User                string
	Port                int
	Key                 string
	KnownHosts          string
	Bastion             string
	ProxyCommand        string // as in ssh_config
	Config              string // OpenSSH's configuration; empty for the usual one
	SudoPasswordCommand string // shell that prints the password
}

// Mirrors says where binaries are downloaded from.
type Mirrors struct {
	Kubernetes string            // without a trailing slash
	Etcd       string            // likewise
	Containerd string            // likewise
	Images     map[string]string // by registry, for the nodes that join
}

// Proxy is the HTTP proxy by which the hosts reach the outside.
type Proxy struct {
	HTTP, HTTPS    string   // URLs, which may hold a password
	NoProxy        []string // besides what the cluster needs
	ExcludeWorkers bool     // from no_proxy, which then does not change with them
}

// Kubelet holds fields of a KubeletConfiguration.
type Kubelet map[string]any

// KubeletOf is the settings of a host's kubelet: every node's, and then its own.
func (c *Config) KubeletOf(h Host) Kubelet {
	settings := Kubelet{}
	maps.Copy(settings, c.Kubelet)
	maps.Copy(settings, h.Kubelet)
	return settings
}

// Certs says what the API servers' certificates name.
type Certs struct {
	ExtraSANs []string
}

// Kubeadm is passed to every kubeadm run that takes it.
type Kubeadm struct {
	Patches               string // a directory on the hosts
	IgnorePreflightErrors []string
}

// Timeouts holds every deadline.
type Timeouts struct {
	Connect  time.Duration // reaching a host, and a silent connection
	Request  time.Duration // one request to one API server or etcd member
	Step     time.Duration // a step that has no deadline of its own below
	Download time.Duration // binaries or images, per host
	Join     time.Duration // kubeadm join
	Ready    time.Duration // a node or a control plane becoming healthy
	Drain    time.Duration // emptying one node
	Snapshot time.Duration // saving etcd
	Upgrade  time.Duration // kubeadm upgrade, per host
	Reboot   time.Duration // a reboot, and the command before it, each
	Hook     time.Duration // one hook
	Puppet   time.Duration // one Puppet run, or the wait for its certificate
	CatchUp  time.Duration // an etcd learner catching up
	NewHost  time.Duration // a host that is to join accepting the login
}

// History says what becomes of journals.
type History struct {
	Keep time.Duration // after a run has finished; 0 is for ever
}

// Backup says how backups are made.
type Backup struct {
	Recipients []string // age or SSH public keys
	Directory  string   // for those that are given no file
	Keep       int      // of the files in Directory
	MaxAge     time.Duration
}

// AdminLog says where the lines go that mark a run's start and end.
type AdminLog struct {
	File    string   // empty for the one in the state directory
	Command []string // a program and its arguments
	Webhook string   // a URL, and a secret
}

// Host finds a host by its exact name.
func (c *Config) Host(name string) (Host, bool) {
	i := c.index(name)
	if i < 0 {
		return Host{}, false
	}
	return c.Hosts[i], true
}

func (c *Config) index(name string) int {
	return slices.IndexFunc(c.Hosts, func(h Host) bool { return h.Name == name })
}

// NameInInventory is the name by which Ansible knows the host, and kubespray names its files.
func (h Host) NameInInventory() string { return cmp.Or(h.InventoryName, h.Name) }

// Is reports whether h has the role.
func (h Host) Is(role Role) bool { return slices.Contains(h.Roles, role) }

// Has reports whether h has all of the roles.
func (h Host) Has(roles []Role) bool {
	return !slices.ContainsFunc(roles, func(r Role) bool { return !h.Is(r) })
}

// HasNodeRole reports whether the host's roles make it a node of Kubernetes.
func (h Host) HasNodeRole() bool { return h.Is(Worker) || h.Is(ControlPlane) }

// EtcdOnly reports whether no host is a node, so that there is no API to read.
func (c *Config) EtcdOnly() bool { return !slices.ContainsFunc(c.Hosts, Host.HasNodeRole) }

// Names lists the hosts' names.
func (c *Config) Names() []string { return lists.Map(c.Hosts, func(h Host) string { return h.Name }) }

// Named lists the hosts that have one of the names.
func (c *Config) Named(names ...string) []Host {
	return lists.Filter(c.Hosts, func(h Host) bool { return slices.Contains(names, h.Name) })
}

// WithRole lists the hosts that have a role.
func (c *Config) WithRole(role Role) []Host {
	return lists.Filter(c.Hosts, func(h Host) bool { return h.Is(role) })
}

// Announce tells r the secrets that the configuration holds, and the names that must stay whole.
func (c *Config) Announce(r *redact.Redactor) {
	r.Keep(c.Name, c.Path)
	r.Keep(c.Certs.ExtraSANs...)
	logins := map[SSH]bool{c.SSH: true}
	for _, h := range c.Hosts {
		r.Keep(h.Name, h.Address, h.EtcdName, h.InventoryName)
		logins[h.SSH] = true
	}
	for login := range logins {
		r.LearnCommand(login.ProxyCommand)
		r.LearnPasswordCommand(login.SudoPasswordCommand)
	}

	mirrors := c.Mirrors
	urls := []string{mirrors.Kubernetes, mirrors.Etcd, mirrors.Containerd, c.Proxy.HTTP, c.Proxy.HTTPS}
	for _, address := range urls {
		r.Learn(address)
	}
	for _, address := range c.Mirrors.Images {
		r.Learn(address)
	}
	r.HideURL(c.AdminLog.Webhook)
	r.Learn(strings.Join(c.AdminLog.Command, " "))

	for _, command := range []string{c.Hooks.Provision, c.Hooks.Deprovision, c.Hooks.Balancer, c.Hooks.Health} {
		r.LearnCommand(command)
	}
	hooks := c.Hooks
	for _, hook := range slices.Concat(hooks.Before, hooks.After, hooks.BeforeNode, hooks.AfterNode, hooks.Always) {
		r.LearnCommand(hook.Run)
	}
	for name, command := range c.Commands {
		r.Keep(name)
		r.LearnCommand(command)
	}
	if c.Puppet != nil {
		r.LearnCommand(c.Puppet.Command)
	}
}

// RedactedText returns Text with its secrets redacted, for display.
func (d Draft) RedactedText() string {
	var r redact.Redactor
	d.Config.Announce(&r)
	return r.Text(d.Text())
}
