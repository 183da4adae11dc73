package lab

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"strings"
	"time"
)

// delayedPort is where a host's sshd is reached through DelaySSH.
const delayedPort = "2222"

// DelaySSH has kwiz reach the hosts by a relay that adds so much to each round trip, until stop is called.
// The machine's kernel has no netem. So the TCP handshake is not delayed, nor is any traffic between hosts.
func (l *Lab) DelaySSH(ctx context.Context, hosts []Host, roundTrip time.Duration) (stop func(), _ error) {
	var listeners []net.Listener
	stop = func() {
		for _, listener := range listeners {
			_ = listener.Close()
		}
	}
	known, err := os.ReadFile(l.knownHosts())
	if err != nil {
		return stop, err
	}
	for _, h := range hosts {
		listener, err := inNamespace(h.namespace(), func() (net.Listener, error) { return net.Listen("tcp4", ":"+delayedPort) })
		if err != nil {
			return stop, err
		}
		listeners = append(listeners, listener)
		go l.relayTo(ctx, h, listener, roundTrip/2)
		key, err := l.makeKey(ctx, string(h))
		if err != nil {
			return stop, err
		}
		if line := fmt.Appendf(nil, "[%s]:%s %s", h.Address(), delayedPort, key); !bytes.Contains(known, line) {
			known = append(known, line...)
		}
	}
	config, err := os.ReadFile(l.Config())
	if err == nil {
		err = writeFile(l.Config(), strings.Replace(string(config), "ssh: {user", "ssh: {port: "+delayedPort+", user", 1))
	}
	if err != nil {
		return stop, err
	}
	return stop, writeFile(l.knownHosts(), string(known))
}

func (l *Lab) relayTo(ctx context.Context, h Host, listener net.Listener, delay time.Duration) {
	for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
		server, err := l.Dial(ctx, "tcp", h.Address()+":22")
		if err != nil {
			_ = client.Close()
			continue
		}
		go copyLate(server, client, delay)
		go copyLate(client, server, delay)
	}
}

// copyLate passes on each byte a time after its arrival, however many are under way.
func copyLate(to, from net.Conn, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	underWay := make(chan packet, 4096)
	go func() {
		defer close(underWay)
		buffer := make([]byte, 64<<10)
		for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
			underWay <- packet{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
		}
	}()
	for p := range underWay {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // a connection that has ended ends the other direction too
	}
	_ = to.Close()
}
