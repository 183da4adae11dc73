package lab

import (
	"context"
	"fmt"
)

// Balancer is the host that runs haproxy in a Balanced layout.
const Balancer Host = "b1"

// shutdownDelay gives the checks of haproxy or keepalived the time to notice that an API server is about to go.
const shutdownDelay = "apiServer: {extraArgs: [{name: shutdown-delay-duration, value: 3s}]}\n"

const haproxyConfig = `defaults
  mode tcp
  timeout connect 1s
  timeout check 10s
  timeout client 1h
  timeout server 1h
listen api
  bind :6443
  option httpchk GET /readyz
  default-server check check-ssl verify none inter 1s fall 1 rise 1
`

func (l *Lab) buildBalancer(ctx context.Context) error {
	return l.buildLayer(ctx, "haproxy", "haproxy", "systemctl disable haproxy")
}

func (l *Lab) startBalancer(ctx context.Context, layout Layout) error {
	config := haproxyConfig
	for _, h := range layout.ControlPlanes {
		config += fmt.Sprintf("  server %s %s:6443\n", h, h.Address())
	}
	if err := l.WriteFile(ctx, Balancer, "/etc/haproxy/haproxy.cfg", "global\n  maxconn 500\n"+config); err != nil {
		return err
	}
	_, err := l.SSH(ctx, Balancer, "systemctl enable --now --quiet haproxy")
	return err
}
