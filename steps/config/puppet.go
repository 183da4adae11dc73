package config

import (
	"path"

	"al.essio.dev/pkg/shellescape"
	"go.yaml.in/yaml/v3"

	"kwiz/engine/redact"
	"kwiz/steps/internal/yamledit"
)

const defaultPuppetCommand = "puppet agent --onetime --no-daemonize --no-usecacheonfailure --no-splay " +
	"--no-show_diff --verbose --detailed-exitcodes"

// Puppet says how to run Puppet, and where Hiera lists the members.
type Puppet struct {
	Hiera   string   // an absolute path; empty exactly when Keys is
	Host    string   // a configured host's name, or an address, that has that file; empty if it is local
	Keys    []string // of the lists in that file
	Command string   // for a shell
}

// puppet reads the section, if there is one. The hosts of c must be read already.
func (d *decoder) puppet(n *yaml.Node, c *Config) *Puppet {
	if n == nil || yamledit.IsNull(n) {
		return nil
	}
	p := &Puppet{Command: defaultPuppetCommand}
	known, hieraLine := len(d.found), 0
	d.fields("puppet", n, map[string]field{
		"hiera": func(name string, n *yaml.Node) {
			hieraLine = n.Line
			value(d, &p.Hiera, AsIs)(name, n)
		},
		"host":    value(d, &p.Host, Checked(c.checkHost)),
		"keys":    values(d, &p.Keys, AsIs),
		"command": d.puppetCommand(&p.Command),
	})
	var err error
	switch {
	case len(d.found) > known: // a bad value would pass for a missing one
	case p.Hiera == "" && (len(p.Keys) > 0 || p.Host != ""):
		d.add(n.Line, `puppet: the key "hiera" is missing: name the file that lists the members`)
	case p.Hiera == "":
	case len(p.Keys) == 0:
		d.add(n.Line, `puppet: the key "keys" is missing: name the lists of members in the Hiera file`)
	case p.Host == "":
		if p.Hiera, err = d.localPath(p.Hiera); err != nil {
			d.add(hieraLine, "hiera: %v", err)
		}
	case !path.IsAbs(p.Hiera):
		d.add(hieraLine, "hiera: %s is not an absolute path, which a path on %s must be", redact.Quote(p.Hiera), p.Host)
	}
	return p
}

// puppetCommand reads a shell command, or makes one of a program and its arguments.
func (d *decoder) puppetCommand(to *string) field {
	return func(name string, n *yaml.Node) {
		if n.Kind != yaml.SequenceNode {
			d.script(to)(name, n)
			return
		}
		words := make([]string, len(n.Content))
		for i, item := range n.Content {
			value(d, &words[i], AsIs)(name, literal(item))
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
