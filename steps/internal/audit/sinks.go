package audit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// appendLine writes once, so that the lines of several processes do not mix.
func appendLine(path string, n entry) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// Without O_NONBLOCK, a pipe that nobody reads would never open.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, n.Time.Format(time.RFC3339), n.Cluster, n.Run, n.Line)
	return errors.Join(err, file.Close())
}

// command hands the line to a program, whose output is dropped: it may quote a secret of its own.
func command(words []string) sink {
	return func(ctx context.Context, n entry) error {
		cmd := exec.CommandContext(ctx, words[0], words[1:]...)
		cmd.Stdin = strings.NewReader(n.Line + "\n")
		// In a session of its own it misses the terminal's Ctrl-C, and can be ended with its children.
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		cmd.WaitDelay = time.Second
		return cmd.Run()
	}
}

// chatEscaper keeps Slack and similar services from reading a ticket as <!channel> or as a link.
var chatEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// webhook posts the entry. Its errors leave out the URL, which is a secret.
func webhook(address string) sink {
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return func(ctx context.Context, n entry) error {
		body, _ := json.Marshal(struct { // it holds nothing that cannot be encoded
			Text string `json:"text"`
			entry
		}{chatEscaper.Replace(n.Line), n})
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
		if err != nil {
			return withoutURL(err)
		}
		request.Header.Set("Content-Type", "application/json")
		request.Close = true // the next line may be an hour away
		response, err := client.Do(request)
		if err != nil {
			return withoutURL(err)
		}
		_ = response.Body.Close()
		if response.StatusCode/100 != 2 {
			return fmt.Errorf("HTTP status %d", response.StatusCode)
		}
		return nil
	}
}

func withoutURL(err error) error {
	if wrapper, wrapped := errors.AsType[*url.Error](err); wrapped {
		return wrapper.Err
	}
	return err
}
