package config

import (
	"cmp"
	"os"

	"go.yaml.in/yaml/v3"

	"kwiz/engine/remote"
)

// Target says how to reach h, which need not be in the file.
func (c *Config) Target(h Host) remote.Target {
	ssh := h.SSH.Over(c.SSH)
	return remote.Target{
		Name:                h.Name,
		Address:             cmp.Or(h.Address, h.Name),
		Port:                ssh.Port,
		User:                ssh.User,
		Key:                 ssh.Key,
		KnownHosts:          ssh.KnownHosts,
		Bastion:             ssh.Bastion,
		ProxyCommand:        ssh.ProxyCommand,
		Config:              ssh.Config,
		SudoPasswordCommand: ssh.SudoPasswordCommand,
		Timeout:             c.Timeouts.Connect,
	}
}

// Override checks settings that come from a command line, and gives them to every host.
func (c *Config) Override(ssh SSH) error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	var own SSH
	s := style{quoted: true}
	err = decodeValue(s.braces(s.sshPairs(ssh)), dir, func(d *decoder, n *yaml.Node) { d.ssh(&own)("ssh", n) })
	if err != nil {
		return err
	}
	for i, h := range c.Hosts {
		c.Hosts[i].SSH = own.Over(h.SSH.Over(c.SSH))
	}
	c.SSH = SSH{}
	c.ShareSSH()
	return nil
}

// ShareSSH moves the most common value of each setting from the hosts to c.SSH, where a new host gets it too.
func (c *Config) ShareSSH() {
	share(c, func(s *SSH) *int { return &s.Port })
	for _, field := range sshTexts {
		share(c, field.of)
	}
}

// share leaves a setting with the hosts if any host lacks it, because a host cannot unset a shared setting.
func share[T comparable](c *Config, field func(*SSH) *T) {
	var none, usual T
	counts := map[T]int{}
	for i := range c.Hosts {
		value := *field(&c.Hosts[i].SSH)
		if value == none {
			return
		}
		if counts[value]++; counts[value] > counts[usual] {
			usual = value
		}
	}
	*field(&c.SSH) = usual
	for i := range c.Hosts {
		if own := field(&c.Hosts[i].SSH); *own == usual {
			*own = none
		}
	}
}

// sshTexts lists the settings of SSH that are text, by their keys in kwiz.yaml.
var sshTexts = []struct {
	key string
	of  func(*SSH) *string
}{
	{"user", func(s *SSH) *string { return &s.User }},
	{"key", func(s *SSH) *string { return &s.Key }},
	{"knownHosts", func(s *SSH) *string { return &s.KnownHosts }},
	{"bastion", func(s *SSH) *string { return &s.Bastion }},
	{"proxyCommand", func(s *SSH) *string { return &s.ProxyCommand }},
	{"config", func(s *SSH) *string { return &s.Config }},
	{"sudoPasswordCommand", func(s *SSH) *string { return &s.SudoPasswordCommand }},
}

// Over fills the settings that s lacks from base.
func (s SSH) Over(base SSH) SSH {
	if s.Bastion != "" || s.ProxyCommand != "" { // either one replaces both
		base.Bastion, base.ProxyCommand = "", ""
	}
	s.Port = cmp.Or(s.Port, base.Port)
	for _, field := range sshTexts {
		if own := field.of(&s); *own == "" {
			*own = *field.of(&base)
		}
	}
	return s
}
