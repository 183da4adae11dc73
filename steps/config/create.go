package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"kwiz/engine/redact"
	"kwiz/engine/textfile"
	"kwiz/steps/internal/atomicfile"
	"kwiz/steps/internal/lists"
)

// Seed returns a configuration that is in no file yet. Its only host is the control plane at [USER@]HOST[:PORT].
func Seed(from string, ssh SSH) (*Config, error) {
	address, login, valid := splitLogin(from)
	if !valid || !Printable(from) {
		return nil, fmt.Errorf("%s is not a host: write [USER@]HOST[:PORT]", redact.Quote(from))
	}
	c := Defaults()
	c.Hosts = []Host{{Name: address, Address: address, Roles: []Role{ControlPlane}}}
	return c, c.Override(login.Over(ssh))
}

// Draft is a kwiz.yaml that has yet to be written.
type Draft struct {
	Config  *Config
	Origin  string            // what it was made from, for the first comment
	Remarks map[string]string // by host
}

// Text writes the settings that an inventory or a cluster can supply, where they differ from the defaults.
func (d Draft) Text() string {
	c, standard, s := d.Config, Defaults(), style{flow: true}
	text := comment("Written by kwiz init, from "+d.Origin+".") + "\n"
	text += "# This file says how to reach the hosts. kwiz reads everything else from the cluster.\n"
	for _, note := range c.Notes {
		text += comment(note) + "\n"
	}
	text += s.pair("name", s.scalar(c.Name)) + "\n"
	section := func(name, remark string, pairs ...string) {
		if pairs = lists.Distinct(pairs); len(pairs) > 0 {
			text += "\n" + name + ": " + comment(remark) + "\n  " + strings.Join(pairs, "\n  ") + "\n"
		}
	}
	unless := func(usual, key, value string) string {
		if value == usual {
			return ""
		}
		return s.text(key, value)
	}
	section("ssh", "for all hosts; a host can override a key in its own ssh section", s.sshPairs(c.SSH.abridged())...)
	section("mirrors", "where binaries are downloaded from",
		unless(standard.Mirrors.Kubernetes, "kubernetes", c.Mirrors.Kubernetes),
		unless(standard.Mirrors.Etcd, "etcd", c.Mirrors.Etcd),
		unless(standard.Mirrors.Containerd, "containerd", c.Mirrors.Containerd))
	section("proxy", "the HTTP proxy that the hosts use",
		s.text("http", c.Proxy.HTTP), s.text("https", c.Proxy.HTTPS), s.list("noProxy", c.Proxy.NoProxy),
		unless("false", "excludeWorkers", strconv.FormatBool(c.Proxy.ExcludeWorkers)))
	section("certs", "extra SANs for the API server certificates", s.list("extraSANs", c.Certs.ExtraSANs))
	section("kubeadm", "the preflight errors that kubeadm may ignore",
		s.list("ignorePreflightErrors", c.Kubeadm.IgnorePreflightErrors))
	section("timeouts", "deadlines", unless(standard.Timeouts.Drain.String(), "drain", c.Timeouts.Drain.String()))

	text += "\nhosts: # kwiz node add and remove keep this list up to date\n"
	for _, h := range c.Hosts {
		h.SSH = h.SSH.abridged()
		switch entry := "- " + s.host(h); {
		case CheckName(h.Name) != nil:
			text += "  " + comment(entry+" is not a valid node name") + "\n"
		case d.Remarks[h.Name] != "":
			text += "  " + entry + " " + comment(d.Remarks[h.Name]) + "\n"
		default:
			text += "  " + entry + "\n"
		}
	}
	return text
}

// comment turns any text into a comment of one short line.
func comment(text string) string {
	if text = strings.Join(strings.Fields(text), " "); !Printable(text) {
		text = strconv.QuoteToASCII(text)
	}
	if runes, most := []rune(text), maxScalar/4; len(runes) > most {
		text = string(runes[:most]) + "…"
	}
	return "# " + text
}

// abridged spells paths in the home directory with ~, so that the file serves a colleague too.
func (s SSH) abridged() SSH {
	home, err := os.UserHomeDir()
	for _, path := range []*string{&s.Key, &s.KnownHosts, &s.Config} {
		if rest, below := strings.CutPrefix(*path, home+"/"); below && err == nil {
			*path = "~/" + rest
		}
	}
	return s
}

// Write checks that the text is valid, and creates the file. If the file exists and overwrite
// is false, the error is fs.ErrExist.
func (d Draft) Write(path string, overwrite bool) error {
	data := []byte(d.Text())
	if _, err := parse(path, string(data)); err != nil {
		return fmt.Errorf("%s was not written, because it would be invalid:\n%w", path, err)
	}
	mode := fs.FileMode(0o644)
	if d.RedactedText() != string(data) {
		mode = 0o600 // it holds a secret
	}
	err := atomicfile.Create(path, data, mode)
	if overwrite && errors.Is(err, fs.ErrExist) {
		err = atomicfile.Overwrite(path, data, mode)
	}
	return textfile.WithPath(path, err)
}
