package lab

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// Command prepares a program to run in the hub, from where the hosts can be reached.
func (l *Lab) Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := command(ctx, "nsenter", append([]string{"--net=" + namespacePath(hub), name}, args...)...)
	cmd.Env = append(os.Environ(),
		"NO_PROXY=*", "no_proxy=*", // the hub reaches no proxy
		"KUBECONFIG="+l.Kubeconfig(), "KUBECACHEDIR="+l.live("kubectl"),
		"KWIZ_CONFIG="+l.Config(), "KWIZ_STATE_DIR="+l.StateDir())
	return cmd
}

// SSHCommand prepares OpenSSH to log in to h as root.
func (l *Lab) SSHCommand(ctx context.Context, h Host, args ...string) *exec.Cmd {
	return l.Command(ctx, "ssh", append([]string{
		"-F", "none", "-i", l.key("client"), "-o", "IdentitiesOnly=yes", "-o", "BatchMode=yes",
		"-o", "UserKnownHostsFile=" + l.knownHosts(), "-o", "UpdateHostKeys=no",
		"-o", "KexAlgorithms=curve25519-sha256", // the default costs ten times the processor time
		"-o", "ConnectTimeout=10", "-o", "LogLevel=ERROR", "root@" + h.Address(),
	}, args...)...)
}

// KubectlCommand prepares kubectl to run as the cluster's admin.
func (l *Lab) KubectlCommand(ctx context.Context, args ...string) *exec.Cmd {
	return l.Command(ctx, l.Program(OldVersion, "kubectl"), args...)
}

// SSH runs a script on h, up to its first failing command, and returns its output.
func (l *Lab) SSH(ctx context.Context, h Host, script string) (string, error) {
	return output(fmt.Sprintf("%s: %.80q", h, script), l.SSHCommand(ctx, h, "set -e\n"+script))
}

func (l *Lab) sshEach(ctx context.Context, hosts []Host, script string) error {
	return onEach(ctx, hosts, func(ctx context.Context, h Host) error {
		_, err := l.SSH(ctx, h, script)
		return err
	})
}

// Kubectl runs kubectl and returns its output.
func (l *Lab) Kubectl(ctx context.Context, args ...string) (string, error) {
	return output("kubectl "+strings.Join(args, " "), l.KubectlCommand(ctx, args...))
}

// command prepares a program that does not outlive this process.
func command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

func run(ctx context.Context, name string, args ...string) error {
	_, err := output(name, command(ctx, name, args...))
	return err
}

// output returns what cmd printed, trimmed. An error quotes the end of both streams.
func output(title string, cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", title, err, strings.TrimSpace(tail(stdout.String())+tail(stderr.String())))
	}
	return strings.TrimSpace(stdout.String()), nil
}

func tail(text string) string {
	lines := strings.SplitAfter(text, "\n")
	return strings.Join(lines[max(0, len(lines)-20):], "")
}
