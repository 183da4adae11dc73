package config

import (
	"path"

	"al.essio.dev/pkg/shellescape"
)

const defaultPuppetCommand = "puppet agent --onetime --no-daemonize --no-usecacheonfailure --no-splay --no-show_diff --verbose --detailed-exitcodes"

// Puppet says how to run Puppet, and where Hiera lists the members.
type Puppet struct {
	Hiera   string   // an absolute path; empty exactly when Keys is
	Host    string   // a configured host's name, or an address, that has that file; empty if it is local
	Keys    []string // of the lists in that file
	Command string   // for a shell
}

// puppet reads the section, if there is one. c has its hosts already.
func (d *decoder) puppet(n *node, c *Config) *Puppet {
	if n == nil || n.null {
		return nil
	}
	p := &Puppet{Command: defaultPuppetCommand}
	known, hieraLine := len(d.found), 0
	d.fields("puppet", n, map[string]field{
		"hiera": func(name string, n *node) {
			hieraLine = n.line()
			value(d, &p.Hiera, asIs)(name, n)
		},
		"host":    value(d, &p.Host, checked(c.checkHost)),
		"keys":    values(d, &p.Keys, asIs),
		"command": d.puppetCommand(&p.Command),
	})
	var err error
	switch {
	case len(d.found) > known: // a bad value would pass for a missing one
	case p.Hiera == "" && (len(p.Keys) > 0 || p.Host != ""):
		d.add(n.line(), `puppet: the key "hiera" is missing: name the file that lists the members`)
	case p.Hiera == "":
	case len(p.Keys) == 0:
		d.add(n.line(), `puppet: the key "keys" is missing: name the lists of members in the Hiera file`)
	case p.Host == "":
		if p.Hiera, err = d.localPath(p.Hiera); err != nil {
			d.add(hieraLine, "hiera: %v", err)
		}
	case !path.IsAbs(p.Hiera):
		d.add(hieraLine, "hiera: %s is not an absolute path, as one on %s must be", quote(p.Hiera), p.Host)
	}
	return p
}

// puppetCommand reads a shell command, or makes one of a program and its arguments.
func (d *decoder) puppetCommand(to *string) field {
	return func(name string, n *node) {
		if n.kind != list {
			d.script(to)(name, n)
			return
		}
		words := make([]string, len(n.items))
		for i, item := range n.items {
			value(d, &words[i], asIs)(name, literal(item.node))
		}
		if len(words) > 0 {
			*to = shellescape.QuoteCommand(words)
		}
	}
}

// checkHost accepts a configured host's name, or any address.
func (c *Config) checkHost(host string) error {
	if _, configured := c.Host(host); configured {
		return nil
	}
	return CheckAddress(host)
}
