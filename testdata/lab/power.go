package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// provision gives h an empty disk over the shared layers.
func (l *Lab) provision(ctx context.Context, h Host, layers ...string) error {
	version, err := os.ReadFile(l.versionFile())
	if err := errors.Join(err, os.RemoveAll(l.disk(h))); err != nil {
		return err
	}
	images, err := l.KubeadmImages(ctx, string(version))
	if err != nil {
		return err
	}
	return run(ctx, "bash", "-c", provisionScript, "provision", string(h), h.Address(), l.disk(h),
		strings.Join(append(layers, l.cache("debian")), ":"), l.live("keys"), hubAddress, Registry, images["pause"])
}

func (l *Lab) disk(h Host) string { return l.live("hosts", string(h)) }

// boot starts h from its disk, and waits for sshd and containerd.
func (l *Lab) boot(ctx context.Context, h Host) error {
	if err := plugIn(ctx, h); err != nil {
		return err
	}
	hierarchies, err := ownHierarchies()
	if err != nil {
		return err
	}
	args := []string{
		// A host that shuts itself down comes back, whether it asked to or not.
		"bash", "-c", `while setpriv --pdeathsig KILL "$@"; do :; done`, "power",
		"unshare", "--kill-child", "--fork", "--pid", "--mount", "--uts", "--ipc", "--cgroup",
		"bash", "-c", bootScript, "boot", l.disk(h),
	}
	for _, hierarchy := range hierarchies {
		args = append(args, hierarchy.controllers)
	}
	if err := l.launch(string(h), h.namespace(), args...); err != nil {
		return err
	}
	if err := Await(ctx, string(h)+" to boot", time.Minute, func() error {
		_, err := l.SSH(ctx, h, "systemctl start containerd") // joins the start that is under way
		return err
	}); err != nil {
		console, _ := os.ReadFile(l.logFile(string(h))) // only an aid
		return fmt.Errorf("%w\n%s", err, tail(string(console)))
	}
	return nil
}

var errOff = errors.New("is not on")

// Off cuts h's power. Its disk stays.
func (l *Lab) Off(ctx context.Context, h Host) error {
	if _, err := os.Stat(namespacePath(h.namespace())); err != nil {
		return fmt.Errorf("%s %w", h, errOff)
	}
	// The cable goes first, or the kernel would close the host's connections politely.
	if err := unplug(ctx, h); err != nil {
		return err
	}
	return kill(ctx, string(h))
}

// On gives a host that is off its power back.
func (l *Lab) On(ctx context.Context, h Host) error { return l.boot(ctx, h) }

// Wipe reboots h with a new disk, as bare as a spare. The cluster is not told.
func (l *Lab) Wipe(ctx context.Context, h Host) error {
	if err := l.Off(ctx, h); err != nil && !errors.Is(err, errOff) {
		return err
	}
	if err := l.provision(ctx, h); err != nil {
		return err
	}
	return l.boot(ctx, h)
}

// launch starts a program in the background, in the given network namespace and in name's cgroups.
func (l *Lab) launch(name, namespace string, args ...string) error {
	cgroups, err := makeCgroups(name)
	if err != nil {
		return err
	}
	logFile, err := os.Create(l.logFile(name))
	if err != nil {
		return err
	}
	defer func() { _ = logFile.Close() }()
	const enter = `set -e; IFS=:; for dir in $0; do echo $$ >"$dir/cgroup.procs"; done; exec nsenter "$@"`
	cmd := exec.Command("bash", append([]string{"-c", enter, strings.Join(cgroups, ":"), "--net=" + namespacePath(namespace)}, args...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", logFile, logFile
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if l.tied {
		cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }() // it only ever ends by being killed
	return nil
}

func (l *Lab) logFile(name string) string { return l.live(name + ".log") }

// kill ends what launch started as name, or with the empty name, everything.
func kill(ctx context.Context, name string) error {
	return Await(ctx, "killed processes to exit", time.Minute, func() error { return killCgroups(name) })
}
