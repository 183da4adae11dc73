package config

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const defaultPort = 22

func defaults() *Config {
	return &Config{
		Name:    "cluster",
		Mirrors: Mirrors{Kubernetes: "https://dl.k8s.io", Etcd: "https://github.com/etcd-io/etcd/releases/download"},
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
		},
	}
}

func (h Host) withDefaults() Host {
	h.Address = cmp.Or(h.Address, h.Name)
	if len(h.Roles) == 0 {
		h.Roles = []Role{Worker}
	}
	return h
}

// config reads the whole file. It also returns the list of hosts as it is written.
func (d *decoder) config(root *node) (c *Config, hosts *node) {
	c = defaults()
	var puppet *node
	d.fields("the file", root, map[string]field{
		"name": value(d, &c.Name, asIs),
		"ssh":  d.ssh(&c.SSH),
		"mirrors": d.section(map[string]field{
			"kubernetes": value(d, &c.Mirrors.Kubernetes, parseMirror),
			"etcd":       value(d, &c.Mirrors.Etcd, parseMirror),
			"images":     d.imageMirrors(&c.Mirrors.Images),
		}),
		"proxy": d.section(map[string]field{
			"http":           value(d, &c.Proxy.HTTP, parseProxy),
			"https":          value(d, &c.Proxy.HTTPS, parseProxy),
			"noProxy":        values(d, &c.Proxy.NoProxy, checked(checkNoProxy)),
			"excludeWorkers": value(d, &c.Proxy.ExcludeWorkers, parseSwitch),
		}),
		"kubelet": d.kubelet(&c.Kubelet),
		"certs": d.section(map[string]field{
			"extraSANs": values(d, &c.Certs.ExtraSANs, checked(CheckSAN)),
		}),
		"kubeadm": d.section(map[string]field{
			"patches":               value(d, &c.Kubeadm.Patches, checked(checkHostPath)),
			"ignorePreflightErrors": values(d, &c.Kubeadm.IgnorePreflightErrors, asIs),
		}),
		"timeouts": d.section(map[string]field{
			"connect":  value(d, &c.Timeouts.Connect, parseTimeout),
			"request":  value(d, &c.Timeouts.Request, parseTimeout),
			"step":     value(d, &c.Timeouts.Step, parseTimeout),
			"download": value(d, &c.Timeouts.Download, parseTimeout),
			"join":     value(d, &c.Timeouts.Join, parseTimeout),
			"ready":    value(d, &c.Timeouts.Ready, parseTimeout),
			"drain":    value(d, &c.Timeouts.Drain, parseTimeout),
			"snapshot": value(d, &c.Timeouts.Snapshot, parseTimeout),
			"upgrade":  value(d, &c.Timeouts.Upgrade, parseTimeout),
			"reboot":   value(d, &c.Timeouts.Reboot, parseTimeout),
			"hook":     value(d, &c.Timeouts.Hook, parseTimeout),
			"puppet":   value(d, &c.Timeouts.Puppet, parseTimeout),
			"catchUp":  value(d, &c.Timeouts.CatchUp, parseTimeout),
		}),
		"history": d.section(map[string]field{
			"keep": value(d, &c.History.Keep, parseRetention),
		}),
		"adminLog": d.section(map[string]field{
			"file":    value(d, &c.AdminLog.File, d.localPath),
			"command": d.command(&c.AdminLog.Command),
			"webhook": value(d, &c.AdminLog.Webhook, parseWebhook),
		}),
		"puppet": func(_ string, n *node) { puppet = n },
		"hooks":  d.hooks(&c.Hooks),
		"hosts":  func(_ string, n *node) { hosts = n },
	})
	switch {
	case hosts == nil:
		if root.kind == mapping || root.null {
			d.add(root.line(), `the key "hosts" is missing`)
		}
	case hosts.null || hosts.kind == list && len(hosts.items) == 0:
		d.add(hosts.line(), "hosts is empty: list at least one")
	case d.expect("hosts", hosts, list):
		c.Hosts = d.hosts(hosts, cmp.Or(c.SSH.Port, defaultPort))
	}
	c.Puppet = d.puppet(puppet, c)
	return c, hosts
}

func (d *decoder) ssh(s *SSH) field {
	return d.section(map[string]field{
		"user":                value(d, &s.User, checked(checkUser)),
		"port":                value(d, &s.Port, parsePort),
		"key":                 value(d, &s.Key, d.localPath),
		"knownHosts":          value(d, &s.KnownHosts, d.localPath),
		"bastion":             value(d, &s.Bastion, checked(checkBastion)),
		"proxyCommand":        d.script(&s.ProxyCommand),
		"config":              value(d, &s.Config, d.localPath),
		"sudoPasswordCommand": d.script(&s.SudoPasswordCommand),
	})
}

// command reads a program and its arguments, or a program alone. No shell reads them.
func (d *decoder) command(words *[]string) field {
	return func(name string, n *node) {
		items := n.items
		switch {
		case n.null || n.kind == scalar && n.text == "":
		case n.kind == scalar && strings.Contains(n.text, " "):
			d.add(n.line(), "%s: no shell splits it; write a list, such as [logger, -t, kwiz]", name)
		case n.kind == scalar:
			items = []item{{node: n}}
		default:
			d.expect(name, n, list)
		}
		for i, item := range items {
			var word string
			parse := asIs
			if i == 0 && strings.Contains(item.text, "/") {
				parse = d.localPath
			} else if i == 0 && item.kind == scalar && item.text == "" {
				d.add(item.line(), "%s: the program has no name", name)
			}
			value(d, &word, parse)(name, literal(item.node))
			*words = append(*words, word)
		}
	}
}

func (d *decoder) hosts(n *node, port int) []Host {
	hosts := make([]Host, len(n.items))
	names, endpoints := map[string]int{}, map[string]int{}
	for i, entry := range n.items {
		known := len(d.found)
		h := d.host(entry.node)
		hosts[i] = h
		sound := len(d.found) == known // else a default may stand in for a bad address or port
		at := endpoint(h.Address, cmp.Or(h.SSH.Port, port))
		if line, again := names[h.Name]; again && h.Name != "" {
			d.add(entry.line(), "duplicate host %s, first on line %d", quote(h.Name), line)
			continue
		}
		names[h.Name] = entry.line()
		if line, again := endpoints[at]; again && sound && h.Name != "" {
			d.add(entry.line(), "duplicate address %s, first on line %d", quote(at), line)
		} else if sound {
			endpoints[at] = entry.line()
		}
	}
	return hosts
}

func (d *decoder) host(n *node) Host {
	var h Host
	var named, addressed bool
	d.fields("a host", n, map[string]field{
		"name": func(name string, n *node) {
			named = n.kind != scalar || n.text != ""
			value(d, &h.Name, checked(CheckName))(name, literal(n))
		},
		"address": func(name string, n *node) {
			addressed = n.kind != scalar || !n.null && n.text != ""
			value(d, &h.Address, checked(CheckAddress))(name, n)
		},
		"roles":    values(d, &h.Roles, ParseRole),
		"labels":   func(name string, n *node) { h.Labels = d.labels(name, n) },
		"taints":   values(d, &h.Taints, checked(checkTaint)),
		"nodeIPs":  d.nodeIPs(&h.NodeIPs),
		"etcdName": value(d, &h.EtcdName, checked(checkEtcdName)),
		"kubelet":  d.kubelet(&h.Kubelet),
		"ssh":      d.ssh(&h.SSH),
	})
	if !named && (n.kind == mapping || n.null) {
		d.add(n.line(), "this host has no name")
	}
	if !addressed && h.Name != "" && CheckAddress(h.Name) != nil {
		d.add(n.line(), "the host %s needs an address, as its name is not one", quote(h.Name))
	}
	return h.withDefaults()
}

func (d *decoder) labels(name string, n *node) map[string]string {
	pairs := d.pairs(name, n, exact)
	if len(pairs) == 0 {
		return nil
	}
	labels := make(map[string]string, len(pairs))
	for _, p := range pairs {
		if !d.expect("the label "+quote(p.key.text), literal(p.value), scalar) {
			continue
		}
		if err := checkLabel(p.key.text, p.value.text); err != nil {
			d.add(p.key.line(), "%s: %v", name, err)
		}
		labels[p.key.text] = p.value.text
	}
	return labels
}

// localPath makes a path on this machine absolute.
func (d *decoder) localPath(path string) (string, error) {
	switch first, rest, _ := strings.Cut(path, "/"); {
	case first == "~":
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	case strings.HasPrefix(first, "~"):
		return "", fmt.Errorf("%s: only ~/ is expanded; write the whole path", quote(path))
	case filepath.IsAbs(path):
		return path, nil
	default:
		return filepath.Join(d.folder, path), nil
	}
}

// endpoint spells equal addresses alike.
func endpoint(address string, port int) string {
	if ip, err := netip.ParseAddr(address); err == nil {
		address = ip.Unmap().String()
	}
	return net.JoinHostPort(strings.ToLower(strings.TrimSuffix(address, ".")), strconv.Itoa(port))
}
