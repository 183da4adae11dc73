package remote

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/crypto/ssh"
)

// Messages of OpenSSH's PROTOCOL.mux.
const (
	muxVersion       = 4
	muxHello         = 0x00000001
	muxStdioForward  = 0x10000008
	muxSessionOpened = 0x80000006
)

// dialThroughMaster opens a tunnel as ssh -W does. A master whose attached client was once refused a
// channel dies when that client leaves, and the operator's own sessions with it.
func (l *link) dialThroughMaster(ctx context.Context, address string) (net.Conn, error) {
	tunnel, err := forward(ctx, l.sharedMaster, address)
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: tunnelAddr(address), Err: err}
	}
	return newTunnel(l.life, tunnel, address), nil
}

// forwarded is the stream of a tunnel, which lasts for as long as the connection to the master that asked for it.
type forwarded struct {
	net.Conn
	control net.Conn
}

func (f forwarded) Close() error { return errors.Join(f.Conn.Close(), f.control.Close()) }

func forward(ctx context.Context, socket, address string) (_ net.Conn, err error) {
	host, portText, _ := net.SplitHostPort(address)
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, errors.New("the address has no port")
	}
	control, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = control.Close()
		}
	}()
	defer context.AfterFunc(ctx, func() { _ = control.Close() })()
	near, far, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer func() { _, _ = near.Close(), far.Close() }()

	type request struct {
		Type, ID       uint32
		Reserved, Host string
		Port           uint32
	}
	hello := ssh.Marshal(struct{ Type, Version uint32 }{muxHello, muxVersion})
	ask := ssh.Marshal(request{Type: muxStdioForward, Host: host, Port: uint32(port)})
	_, err = control.Write(ssh.Marshal(struct{ Hello, Ask []byte }{hello, ask}))
	for range 2 { // the tunnel's input and output
		_, _, sendErr := control.WriteMsgUnix([]byte{0}, syscall.UnixRights(int(far.Fd())), nil)
		err = cmp.Or(err, sendErr)
	}
	_, helloErr := readMuxType(control)
	reply, replyErr := readMuxType(control)
	if err = cmp.Or(err, helloErr, replyErr); err != nil {
		return nil, err
	} else if reply != muxSessionOpened {
		return nil, errMasterRefused
	}
	stream, err := net.FileConn(near)
	return forwarded{stream, control}, err
}

// errMasterRefused is all that a master tells, whether nothing listens or sshd forbids tunnels.
var errMasterRefused = errors.New("the server did not open the tunnel")

// readMuxType reads a whole message.
func readMuxType(r io.Reader) (uint32, error) {
	var head struct{ Length, Type uint32 }
	if err := binary.Read(r, binary.BigEndian, &head); err != nil {
		return 0, err
	}
	_, err := io.CopyN(io.Discard, r, int64(head.Length)-4)
	return head.Type, err
}

func socketPair() (a, b *os.File, err error) {
	syscall.ForkLock.RLock() // so that no child inherits them
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	return os.NewFile(uintptr(fds[0]), "tunnel"), os.NewFile(uintptr(fds[1]), "tunnel"), nil
}
