package remote

import (
	"context"
	"errors"
	"net"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/crypto/ssh"
)

// attach makes a link of the connection that a ControlMaster holds.
func (l *login) attach(socket string) (*link, error) {
	wire, err := new(net.Dialer).DialContext(l.life, "unix", socket)
	if err != nil {
		return nil, l.unreachable(err)
	}
	context.AfterFunc(l.life, func() { _ = wire.Close() })
	link := newLink(l.life, l.end, l.timeout)
	link.user = l.User
	conn, channels, requests, err := ssh.NewControlClientConn(watchedConn{wire, link})
	if err != nil {
		return nil, l.unreachable(err)
	}
	client := ssh.NewClient(conn, channels, requests)
	if l.isBastion { // it may allow no session, and the links that it carries have keepalives of their own
		link.startWith(client, nil)
		return link, nil
	}
	// A master hangs up on a keepalive for the connection, but passes on one for a channel.
	idle, err := client.NewSession()
	if err != nil {
		return nil, l.unreachable(err)
	}
	link.startWith(client, func() error {
		_, err := idle.SendRequest(keepaliveRequest, true, nil)
		return err
	})
	return link, nil
}

// bySharedMaster uses the connection that the operator's own ssh holds, if there is one.
func (l *login) bySharedMaster() (*link, error) {
	return l.run(func() (*link, error) {
		socket := l.masterSocket(l.life)
		if socket == "" {
			return nil, errors.New("ssh shares no connection")
		}
		link, err := l.attach(socket)
		if err == nil {
			link.sharedMaster = socket
		}
		return link, err
	})
}

// masterSocket is empty unless a ControlMaster listens for the hop.
// It asks ssh for the path, since what %C stands for differs between releases.
func (h hop) masterSocket(ctx context.Context) string {
	if !h.HasControlPath {
		return ""
	}
	settings, _ := localCommand(ctx, "exec ssh -G "+shellescape.QuoteCommand(h.destination())).Output()
	_, rest, _ := strings.Cut(string(settings), "\ncontrolpath ")
	socket, _, _ := strings.Cut(rest, "\n")
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return ""
	}
	_ = conn.Close()
	return socket
}
