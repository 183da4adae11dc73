package remote

import (
	"context"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// localCommand prepares an operator's command on this machine. It has no terminal: it cannot
// draw over the wizard, and neither an interrupt nor a lost terminal ends it before a run does.
func localCommand(ctx context.Context, script string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", script)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second // it may leave a daemon behind, with its streams
	return cmd
}

// proxy is a running ProxyCommand, whose streams lead to a server.
type proxy struct {
	io.ReadCloser
	io.WriteCloser
	stderr *output
	exited chan struct{}
}

// startProxy runs the command until life ends.
func startProxy(life context.Context, command string) (*proxy, error) {
	// Not StdoutPipe, which Wait would close with the last bytes unread.
	stdout, far, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = far.Close() }()
	context.AfterFunc(life, func() { _ = stdout.Close() })
	p := &proxy{ReadCloser: stdout, stderr: newOutput(nil, newMarks().start, nil), exited: make(chan struct{})}
	cmd := localCommand(life, command)
	cmd.Stdout, cmd.Stderr = far, p.stderr
	if p.WriteCloser, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // its standard error says more than its status
		close(p.exited)
	}()
	return p, nil
}

func (p *proxy) Close() error { return p.WriteCloser.Close() }

// errorOutput is the command's standard error. Call it once the link has ended.
func (p *proxy) errorOutput() string {
	<-p.exited
	return p.stderr.preamble()
}
