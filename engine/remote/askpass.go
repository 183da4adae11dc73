package remote

import (
	"bufio"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// askpassScript is what ssh runs to ask for a PIN, a passphrase or a code. It does not answer for the
// operator where ssh only gives notice of something, or wants a yes.
const askpassScript = `#!/bin/sh
case $SSH_ASKPASS_PROMPT in none) exit 0 ;; confirm) exit 1 ;; esac
cd "${0%/*}" || exit
printf '%s\0' "$1" >prompts
exec head -n 1 answers
`

// askpass brings ssh's questions to kwiz, through two named pipes. So ssh needs no terminal, and draws on none.
type askpass struct {
	dir     string
	prompts chan string
	answers *os.File
	close   func()
}

func newAskpass(life context.Context, parent string) (*askpass, error) {
	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		return nil, err
	}
	life, end := context.WithCancel(life)
	a := &askpass{dir: dir, prompts: make(chan string), close: end}
	pipe := func(name string) (*os.File, error) {
		if err := syscall.Mkfifo(filepath.Join(dir, name), 0o600); err != nil {
			return nil, err
		}
		// For both reading and writing, so that opening does not wait and reading sees no end.
		file, err := os.OpenFile(filepath.Join(dir, name), os.O_RDWR, 0)
		context.AfterFunc(life, func() { _ = file.Close() })
		return file, err
	}
	prompts, promptsErr := pipe("prompts")
	a.answers, err = pipe("answers")
	if err = errors.Join(promptsErr, err, os.WriteFile(a.program(), []byte(askpassScript), 0o700)); err != nil {
		end()
		return nil, err
	}
	go func() {
		for reader := bufio.NewReader(prompts); ; {
			prompt, err := reader.ReadString(0)
			if err != nil {
				return
			}
			select {
			case a.prompts <- strings.TrimSuffix(prompt, "\x00"):
			case <-life.Done():
			}
		}
	}()
	return a, nil
}

func (a *askpass) program() string { return filepath.Join(a.dir, "askpass") }

func (a *askpass) environment() []string {
	return []string{"SSH_ASKPASS=" + a.program(), "SSH_ASKPASS_REQUIRE=force"}
}

func (a *askpass) reply(answer string) error {
	_, err := a.answers.WriteString(answer + "\n")
	return err
}
