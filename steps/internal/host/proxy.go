package host

import (
	"bytes"
	_ "embed" // for ProxyPrelude
	"io"
	"slices"
	"strings"
)

// Proxy is the HTTP proxy by which a host reaches the outside. Its URLs may hold a password.
type Proxy struct {
	HTTP, HTTPS string
	Exempt      []string // no_proxy
}

// IsSet reports whether there is a proxy.
func (p Proxy) IsSet() bool { return p.HTTP != "" || p.HTTPS != "" }

// online lists the scripts that reach outside.
var online = []string{"download", "latest", "packages", "os-packages", "etcd-fetch", "etcd-package", "image"}

// ProxyPrelude takes three lines off standard input, since a password must not be an argument.
//
//go:embed scripts/prelude/proxy.sh
var ProxyPrelude string

// withProxy gives a script the proxy, if it needs one. A job gets only the host's exemptions:
// kubeadm would write a proxy into the manifests, and send the cluster's own traffic to it.
func (h Host) withProxy(name, script string, stdin io.Reader) (string, io.Reader) {
	p := h.Proxy
	switch {
	case name == "job" && h.exempt != nil:
		p = Proxy{Exempt: h.exempt}
	case !p.IsSet() || !slices.Contains(online, name):
		return script, stdin
	}
	lines := p.HTTP + "\n" + p.HTTPS + "\n" + strings.Join(p.Exempt, ",") + "\n"
	rest, _ := io.ReadAll(stdin) // these scripts are given short texts, from memory
	return ProxyPrelude + script, bytes.NewReader(append([]byte(lines), rest...))
}

// Exempting returns a Host whose jobs have these destinations added to their no_proxy.
func (h Host) Exempting(destinations []string) Host {
	h.exempt = destinations
	return h
}
