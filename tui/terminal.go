// Package tui is everything that kwiz draws: the wizard, plain lines and JSON.
//
// Importing it neither writes to the terminal nor waits for it, and nothing in
// it ever queries one.
package tui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"
	"github.com/muesli/termenv"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/hush"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
)

// By now Bubble Tea's own init has run.
func init() { hush.Restore() }

// Terminal is one operator's input and output. Out gets colour only if it is a terminal
// and NO_COLOR is unset. Only what takes over the whole screen reads In.
type Terminal struct {
	In     io.Reader
	Out    io.Writer
	Remote *Remote // nil for the process's own terminal
}

// Remote is what a session over the network tells of its terminal.
type Remote struct {
	Env    map[string]string // TERM, NO_COLOR and the like
	Sizes  <-chan Size       // the size, and each later one; nil if the session has no terminal
	Active func()            // is called for new output, but not when a screen only redraws
	Crowd  func() int        // counts the sessions that have a terminal; the more, the less often each is redrawn
}

// Size is that of a window, in cells.
type Size struct{ Width, Height int }

// HasScreen reports whether there is a terminal to take over, rather than pipes or files.
func (t Terminal) HasScreen() bool {
	if t.Remote != nil {
		return t.Remote.Sizes != nil
	}
	return isTerminal(t.In) && isTerminal(t.Out)
}

func isTerminal(stream any) bool {
	file, isFile := stream.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// CanDraw reports whether there is a terminal that can show the wizard.
func (t Terminal) CanDraw() bool { return t.HasScreen() && t.getenv("TERM") != "dumb" }

func (t Terminal) getenv(name string) string {
	if t.Remote != nil {
		return t.Remote.Env[name]
	}
	return os.Getenv(name)
}

// needsASCII is true for a terminal whose locale has no UTF-8. No locale at all says nothing: it is usual in
// containers and over SSH. A pipe always gets the same bytes, since scripts read them.
func (t Terminal) needsASCII() bool {
	locale := strings.ToLower(cmp.Or(t.getenv("LC_ALL"), t.getenv("LC_CTYPE"), t.getenv("LANG")))
	onTerminal := t.Remote == nil && isTerminal(t.Out) || t.HasScreen()
	return onTerminal && locale != "" && !strings.Contains(strings.ReplaceAll(locale, "-", ""), "utf8")
}

// canSuspend needs a shell with job control. Without one, a stop is ignored or nothing ever ends it.
func (t Terminal) canSuspend() bool {
	session, err := unix.Getsid(0)
	return t.Remote == nil && err == nil && session != unix.Getpgrp()
}

// framesPerSecond is also how often an idle screen wakes up.
const framesPerSecond = 30

// show gives the terminal to shell until that quits, ctx ends or the terminal goes away.
func (t Terminal) show(ctx context.Context, shell *screen.Shell) error {
	ctx, gone := context.WithCancel(ctx)
	defer gone()
	shell.ASCII, shell.CanSuspend = t.needsASCII(), t.canSuspend()
	program := tea.NewProgram(shell,
		tea.WithInput(untilEnd(t.In, gone)), tea.WithOutput(t.Out), tea.WithAltScreen(), tea.WithContext(ctx),
		tea.WithoutSignalHandler(), tea.WithFPS(framesPerSecond),
	)
	if t.Remote != nil {
		shell.News, shell.Crowd = t.Remote.Active, t.Remote.Crowd
		go func() {
			for {
				select {
				case size := <-t.Remote.Sizes:
					program.Send(tea.WindowSizeMsg(size))
				case <-ctx.Done():
					return
				}
			}
		}()
	}
	if _, err := program.Run(); err != nil && (ctx.Err() == nil || errors.Is(err, tea.ErrProgramPanic)) {
		return fmt.Errorf("the screen was lost: %w", err)
	}
	return nil
}

func (t Terminal) renderer() *lipgloss.Renderer {
	if t.Remote == nil {
		return lipgloss.NewRenderer(t.Out)
	}
	env := termenv.WithEnvironment(environment(t.Remote.Env))
	return lipgloss.NewRenderer(t.Out, env, termenv.WithTTY(t.HasScreen()))
}

// environment is a termenv.Environ.
type environment map[string]string

func (e environment) Getenv(name string) string { return e[name] }

func (e environment) Environ() (all []string) {
	for _, name := range slices.Sorted(maps.Keys(e)) {
		all = append(all, name+"="+e[name])
	}
	return all
}

// screenTheme keeps bold and reverse where there is no colour, for a screen needs a cursor.
func (t Terminal) screenTheme() *look.Theme {
	renderer := t.renderer()
	if renderer.ColorProfile() != termenv.Ascii {
		return look.Colour(renderer)
	}
	renderer.SetColorProfile(termenv.ANSI)
	return look.Monochrome(renderer)
}

// page is for printed output. Where colour is unwanted it has no escapes at all.
func (t Terminal) page() describe.Page {
	return describe.Page{Theme: look.Colour(t.renderer()), Width: look.Unbounded}
}

func (t Terminal) print(rows []string) error {
	if len(rows) > 0 && t.needsASCII() {
		rows = []string{look.ASCII(strings.Join(rows, "\n"))}
	}
	return t.printData(rows)
}

// printData is for a program or a file, and so the same in every locale.
func (t Terminal) printData(rows []string) error {
	if len(rows) == 0 {
		return nil
	}
	if t.Remote != nil {
		t.Remote.Active()
	}
	_, err := io.WriteString(t.Out, strings.Join(rows, "\n")+"\n")
	return err
}

// untilEnd wraps in, and calls gone when its input ends, which Bubble Tea would not notice.
func untilEnd(in io.Reader, gone func()) io.Reader {
	watched := watchedReader{in, gone}
	if file, isFile := in.(*os.File); isFile {
		return watchedFile{file, watched}
	}
	return watched
}

type watchedReader struct {
	in   io.Reader
	gone func()
}

func (r watchedReader) Read(p []byte) (int, error) {
	n, err := r.in.Read(p)
	if err != nil {
		r.gone()
	}
	return n, err
}

// watchedFile exposes the file's descriptor, which Bubble Tea needs for raw mode.
type watchedFile struct {
	*os.File
	watched watchedReader
}

func (f watchedFile) Read(p []byte) (int, error) { return f.watched.Read(p) }
