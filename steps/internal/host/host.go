// Package host does things on one machine. All that kwiz ever runs as root is
// in the scripts directory, as plain shell that takes its values as arguments.
package host

import (
	"bufio"
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"sync"

	"kwiz/engine"
	"kwiz/engine/remote"
)

//go:embed scripts
var scripts embed.FS

// maxAnswer bounds the output that kwiz parses; a real answer is some tens of kilobytes.
const maxAnswer = 16 << 20

// Host is a machine and the connection to it.
type Host struct {
	Name string
	remote.Conn
	Versions *Versions
	Proxy    Proxy
	Scratch  string // if set, downloads go here; see NewScratch

	exempt []string // see Exempting
}

// do runs a script, with its output in the step's log.
func (h Host) do(ctx context.Context, script string, stdin []byte, args ...string) error {
	return h.stream(ctx, script, bytes.NewReader(stdin), args...)
}

// stream is do for input of any size.
func (h Host) stream(ctx context.Context, script string, stdin io.Reader, args ...string) error {
	out := engine.Output(ctx)
	defer func() { _ = out.Close() }()
	return h.run(ctx, script, stdin, out, args)
}

// eachLine runs a script, and hands over its output line by line, as it comes. A very long line comes in parts.
func (h Host) eachLine(ctx context.Context, script string, stdin []byte, args []string, take func(string)) error {
	out, in := io.Pipe()
	var reading sync.WaitGroup
	defer reading.Wait()
	reading.Go(func() {
		for lines := bufio.NewReaderSize(out, 16<<10); ; {
			line, _, err := lines.ReadLine()
			if err != nil {
				return
			}
			take(string(line))
		}
	})
	defer func() { _ = in.Close() }()
	return h.run(ctx, script, bytes.NewReader(stdin), in, args)
}

// ask runs a script that changes nothing, and returns what it printed.
func (h Host) ask(ctx context.Context, script string, args ...string) (string, error) {
	return h.askAbout(ctx, script, nil, args...)
}

// askAbout is ask for a script that takes input.
func (h Host) askAbout(ctx context.Context, script string, input []byte, args ...string) (string, error) {
	out := answer{limit: maxAnswer}
	err := h.run(ctx, script, bytes.NewReader(input), &out, args)
	if out.overflowed {
		return "", fmt.Errorf("%s: %s printed more than %d MiB", h.Name, script, maxAnswer>>20)
	}
	return out.text.String(), err
}

func (h Host) run(ctx context.Context, script string, stdin io.Reader, stdout io.Writer, args []string) error {
	text, err := scripts.ReadFile("scripts/" + script + ".sh")
	if err != nil {
		return err
	}
	log := engine.Output(ctx)
	defer func() { _ = log.Close() }()
	var outTail, errTail tail
	whole, stdin := h.withProxy(script, string(text), stdin)
	err = h.Run(ctx, remote.Command{
		Name: script, Script: whole, Args: args, Stdin: stdin,
		Stdout: io.MultiWriter(stdout, &outTail), Stderr: io.MultiWriter(log, &errTail),
	})

	if exit, exited := errors.AsType[*remote.ExitError](err); exited {
		output := errTail.text
		switch stdout.(type) {
		case *answer, secretOutput: // these can hold credentials
		default:
			output = bytes.Join([][]byte{outTail.text, errTail.text}, []byte("\n"))
		}
		return diagnose(h.Name, script, exit.Status, string(output))
	}
	return h.retryableIfAway(err)
}

// Connect logs in to the host.
func (h Host) Connect(ctx context.Context) error { return h.retryableIfAway(h.Conn.Connect(ctx)) }

func (h Host) retryableIfAway(err error) error {
	if errors.Is(err, remote.ErrLost) || errors.Is(err, remote.ErrUnreachable) {
		return engine.WithFix(engine.Retryable(err), "Check that "+h.Name+" is up and answers SSH.")
	}
	return err
}

type answer struct {
	limit      int
	text       bytes.Buffer
	overflowed bool
}

func (a *answer) Write(p []byte) (int, error) {
	if a.overflowed = a.overflowed || a.text.Len()+len(p) > a.limit; !a.overflowed {
		a.text.Write(p)
	}
	return len(p), nil
}

// tail keeps the end of a stream, where a command says why it failed.
type tail struct{ text []byte }

func (t *tail) Write(p []byte) (int, error) {
	const keep = 8 << 10
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-keep):]
	return len(p), nil
}

// Proxy is the HTTP proxy by which a host reaches the outside. Its URLs may hold a password.
type Proxy struct {
	HTTP, HTTPS string
	Exempt      []string // no_proxy
}

// IsSet reports whether there is a proxy.
func (p Proxy) IsSet() bool { return p.HTTP != "" || p.HTTPS != "" }

// online lists the scripts that reach outside.
var online = []string{
	"download", "latest", "packages", "os-packages", "archive", "etcd-package", "image", "fetch-key",
}

// ProxyPrelude takes three lines off standard input, since a password must not be an argument.
//
//go:embed scripts/prelude/proxy.sh
var ProxyPrelude string

// withProxy gives a script the proxy, if it needs one. A job gets only the host's exemptions:
// kubeadm would write a proxy into the manifests, and send the cluster's own traffic to it.
func (h Host) withProxy(name, script string, stdin io.Reader) (string, io.Reader) {
	p := h.Proxy
	switch {
	case (name == "job" || name == "preflight") && h.exempt != nil:
		p = Proxy{Exempt: h.exempt}
	case !p.IsSet() || !slices.Contains(online, name):
		return script, stdin
	}
	lines := p.HTTP + "\n" + p.HTTPS + "\n" + strings.Join(p.Exempt, ",") + "\n"
	rest, _ := io.ReadAll(stdin) // these scripts are given short texts, from memory
	return ProxyPrelude + script, bytes.NewReader(append([]byte(lines), rest...))
}

// Exempting returns a Host whose jobs have these destinations added to their no_proxy.
func (h Host) Exempting(destinations []string) Host {
	h.exempt = destinations
	return h
}

// report is the answer of a script that prints lines of "KEY VALUE". It holds each key's values in order.
type report map[string][]string

// report runs a script that changes nothing, and parses its lines.
func (h Host) report(ctx context.Context, script string, args ...string) (report, error) {
	return h.reportOn(ctx, script, nil, args...)
}

// reportOn is report for a script that takes input.
func (h Host) reportOn(ctx context.Context, script string, input []byte, args ...string) (report, error) {
	out, err := h.askAbout(ctx, script, input, args...)
	if err != nil {
		return nil, err
	}
	return parseReport(out)
}

var errCutShort = errors.New("the host's answer was truncated")

func parseReport(out string) (report, error) {
	r := report{}
	for line := range strings.Lines(out) {
		if !strings.HasSuffix(line, "\n") {
			return nil, errCutShort
		}
		key, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), " ")
		r[key] = append(r[key], value)
	}
	return r, nil
}

func (r report) has(key string) bool { return r[key] != nil }

// text is the key's last value, or empty.
func (r report) text(key string) string {
	if !r.has(key) {
		return ""
	}
	return strings.TrimSpace(r[key][len(r[key])-1])
}

// pairs cuts each of the key's values at the first separator.
func (r report) pairs(key, separator string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, value := range r[key] {
			if first, rest, _ := strings.Cut(value, separator); !yield(first, rest) {
				return
			}
		}
	}
}
