package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/crypto/ssh"
)

const doublesPort = "2222"

// Double is a worker, named nN, that only answers SSH, on the hub's loopback.
type Double int

// Address is 127.1.0.0 for the first.
func (d Double) Address() string {
	return netip.AddrFrom4([4]byte{127, 1, byte(d >> 8), byte(d)}).String()
}

// MachineID is what its probe shows.
func (d Double) MachineID() string { return fmt.Sprintf("%032x", int(d)+1) }

// Doubles run each new command once, on a real host, and repeat its answer from then on. So they cannot be changed.
type Doubles struct {
	lab         *Lab
	of          Host
	machineID   string
	key         ssh.Signer
	answers     sync.Map // of func() answer, by command
	connections atomic.Int64
}

type answer struct {
	stdout, stderr, nonce string
	status                uint32
}

// StartDoubles serves until ctx ends.
func (l *Lab) StartDoubles(ctx context.Context, of Host) (*Doubles, error) {
	d := &Doubles{lab: l, of: of}
	private, err := os.ReadFile(l.key(string(of)))
	if err != nil {
		return nil, err
	}
	if d.key, err = ssh.ParsePrivateKey(private); err != nil {
		return nil, err
	}
	if d.machineID, err = l.SSH(ctx, of, "cat /etc/machine-id"); err != nil {
		return nil, err
	}
	listener, err := l.Listen("0.0.0.0:" + doublesPort)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			d.connections.Add(1)
			go d.serve(ctx, conn)
		}
	}()
	return d, nil
}

// List adds some to kwiz.yaml and to the known hosts.
func (d *Doubles) List(from, to int) error {
	var hosts, keys strings.Builder
	for n := Double(from); n < Double(to); n++ {
		fmt.Fprintf(&hosts, "  - {name: n%d, address: %s, roles: [worker], ssh: {port: %s}}\n", n, n.Address(), doublesPort)
		fmt.Fprintf(&keys, "[%s]:%s %s", n.Address(), doublesPort, ssh.MarshalAuthorizedKey(d.key.PublicKey()))
	}
	extend := func(path, more string) error {
		text, err := os.ReadFile(path)
		return errors.Join(err, writeFile(path, string(text)+more))
	}
	return errors.Join(extend(d.lab.Config(), hosts.String()), extend(d.lab.knownHosts(), keys.String()))
}

// Connections counts all so far.
func (d *Doubles) Connections() int64 { return d.connections.Load() }

func (d *Doubles) serve(ctx context.Context, conn net.Conn) {
	config := &ssh.ServerConfig{PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) { return new(ssh.Permissions), nil }}
	config.AddHostKey(d.key)
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	address := conn.LocalAddr().(*net.TCPAddr).IP.To4()
	for opening := range channels {
		if opening.ChannelType() == "direct-tcpip" {
			go d.forward(ctx, opening)
		} else if channel, requests, err := opening.Accept(); err == nil {
			go d.converse(ctx, Double(address[2])<<8|Double(address[3]), channel, requests)
		}
	}
}

// forward connects from the hub, as a worker would to the endpoint.
func (d *Doubles) forward(ctx context.Context, opening ssh.NewChannel) {
	var to struct {
		Host       string
		Port       uint32
		Origin     string
		OriginPort uint32
	}
	_ = ssh.Unmarshal(opening.ExtraData(), &to) // the dial then fails
	conn, err := d.lab.Dial(ctx, "tcp", net.JoinHostPort(to.Host, fmt.Sprint(to.Port)))
	if err != nil {
		_ = opening.Reject(ssh.ConnectionFailed, err.Error())
		return
	}
	defer func() { _ = conn.Close() }()
	if channel, requests, err := opening.Accept(); err == nil {
		go ssh.DiscardRequests(requests)
		go func() { _, _ = io.Copy(channel, conn); _ = channel.Close() }()
		_, _ = io.Copy(conn, channel)
	}
}

// nonce is what differs between two of kwiz's command lines that do the same.
var nonce = regexp.MustCompile(`\b[A-Z2-7]{26}\b`)

func (d *Doubles) converse(ctx context.Context, as Double, channel ssh.Channel, requests <-chan *ssh.Request) {
	defer func() { _ = channel.Close() }()
	var exec struct{ Line string }
	request := <-requests
	if request == nil || ssh.Unmarshal(request.Payload, &exec) != nil || request.Reply(true, nil) != nil {
		return
	}
	joined := strings.ReplaceAll(exec.Line, "' '", "")
	mark := nonce.FindString(joined)
	ask, repeated := d.answers.LoadOrStore(strings.ReplaceAll(joined, mark, ""), sync.OnceValue(func() answer {
		var stdout, stderr strings.Builder
		cmd := d.lab.SSHCommand(ctx, d.of, exec.Line)
		// kwiz sends the input only when standard error has shown it the start.
		cmd.Stdin, cmd.Stdout, cmd.Stderr = channel, &stdout, io.MultiWriter(&stderr, channel.Stderr())
		_ = cmd.Run() // the status tells
		return answer{stdout.String(), stderr.String(), mark, uint32(cmd.ProcessState.ExitCode())}
	}))
	a := ask.(func() answer)()
	disguise := strings.NewReplacer(a.nonce, mark, d.machineID, as.MachineID(), d.of.Address(), as.Address())
	if repeated {
		_, _ = io.WriteString(channel.Stderr(), disguise.Replace(a.stderr))
	}
	_, _ = io.WriteString(channel, disguise.Replace(a.stdout))
	_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{a.status}))
}
