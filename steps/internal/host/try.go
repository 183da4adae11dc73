package host

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"kwiz/steps/internal/kubeadm"
)

// Program is a way to start a binary of the host's, or one in an image that the host has.
type Program struct {
	Image  string
	Args   []string // the first is the binary
	Env    []string // NAME=VALUE
	Mounts []kubeadm.HostPath
	Files  Files  // for an image, files of the host's as they will be
	Config []byte // for a binary, the content of TriedConfig
}

// TriedConfig is the file in which a binary that is tried finds its Config.
const TriedConfig = "config.yaml"

// Exit is how a program ended.
type Exit struct {
	Status int
	Output []string
}

// StillRunning is the Status of a program that Try had to stop.
const StillRunning = 124

// Try starts a program where it has no network, for a minute at most. An image runs in the containerd at runtime.
// The error is for a program that could not be started.
func (h Host) Try(ctx context.Context, runtime string, p Program) (Exit, error) {
	var socket []string
	args := p.Args
	if p.Image != "" {
		if !strings.Contains(runtime, "containerd") {
			return Exit{}, fmt.Errorf("kwiz can test an image only in containerd, and the runtime is %s", runtime)
		}
		socket = []string{strings.TrimPrefix(runtime, "unix://")}
		args = slices.Concat([]string{p.Image, "kwiz-try-" + rand.Text()}, args)
	}
	var input bytes.Buffer
	line := func(key, value string) { fmt.Fprintln(&input, key, strings.ReplaceAll(value, "\n", " ")) }
	for name, content := range p.Files {
		line("file", base64.StdEncoding.EncodeToString(content)+" "+name)
	}
	for _, mount := range p.Mounts {
		line("mount", mount.Source+":"+mount.Target)
	}
	for _, variable := range p.Env {
		line("env", variable)
	}
	for _, arg := range args {
		line("arg", arg)
	}
	for text := range strings.Lines(string(p.Config)) {
		line("config", strings.TrimSuffix(text, "\n"))
	}

	r, err := h.reportOn(ctx, "try", input.Bytes(), socket...)
	if err != nil {
		return Exit{}, err
	}
	status, err := strconv.Atoi(r.text("status"))
	if err != nil {
		return Exit{}, errCutShort
	}
	for _, launcher := range []string{"ctr: ", "unshare: ", "timeout: "} {
		if status != 0 && strings.HasPrefix(r.text("output"), launcher) {
			return Exit{}, fmt.Errorf("%s", r.text("output"))
		}
	}
	return Exit{status, r["output"]}, nil
}
