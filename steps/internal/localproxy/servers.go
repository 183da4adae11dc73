package localproxy

import (
	"errors"
	"net"
	"regexp"
	"slices"
	"strings"
)

// Proxy is a Pod with its settings.
type Proxy struct {
	Pod
	Manifest string // its path
	Text     string
	Port     string // the API servers'
}

// Server is an API server. Only haproxy has a use for the name.
type Server struct{ Name, Host string }

const (
	// A statement takes its line along: the break before it, the indent, and a comment after it.
	opening = `((?:\r?\n)?[ \t]*)\bserver[ \t]+`
	target  = `(\[[0-9A-Fa-f:.]+\]|[\w.-]+|[0-9A-Fa-f:]+):(\d+)\b`
	remark  = `(?:[ \t]*#+)?`
)

var (
	comment = regexp.MustCompile(`#[^\r\n]*`)
	// The groups are the indent, the name, the host, the port and the options.
	statements = map[Program]*regexp.Regexp{
		Nginx:   regexp.MustCompile(opening + `()` + target + `([^;#{}]*;)` + remark),
		HAProxy: regexp.MustCompile(opening + `([\w.:-]+[ \t]+)` + target + `((?:[ \t]+[^\s#]+)*)` + remark),
	}
)

// entry is a statement that names an API server.
type entry struct {
	Server
	start, end      int
	indent, options string
}

func (p Proxy) entries() (all []entry) {
	masked := comment.ReplaceAllStringFunc(p.Text, func(text string) string { return strings.Repeat("#", len(text)) })
	for _, at := range statements[p.Program].FindAllStringSubmatchIndex(masked, -1) {
		group := func(n int) string { return masked[at[2*n]:at[2*n+1]] }
		if group(4) == p.Port {
			server := Server{strings.TrimSpace(group(2)), strings.Trim(group(3), "[]")}
			all = append(all, entry{server, at[0], at[1], group(1), group(5)})
		}
	}
	return all
}

// Lists reports whether wanted accepts the host of any listed API server.
func (p Proxy) Lists(wanted func(host string) bool) bool {
	return slices.ContainsFunc(p.entries(), func(e entry) bool { return wanted(e.Host) })
}

// With lists one more API server, after the last and with its options. It also gives the new line.
func (p Proxy) With(s Server) (_ Proxy, added string) {
	all := p.entries()
	if len(all) == 0 {
		return p, ""
	}
	last, name := all[len(all)-1], ""
	if p.Program == HAProxy { // which refuses two servers of one name
		for name = s.Name; slices.ContainsFunc(all, func(e entry) bool { return e.Name == name }); {
			name += "_"
		}
		name += " "
	}
	added = "server " + name + net.JoinHostPort(s.Host, p.Port) + last.options
	p.Text = p.Text[:last.end] + last.indent + added + p.Text[last.end:]
	return p, added
}

var errLast = errors.New("it would list no API server")

// Without takes out the API servers on the unwanted hosts. It also gives their lines.
func (p Proxy) Without(unwanted func(host string) bool) (_ Proxy, dropped []string, _ error) {
	if !p.Lists(func(host string) bool { return !unwanted(host) }) {
		return p, nil, errLast
	}
	for _, e := range slices.Backward(p.entries()) {
		if unwanted(e.Host) {
			dropped = slices.Insert(dropped, 0, strings.TrimSpace(p.Text[e.start:e.end]))
			kept := ""
			// Whatever follows on its line must not end up in a comment of the line before.
			if rest := strings.TrimLeft(p.Text[e.end:], " \t"); rest != "" && rest[0] != '\r' && rest[0] != '\n' {
				kept = strings.TrimRight(e.indent, " \t")
			}
			p.Text = p.Text[:e.start] + kept + p.Text[e.end:]
		}
	}
	return p, dropped, nil
}
