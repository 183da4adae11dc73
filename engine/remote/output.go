package remote

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"sync"
)

// maxPreamble bounds what is kept of the text before the start mark.
const maxPreamble = 64 << 10

// output passes on what follows the start mark in one stream of a command.
type output struct {
	mark []byte
	fail func(error) // told when the destination fails
	// watch, if set, is shown the preamble whenever that grows, and last when the mark has come.
	watch func(preamble []byte, marked bool)

	mu     sync.Mutex
	to     io.Writer // nil discards
	before []byte
	marked bool
}

func newOutput(to io.Writer, mark string, fail func(error)) *output {
	return &output{to: to, mark: []byte(mark), fail: fail}
}

// Write never fails: a stream that nobody drains would hold its session open.
func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	text := p
	if !o.marked {
		o.before, text, o.marked = bytes.Cut(append(o.before, p...), o.mark)
		o.before = o.before[max(0, len(o.before)-maxPreamble):]
		if o.watch != nil {
			o.watch(o.before, o.marked)
		}
	}
	if len(text) > 0 && o.to != nil {
		if _, err := o.to.Write(text); err != nil {
			o.to = nil
			o.fail(fmt.Errorf("writing the command's output: %w", err))
		}
	}
	return len(p), nil
}

// detach waits for a write in progress, and discards all later ones.
func (o *output) detach() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.to = nil
}

func (o *output) started() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.marked
}

// preamble is what login files and sudo printed.
func (o *output) preamble() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.before)
}

// input feeds a command. sudo and the script read the same stream, so each gets its part only at
// its turn: sudo gets the password when it has asked, and the script its data when it has started.
type input struct {
	data     io.Reader
	prompt   []byte
	password *passwordTry // nil where sudo is not to ask

	prompts                    int
	asked, askedAgain, started chan struct{}
}

func newInput(data io.Reader, prompt string, password *passwordTry) *input {
	if sized, ok := data.(interface{ Len() int }); ok && sized.Len() == 0 {
		data = nil
	}
	return &input{
		data: data, prompt: []byte(prompt), password: password,
		asked: make(chan struct{}), askedAgain: make(chan struct{}), started: make(chan struct{}),
	}
}

// watch looks for sudo's prompts and the start mark in standard error.
func (in *input) watch(preamble []byte, started bool) {
	if started {
		in.password.passed(in.prompts > 0)
		close(in.started)
		return
	}
	signals := []chan struct{}{in.asked, in.askedAgain}
	for seen := min(bytes.Count(preamble, in.prompt), len(signals)); in.prompts < seen; in.prompts++ {
		close(signals[in.prompts])
	}
}

func (in *input) feed(ctx context.Context, to io.Writer) {
	if in.password != nil {
		select {
		case <-in.asked:
		case <-in.started:
		case <-ctx.Done():
			return
		}
		if !closed(in.started) {
			_, _ = io.WriteString(to, in.password.text+"\n")
		}
	}
	if in.data == nil {
		return
	}
	select {
	case <-in.started:
		_, _ = io.Copy(to, in.data)
	case <-in.askedAgain: // the end of the input makes sudo give up
	case <-ctx.Done():
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
