package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh/knownhosts"

	"kwiz/engine/remote/internal/sshconfig"
)

// maxHops bounds the servers on the way to a host, and counts the host.
const maxHops = 8

// systemDir has the system's ssh_config and ssh_known_hosts.
var systemDir = "/etc/ssh"

// hop is one SSH server on the way: a bastion or the host itself. Its ProxyCommand is ready for a shell.
type hop struct {
	sshconfig.Host
	query  sshconfig.Query
	key    string // the target's
	config string // the target's
	home   string

	isBastion bool
}

// route lists the servers to log in to, in order.
func route(ctx context.Context, t Target) ([]hop, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(t.Timeout, defaultTimeout))
	defer cancel()
	r := router{Target: t, source: sshconfig.Source{File: t.Config, System: systemDir}}
	r.source.Home, _ = os.UserHomeDir() // without one, keys and known hosts must be named
	if me, err := user.Current(); err == nil {
		r.source.LocalUser = me.Username
	}
	hops, err := r.toTarget(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrLogin, err)
	}
	return hops, nil
}

type router struct {
	Target
	source sshconfig.Source
	hops   int
}

func (r *router) toTarget(ctx context.Context) ([]hop, error) {
	h, err := r.resolve(ctx, sshconfig.Query{Alias: r.Address, User: r.User, Port: r.Port})
	switch {
	case err != nil:
		return nil, err
	case r.ProxyCommand != "":
		h.ProxyJump, h.ProxyCommand = "", r.ProxyCommand
	case r.Bastion != "":
		h.ProxyJump = r.Bastion
		return r.to(ctx, h, h.User)
	}
	return r.to(ctx, h, "")
}

// to puts the bastions before h. Those that name no user get this one, or else the local user.
func (r *router) to(ctx context.Context, h hop, user string) (_ []hop, err error) {
	if h.ProxyJump == "" {
		h.ProxyCommand, err = h.Command(h.ProxyCommand)
		return []hop{h}, err
	}
	jumps := strings.Split(h.ProxyJump, ",")
	query, err := parseJump(strings.TrimSpace(jumps[len(jumps)-1]))
	if err != nil {
		return nil, err
	}
	query.FallbackUser = user
	last, err := r.resolve(ctx, query)
	if err != nil {
		return nil, err
	}
	last.isBastion = true
	if len(jumps) > 1 {
		last.ProxyJump = strings.Join(jumps[:len(jumps)-1], ",")
	} else {
		user = "" // from here on, the jumps are those of OpenSSH's configuration
	}
	hops, err := r.to(ctx, last, user)
	h.ProxyJump, h.ProxyCommand = "", ""
	return append(hops, h), err
}

func (r *router) resolve(ctx context.Context, q sshconfig.Query) (hop, error) {
	r.hops++
	if r.hops > maxHops {
		const format = "the route has more than %d jump hosts; does ProxyJump send %s through itself?"
		return hop{}, fmt.Errorf(format, maxHops, q.Alias)
	}
	host, err := r.source.Resolve(ctx, q)
	switch {
	case err != nil:
		return hop{}, err
	case host.User == "":
		return hop{}, errors.New("no SSH user is configured, and the local user has no name")
	case r.KnownHosts != "":
		host.UserKnownHosts, host.GlobalKnownHosts = []string{r.KnownHosts}, nil
	case r.source.Home == "":
		return hop{}, errors.New("no known_hosts file is configured, and $HOME is not set")
	}
	return hop{Host: host, query: q, key: r.Key, config: r.Config, home: r.source.Home}, nil
}

// parseJump reads [ssh://][USER@]HOST[:PORT].
func parseJump(jump string) (q sshconfig.Query, err error) {
	q.Alias = strings.TrimPrefix(jump, "ssh://")
	if at := strings.LastIndex(q.Alias, "@"); at >= 0 {
		q.User, q.Alias = q.Alias[:at], q.Alias[at+1:]
	}
	if host, port, noPort := net.SplitHostPort(q.Alias); noPort == nil {
		q.Alias = host
		q.Port, err = strconv.Atoi(port)
	}
	q.Alias = strings.Trim(q.Alias, "[]")
	if q.Alias == "" || err != nil {
		return q, fmt.Errorf("%q is not a bastion: write [USER@]HOST[:PORT]", jump)
	}
	return q, nil
}

// knownHosts lists the hop's files. It ignores /dev/null, so that an accepted key is always recorded.
func (h hop) knownHosts() knownHosts {
	own := slices.DeleteFunc(slices.Clone(h.UserKnownHosts), func(file string) bool { return file == os.DevNull })
	if len(own) == 0 {
		own = []string{filepath.Join(h.home, ".ssh", "known_hosts")}
	}
	return knownHosts{files: append(own, h.GlobalKnownHosts...), hashed: h.HashKnownHosts, revoked: h.RevokedHostKeys}
}

// keyName is the HOST:PORT under which the server's key is filed.
func (h hop) keyName() string {
	if h.HostKeyAlias != "" {
		return net.JoinHostPort(h.HostKeyAlias, "22")
	}
	return h.Address()
}

// server names the server to the operator.
func (h hop) server() string { return knownhosts.Normalize(h.Address()) }

// firstServer is where a connection first has to log in. Proxy commands may all lead to one bastion.
func (h hop) firstServer() string {
	if h.ProxyCommand != "" {
		return "proxy"
	}
	return h.Address()
}
