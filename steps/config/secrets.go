package config

import (
	"slices"
	"strings"

	"kwiz/engine/redact"
)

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

	for _, address := range []string{c.Mirrors.Kubernetes, c.Mirrors.Etcd, c.Proxy.HTTP, c.Proxy.HTTPS} {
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
	for _, hook := range slices.Concat(c.Hooks.Before, c.Hooks.After, c.Hooks.BeforeNode, c.Hooks.AfterNode) {
		r.LearnCommand(hook.Run)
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
