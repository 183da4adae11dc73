package host

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"kwiz/steps/internal/localproxy"
)

// Resolve lists the addresses that a name has for this host.
func (h Host) Resolve(ctx context.Context, name string) ([]string, error) {
	out, err := h.ask(ctx, "resolve", name)
	return strings.Fields(out), err
}

// Listen accepts connections on a port until ctx ends.
func (h Host) Listen(ctx context.Context, f *Facts, port string) error {
	return h.do(ctx, "listen", nil, append([]string{port}, f.Addresses...)...)
}

// Reference is a kubeconfig's mention of an API server.
type Reference struct{ Server, File string }

// Repoint makes the references name another server, and restarts what reads them.
func (h Host) Repoint(ctx context.Context, references []Reference, server string) error {
	args := []string{server}
	for _, r := range slices.Compact(references) {
		args = append(args, r.Server, r.File)
	}
	return h.do(ctx, "repoint", nil, args...)
}

// ReloadProxy writes a local proxy's configuration, and reloads the proxy without closing its port.
func (h Host) ReloadProxy(ctx context.Context, p localproxy.Proxy) error {
	return h.do(ctx, "reload-proxy", []byte(p.Text), string(p.Program), p.File, p.Inside, strconv.Itoa(len(p.Text)))
}
