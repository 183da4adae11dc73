// Package sshconfig says what OpenSSH's client configuration holds for a host.
//
// It follows ssh_config(5), and its tests hold it against ssh -G. The libraries
// for this reject a whole file for one Match line that they do not know.
package sshconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Host is the settings that bear on reaching one host.
type Host struct {
	Alias string // the name that was asked for
	Name  string // HostName
	User  string
	Port  int

	ProxyJump, ProxyCommand string // at most one
	HostKeyAlias            string
	HashKnownHosts          bool
	UserKnownHosts          []string
	GlobalKnownHosts        []string
	RevokedHostKeys         string
	Identities              []string
	Certificates            []string
	IdentitiesOnly          bool
	Agent                   string // a socket; empty for none

	HasControlPath bool
	NeedsSSH       bool // something applies that bears on the login, and that only ssh can follow
}

// sshOnly are such keywords.
var sshOnly = []string{
	"pkcs11provider", "securitykeyprovider", "usekeychain", "pubkeyacceptedalgorithms", "pubkeyacceptedkeytypes",
	"knownhostscommand", "canonicalizehostname", "bindaddress", "bindinterface", "proxyusefdpass",
}

// Source is the files to read, and who reads them.
type Source struct {
	File      string // empty for the user's and then the system's, which need not exist
	Home      string
	System    string // the directory of the system's files
	LocalUser string
}

// Query is a host as ssh's command line would give it. What it sets overrides the files.
type Query struct {
	Alias, User  string
	Port         int
	FallbackUser string // used if the files set no user; empty for the local user
}

// Resolve reads the files for a host. Like ssh, it runs the commands of Match exec.
func (s Source) Resolve(ctx context.Context, q Query) (Host, error) {
	r := &reader{Source: s, query: q, values: map[string][]string{}}
	if err := r.readAll(ctx); err != nil {
		return Host{}, err
	}
	if r.wantsFinal {
		r.values["hostname"], r.final = []string{strings.ReplaceAll(r.hostName(), "%", "%%")}, true
		if err := r.readAll(ctx); err != nil {
			return Host{}, err
		}
	}
	return r.host()
}

// reader gathers the first value of each keyword that applies.
type reader struct {
	Source
	query             Query
	values            map[string][]string
	wantsFinal, final bool // Match final asks for a second pass
	files             int
	unknownMatch      bool
}

func (r *reader) first(keyword string) string {
	if values := r.values[keyword]; len(values) > 0 {
		return values[0]
	}
	return ""
}

func (r *reader) hostName() string {
	name := strings.NewReplacer("%%", "%", "%h", r.query.Alias).Replace(cmp.Or(r.first("hostname"), "%h"))
	if strings.Contains(name, ":") { // the zone of an address keeps its case
		return name
	}
	return strings.ToLower(name)
}

func (r *reader) user() string {
	return cmp.Or(r.query.User, r.first("user"), r.query.FallbackUser, r.LocalUser)
}

func (r *reader) port() int {
	port, _ := net.LookupPort("tcp", r.first("port")) // checked when it was read
	return cmp.Or(r.query.Port, port, 22)
}

// set notes a line that applies.
func (r *reader) set(l line) error {
	switch l.keyword {
	case "identityfile", "certificatefile":
		if !slices.Contains(r.values[l.keyword], l.words[0]) {
			r.values[l.keyword] = append(r.values[l.keyword], l.words[0])
		}
		return nil
	case "proxyjump", "proxycommand":
		if r.values["proxyjump"] != nil || r.values["proxycommand"] != nil {
			return nil
		}
	case "port":
		if port, err := net.LookupPort("tcp", l.words[0]); err != nil || port == 0 {
			return fmt.Errorf("%q is not a port", l.words[0])
		}
	}
	if r.values[l.keyword] == nil {
		r.values[l.keyword] = l.words
	}
	return nil
}

func (r *reader) host() (Host, error) {
	var problems []error
	paths := func(keyword string, fallback ...string) (paths []string) {
		values := r.values[keyword]
		if values == nil {
			values = fallback
		}
		for _, value := range values {
			if !strings.EqualFold(value, "none") {
				path, err := r.path(value)
				paths, problems = append(paths, path), append(problems, err)
			}
		}
		return paths
	}
	yes := func(keyword string) bool {
		return slices.Contains([]string{"yes", "true"}, strings.ToLower(r.first(keyword)))
	}
	unlessNone := func(keyword string) string {
		if strings.EqualFold(r.first(keyword), "none") {
			return ""
		}
		return r.first(keyword)
	}
	h := r.basics()
	h.ProxyJump, h.ProxyCommand = unlessNone("proxyjump"), unlessNone("proxycommand")
	h.HashKnownHosts, h.IdentitiesOnly = yes("hashknownhosts"), yes("identitiesonly")
	h.UserKnownHosts = paths("userknownhostsfile", "~/.ssh/known_hosts", "~/.ssh/known_hosts2")
	globalFile := filepath.Join(r.System, "ssh_known_hosts")
	h.GlobalKnownHosts = paths("globalknownhostsfile", globalFile, globalFile+"2")
	h.RevokedHostKeys = strings.Join(paths("revokedhostkeys"), "")
	h.Identities, h.Certificates = paths("identityfile"), paths("certificatefile")
	switch agent := r.first("identityagent"); {
	case agent == "" || agent == "SSH_AUTH_SOCK":
		h.Agent = os.Getenv("SSH_AUTH_SOCK")
	case strings.HasPrefix(agent, "$") && !strings.HasPrefix(agent, "${"):
		h.Agent = os.Getenv(agent[1:])
	default:
		h.Agent = strings.Join(paths("identityagent"), "")
	}
	h.HasControlPath = unlessNone("controlpath") != ""
	h.NeedsSSH = r.unknownMatch || slices.ContainsFunc(sshOnly, func(keyword string) bool {
		return unlessNone(keyword) != "" && !strings.EqualFold(r.first(keyword), "no")
	})
	_, userErr := r.loginName()
	jump, unsetErr := withVariables(h.ProxyJump)
	var err error
	h.ProxyJump, err = expand(jump, h.tokens())
	return h, errors.Join(append(problems, userErr, unsetErr, err)...)
}

// loginName is the user, with the variables and tokens of a User line filled in, as OpenSSH does from 10.0.
func (r *reader) loginName() (string, error) {
	if r.query.User != "" || r.first("user") == "" {
		return r.user(), nil
	}
	name, err := withVariables(r.first("user"))
	host := Host{Alias: r.query.Alias, Name: r.hostName(), Port: r.port(), HostKeyAlias: r.first("hostkeyalias")}
	if expanded, unknownToken := expand(name, r.tokensOf(host)); unknownToken == nil {
		return expanded, err
	}
	return r.user(), err // earlier releases take a percent sign as it is
}

func (r *reader) basics() Host {
	user, _ := r.loginName() // host reports the error
	return Host{
		Alias: r.query.Alias, Name: r.hostName(), User: user, Port: r.port(),
		HostKeyAlias: r.first("hostkeyalias"),
	}
}

// Address is HOST:PORT.
func (h Host) Address() string { return net.JoinHostPort(h.Name, strconv.Itoa(h.Port)) }
