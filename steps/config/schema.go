package config

import (
	"cmp"
	"encoding/json"
	"maps"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"
	strict "sigs.k8s.io/json"

	"kwiz/engine/redact"
	"kwiz/steps/internal/yamledit"
)

// Defaults returns the configuration of a file that sets nothing.
func Defaults() *Config {
	return &Config{
		Name: "cluster",
		Mirrors: Mirrors{
			Kubernetes: "https://dl.k8s.io",
			Etcd:       "https://github.com/etcd-io/etcd/releases/download",
			Containerd: "https://github.com/containerd/containerd/releases/download",
		},
		Backup: Backup{Keep: 14, MaxAge: 48 * time.Hour},
		Timeouts: Timeouts{
			Connect:  10 * time.Second,
			Request:  5 * time.Second,
			Step:     2 * time.Minute,
			Download: 10 * time.Minute,
			Join:     6 * time.Minute,
			Ready:    5 * time.Minute,
			Drain:    10 * time.Minute,
			Snapshot: 10 * time.Minute,
			Upgrade:  15 * time.Minute,
			Reboot:   30 * time.Minute,
			Hook:     10 * time.Minute,
			Puppet:   10 * time.Minute,
			CatchUp:  5 * time.Minute,
			NewHost:  time.Minute,
		},
	}
}

// WithDefaults fills in the address and the roles, if h lacks them.
func (h Host) WithDefaults() Host {
	h.Address = cmp.Or(h.Address, h.Name)
	if len(h.Roles) == 0 {
		h.Roles = []Role{Worker}
	}
	return h
}

// config reads the whole file. It also returns the list of hosts as it is written.
func (d *decoder) config(root *yaml.Node) (c *Config, hosts *yaml.Node) {
	c = Defaults()
	var puppet *yaml.Node
	d.fields("the file", root, map[string]field{
		"name": value(d, &c.Name, AsIs),
		"ssh":  d.ssh(&c.SSH),
		"mirrors": d.section(map[string]field{
			"kubernetes": value(d, &c.Mirrors.Kubernetes, ParseMirror),
			"etcd":       value(d, &c.Mirrors.Etcd, ParseMirror),
			"containerd": value(d, &c.Mirrors.Containerd, ParseMirror),
			"images":     d.imageMirrors(&c.Mirrors.Images),
		}),
		"proxy": d.section(map[string]field{
			"http":           value(d, &c.Proxy.HTTP, ParseProxy),
			"https":          value(d, &c.Proxy.HTTPS, ParseProxy),
			"noProxy":        values(d, &c.Proxy.NoProxy, Checked(CheckNoProxy)),
			"excludeWorkers": value(d, &c.Proxy.ExcludeWorkers, ParseSwitch),
		}),
		"kubelet": d.kubelet(&c.Kubelet),
		"certs": d.section(map[string]field{
			"extraSANs": values(d, &c.Certs.ExtraSANs, Checked(CheckSAN)),
		}),
		"kubeadm": d.section(map[string]field{
			"patches":               value(d, &c.Kubeadm.Patches, Checked(CheckHostPath)),
			"ignorePreflightErrors": values(d, &c.Kubeadm.IgnorePreflightErrors, AsIs),
		}),
		"timeouts": d.section(map[string]field{
			"connect":  value(d, &c.Timeouts.Connect, ParseTimeout),
			"request":  value(d, &c.Timeouts.Request, ParseTimeout),
			"step":     value(d, &c.Timeouts.Step, ParseTimeout),
			"download": value(d, &c.Timeouts.Download, ParseTimeout),
			"join":     value(d, &c.Timeouts.Join, ParseTimeout),
			"ready":    value(d, &c.Timeouts.Ready, ParseTimeout),
			"drain":    value(d, &c.Timeouts.Drain, ParseTimeout),
			"snapshot": value(d, &c.Timeouts.Snapshot, ParseTimeout),
			"upgrade":  value(d, &c.Timeouts.Upgrade, ParseTimeout),
			"reboot":   value(d, &c.Timeouts.Reboot, ParseTimeout),
			"hook":     value(d, &c.Timeouts.Hook, ParseTimeout),
			"puppet":   value(d, &c.Timeouts.Puppet, ParseTimeout),
			"catchUp":  value(d, &c.Timeouts.CatchUp, ParseTimeout),
			"newHost":  value(d, &c.Timeouts.NewHost, ParseTimeout),
		}),
		"history": d.section(map[string]field{
			"keep": value(d, &c.History.Keep, parseRetention),
		}),
		"backup": d.section(map[string]field{
			"recipients": values(d, &c.Backup.Recipients, Checked(checkRecipient)),
			"directory":  value(d, &c.Backup.Directory, d.localPath),
			"keep":       value(d, &c.Backup.Keep, parseKeep),
			"maxAge":     value(d, &c.Backup.MaxAge, parseAge),
		}),
		"adminLog": d.section(map[string]field{
			"file":    value(d, &c.AdminLog.File, d.localPath),
			"command": d.command(&c.AdminLog.Command),
			"webhook": value(d, &c.AdminLog.Webhook, parseWebhook),
		}),
		"puppet":   func(_ string, n *yaml.Node) { puppet = n },
		"hooks":    d.hooks(&c.Hooks),
		"commands": d.commands(&c.Commands),
		"hosts":    func(_ string, n *yaml.Node) { hosts = n },
	})
	switch {
	case hosts == nil:
		if root.Kind == yaml.MappingNode || yamledit.IsNull(root) {
			d.add(root.Line, `the key "hosts" is missing`)
		}
	case yamledit.IsNull(hosts) || hosts.Kind == yaml.SequenceNode && len(hosts.Content) == 0:
		d.add(hosts.Line, "hosts is empty: list at least one host")
	case d.expect("hosts", hosts, yaml.SequenceNode):
		c.Hosts = d.hosts(hosts, c.SSH.Port)
	}
	c.Puppet = d.puppet(puppet, c)
	return c, hosts
}

func (d *decoder) ssh(s *SSH) field {
	return d.section(map[string]field{
		"user":                value(d, &s.User, Checked(CheckUser)),
		"port":                value(d, &s.Port, ParsePort),
		"key":                 value(d, &s.Key, d.localPath),
		"knownHosts":          value(d, &s.KnownHosts, d.localPath),
		"bastion":             value(d, &s.Bastion, Checked(CheckBastion)),
		"proxyCommand":        d.script(&s.ProxyCommand),
		"config":              value(d, &s.Config, d.localPath),
		"sudoPasswordCommand": d.script(&s.SudoPasswordCommand),
	})
}

// command reads a program and its arguments, or a program alone. No shell reads them.
func (d *decoder) command(words *[]string) field {
	return func(name string, n *yaml.Node) {
		var items []*yaml.Node
		switch {
		case yamledit.IsNull(n) || n.Kind == yaml.ScalarNode && n.Value == "":
		case n.Kind == yaml.ScalarNode && strings.Contains(n.Value, " "):
			d.add(n.Line, "%s: this command is not run by a shell; write a list, such as [logger, -t, kwiz]", name)
		case n.Kind == yaml.ScalarNode || d.expect(name, n, yaml.SequenceNode):
			items = yamledit.Items(n)
		}
		for i, item := range items {
			var word string
			parse := AsIs
			if i == 0 && strings.Contains(item.Value, "/") {
				parse = d.localPath
			} else if i == 0 && item.Kind == yaml.ScalarNode && item.Value == "" {
				d.add(item.Line, "%s: the program has no name", name)
			}
			value(d, &word, parse)(name, literal(item))
			*words = append(*words, word)
		}
	}
}

func (d *decoder) hosts(n *yaml.Node, port int) []Host {
	hosts := make([]Host, len(n.Content))
	names, endpoints := map[string]int{}, map[string]int{}
	for i, entry := range n.Content {
		known := len(d.found)
		h := d.host(entry)
		hosts[i] = h
		sound := len(d.found) == known // else a default may stand in for a bad address or port
		at := Endpoint(h.Address, cmp.Or(h.SSH.Port, port))
		if line, again := names[h.Name]; again && h.Name != "" {
			d.add(entry.Line, "duplicate host %s, first on line %d", redact.Quote(h.Name), line)
			continue
		}
		names[h.Name] = entry.Line
		if line, again := endpoints[at]; again && sound && h.Name != "" {
			d.add(entry.Line, "duplicate address %s, first on line %d", redact.Quote(at), line)
		} else if sound {
			endpoints[at] = entry.Line
		}
	}
	return hosts
}

func (d *decoder) host(n *yaml.Node) Host {
	var h Host
	var named, addressed bool
	d.fields("a host", n, map[string]field{
		"name": func(name string, n *yaml.Node) {
			named = n.Kind != yaml.ScalarNode || n.Value != ""
			value(d, &h.Name, Checked(CheckName))(name, literal(n))
		},
		"address": func(name string, n *yaml.Node) {
			addressed = n.Kind != yaml.ScalarNode || !yamledit.IsNull(n) && n.Value != ""
			value(d, &h.Address, Checked(CheckAddress))(name, n)
		},
		"roles":    values(d, &h.Roles, ParseRole),
		"labels":   func(name string, n *yaml.Node) { h.Labels = d.labels(name, n) },
		"taints":   values(d, &h.Taints, Checked(CheckTaint)),
		"nodeIPs":  d.nodeIPs(&h.NodeIPs),
		"etcdName": value(d, &h.EtcdName, Checked(CheckEtcdName)),
		"kubelet":  d.kubelet(&h.Kubelet),
		"ssh":      d.ssh(&h.SSH),
	})
	if !named && (n.Kind == yaml.MappingNode || yamledit.IsNull(n)) {
		d.add(n.Line, "this host has no name")
	}
	if !addressed && h.Name != "" && CheckAddress(h.Name) != nil {
		d.add(n.Line, "the host %s needs an address, because its name is not an address", redact.Quote(h.Name))
	}
	return h.WithDefaults()
}

func (d *decoder) labels(name string, n *yaml.Node) map[string]string {
	pairs := d.pairs(name, n, exact)
	if len(pairs) == 0 {
		return nil
	}
	labels := make(map[string]string, len(pairs))
	for _, p := range pairs {
		if !d.expect("the label "+redact.Quote(p.Key.Value), literal(p.Value), yaml.ScalarNode) {
			continue
		}
		if err := CheckLabel(p.Key.Value, p.Value.Value); err != nil {
			d.add(p.Key.Line, "%s: %v", name, err)
		}
		labels[p.Key.Value] = p.Value.Value
	}
	return labels
}

func (d *decoder) localPath(path string) (string, error) { return LocalPath(d.dir, path) }

func (d *decoder) nodeIPs(to *[]string) field {
	return func(name string, n *yaml.Node) {
		values(d, to, ParseIP)(name, n)
		ips := *to
		if len(ips) > 2 || len(ips) == 2 && strings.Contains(ips[0], ":") == strings.Contains(ips[1], ":") {
			d.add(n.Line, "%s: a node has at most one IPv4 and one IPv6 address", name)
		}
	}
}

// imageMirrors reads a URL for each registry.
func (d *decoder) imageMirrors(to *map[string]string) field {
	return func(name string, n *yaml.Node) {
		for _, p := range d.pairs(name, n, strings.ToLower) {
			registry, mirror := strings.ToLower(p.Key.Value), ""
			value(d, &mirror, ParseMirror)(name, p.Value)
			switch host, _, _ := strings.Cut(registry, ":"); {
			case !isSubdomain(host) || strings.Contains(registry, "/"):
				d.add(p.Key.Line, "%s: %s is not a registry's name", name, redact.Quote(p.Key.Value))
			case strings.Contains(mirror, "@"):
				d.add(p.Key.Line, "%s: containerd does not accept a password in a mirror's URL", name)
			case mirror != "":
				if *to == nil {
					*to = map[string]string{}
				}
				(*to)[registry] = mirror
			}
		}
	}
}

// kubelet checks each setting against the kubelet's own type. With a wrong setting the kubelet would
// never start, and a join would wait for minutes.
func (d *decoder) kubelet(to *Kubelet) field {
	return func(name string, n *yaml.Node) {
		for _, p := range d.pairs(name, n, exact) {
			setting := Kubelet{p.Key.Value: d.free(name, p.Value)}
			text, _ := json.Marshal(setting) // it holds nothing that cannot be encoded
			unknown, err := strict.UnmarshalStrict(text, new(kubeletv1beta1.KubeletConfiguration))
			switch {
			case len(unknown) > 0:
				d.add(p.Key.Line, "%s: %.200v; keys are case-sensitive", name, unknown[0])
			case err != nil:
				d.add(p.Key.Line, "%s: %s has a value of the wrong type", name, redact.Quote(p.Key.Value))
			case *to == nil:
				*to = setting
			default:
				maps.Copy(*to, setting)
			}
		}
	}
}

// free reads a value of any shape. What is in quotes stays text.
func (d *decoder) free(name string, n *yaml.Node) any {
	switch {
	case yamledit.IsNull(n):
		return nil
	case n.Kind == yaml.MappingNode:
		fields := map[string]any{}
		for _, p := range d.pairs(name, n, exact) {
			fields[p.Key.Value] = d.free(name, p.Value)
		}
		return fields
	case n.Kind == yaml.SequenceNode:
		items := []any{}
		for _, item := range n.Content {
			items = append(items, d.free(name, item))
		}
		return items
	}
	whole, notWhole := strconv.ParseInt(n.Value, 10, 64)
	number, notNumber := strconv.ParseFloat(n.Value, 64)
	switch {
	case n.Tag == "!!bool":
		return strings.EqualFold(n.Value, "true")
	case n.Tag == "!!int" && notWhole == nil:
		return whole
	case n.Tag == "!!float" && notNumber == nil && strings.Contains(n.Value, "."):
		return number
	}
	return n.Value
}
