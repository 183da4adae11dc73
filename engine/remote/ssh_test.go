package remote

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/crypto/ssh"
)

func TestReconnectsAfterALoss(t *testing.T) {
	s := newServer(t)
	conn := open(t, s.target)
	result := hang(t.Context(), t, conn)
	s.disconnect()
	wantError(t, <-result, ErrLost)
	must(t, touch(t.Context(), conn))
	if n := s.connects.Load(); n != 2 {
		t.Errorf("%d connections, want 2", n)
	}
}

func TestCloseEndsEverything(t *testing.T) {
	conn := open(t, newServer(t).target)
	result := hang(t.Context(), t, conn)
	must(t, conn.Close())
	wantError(t, <-result, net.ErrClosed)
	wantError(t, touch(t.Context(), conn), net.ErrClosed)
}

func TestUnreachable(t *testing.T) {
	s := newServer(t)
	for name, c := range map[string]struct {
		at      *net.TCPAddr
		timeout time.Duration
		want    string
	}{
		"closed port": {closedPort(t), time.Minute, ": connection refused"},
		"hangs up":    {serve(t, func(net.Conn) {}), time.Minute, "cannot connect to 127.0.0.1:"},
		"mute":        {serve(t, stayMute), 50 * time.Millisecond, ": no answer for 50ms"},
	} {
		t.Run(name, func(t *testing.T) {
			target := s.target
			target.Port, target.Timeout = c.at.Port, c.timeout
			err := touch(t.Context(), open(t, target))
			wantError(t, err, ErrUnreachable, c.want)
			if errors.Is(err, ErrLost) {
				t.Error("nothing ran, so nothing is lost")
			}
		})
	}
}

func TestCallerStopsWaitingForAHandshake(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("enough")
	target := newServer(t).target
	target.Port = serve(t, func(conn net.Conn) {
		cancel(cause)
		stayMute(conn)
	}).Port
	wantError(t, touch(ctx, open(t, target)), cause)
}

func TestBastion(t *testing.T) {
	host := newServer(t)
	behind := func(t *testing.T, noTunnels bool) (*server, Target) {
		bastion := newServer(t, func(s *server) { s.userKey, s.target.User, s.noTunnels = host.userKey, "jump", noTunnels })
		target := host.target
		target.Bastion = "jump@" + bastion.address
		target.KnownHosts = writeFile(t, bastion.target.KnownHosts, bastion.knownAs(bastion.hostKey)+host.knownAs(host.hostKey))
		return bastion, target
	}
	t.Run("carries commands", func(t *testing.T) {
		bastion, target := behind(t, false)
		conn := open(t, target)
		result := hang(t.Context(), t, conn)
		bastion.disconnect()
		wantError(t, <-result, ErrLost)
		must(t, touch(t.Context(), conn))
	})
	t.Run("has its key checked", func(t *testing.T) {
		bastion, target := behind(t, false)
		writeFile(t, target.KnownHosts, bastion.knownAs(host.hostKey))
		wantError(t, touch(t.Context(), open(t, target)), ErrChangedKey, bastion.address)
	})
	t.Run("forbids forwarding", func(t *testing.T) {
		_, target := behind(t, true)
		wantError(t, touch(t.Context(), open(t, target)), ErrNoTunnel, "bastion")
	})
	t.Run("cannot reach the host", func(t *testing.T) {
		_, target := behind(t, false)
		target.Port = closedPort(t).Port
		wantError(t, touch(t.Context(), open(t, target)), ErrUnreachable, "connection refused")
	})
}

// The tests of silence run on a virtual clock, against a server in memory.

const silence = 10 * time.Second

// quietLink's server takes every command and tunnel, and hands their channels to handle.
func quietLink(t *testing.T, answerKeepalives bool, handle func(ssh.Channel)) (*link, *wire) {
	near, middle := net.Pipe()
	onward, far := net.Pipe()
	for _, ends := range [][2]net.Conn{{middle, onward}, {onward, middle}} {
		go func() { // both sides of a handshake write first, which takes a buffer
			_, _ = io.Copy(ends[0], ends[1])
			_ = ends[0].Close()
		}()
	}
	serverEnd := &wire{Conn: far}
	config := &ssh.ServerConfig{NoClientAuth: true}
	hostKey := signer(t, newKey(t))
	config.AddHostKey(hostKey)
	go func() {
		_, channels, requests, err := ssh.NewServerConn(serverEnd, config)
		if err != nil {
			return
		}
		if answerKeepalives {
			go ssh.DiscardRequests(requests)
		}
		for offer := range channels {
			channel, requests, _ := offer.Accept()
			go handle(channel)
			go func() {
				for request := range requests {
					_ = request.Reply(true, nil)
				}
			}()
		}
	}()

	life, end := context.WithCancelCause(t.Context())
	context.AfterFunc(life, func() { _ = near.Close() })
	l := newLink(life, end, silence)
	conn, channels, requests, err := ssh.NewClientConn(watchedConn{near, l}, "", &ssh.ClientConfig{
		HostKeyCallback: ssh.FixedHostKey(hostKey.PublicKey()),
	})
	must(t, err)
	l.start(ssh.NewClient(conn, channels, requests))
	return l, serverEnd
}

func TestFrozenServerEndsCommandsAndTunnels(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, server := quietLink(t, true, func(ssh.Channel) {})
		tunnel, err := l.dial(t.Context(), "127.0.0.1:1")
		must(t, err)
		var users sync.WaitGroup
		var runErr, readErr error
		users.Go(func() { runErr = l.run(t.Context(), Command{}, sudoMode{}) })
		users.Go(func() { _, readErr = tunnel.Read(make([]byte, 1)) })

		time.Sleep(10 * silence)
		must(t, context.Cause(l.life)) // idle is not frozen

		server.frozen.Store(true)
		frozenAt := time.Now()
		users.Wait()
		if took := time.Since(frozenAt); took > silence {
			t.Errorf("noticed after %s", took)
		}
		wantError(t, runErr, ErrLost, "no answer for 10s")
		wantError(t, readErr, ErrLost, "no answer for 10s")
	})
}

func TestDataCountsAsASignOfLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 20
		l, _ := quietLink(t, false, func(channel ssh.Channel) {
			for range size {
				time.Sleep(silence / 2)
				_, _ = channel.Write([]byte{0})
			}
		})
		tunnel, err := l.dial(t.Context(), "127.0.0.1:1")
		must(t, err)
		_, err = io.ReadFull(tunnel, make([]byte, size))
		must(t, err)
	})
}

func TestCloseUnblocksAReadFromAFrozenServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, server := quietLink(t, true, func(ssh.Channel) {})
		tunnel, err := l.dial(t.Context(), "127.0.0.1:1")
		must(t, err)
		server.frozen.Store(true)
		time.AfterFunc(time.Second, func() { _ = tunnel.Close() })
		_, err = tunnel.Read(make([]byte, 1))
		wantError(t, err, net.ErrClosed)
	})
}
