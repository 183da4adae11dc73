package tui

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"
	"unicode"

	"golang.org/x/term"

	"kwiz/engine/event"
	"kwiz/engine/journal"
	"kwiz/steps"
	"kwiz/steps/config"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/wizard"
)

// Status prints a cluster's status.
func (t Terminal) Status(s steps.Status) error {
	return t.print(t.page().Status(s, time.Now()))
}

// Line prints a line of text.
func (t Terminal) Line(text string) error { return t.print([]string{event.Plain(text)}) }

// Hosts prints a table of hosts.
func (t Terminal) Hosts(hosts []config.Host) error { return t.print(t.page().Hosts(hosts)) }

// Findings prints findings with their fixes, or that there are none.
func (t Terminal) Findings(findings []event.Finding) error {
	p := t.page()
	return t.print(look.Paragraphs(p.Findings(findings), []string{p.FindingTotal(findings)}))
}

// History prints a table of runs, with fewer columns on a terminal that is too narrow for all.
func (t Terminal) History(runs []journal.Summary) error {
	p := t.page()
	if file, isFile := t.Out.(*os.File); isFile {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			p.Width = width
		}
	}
	return t.print(p.History(runs, time.Now()))
}

// JSON prints v on one line.
func (t Terminal) JSON(v any) error {
	text, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return t.printData([]string{escapeControls(text)})
}

// escapeControls escapes the control characters that JSON allows in a string, but that a
// terminal would obey. Those that JSON allows between values become spaces.
func escapeControls(encoded []byte) string {
	var line strings.Builder
	line.Grow(len(encoded))
	for _, r := range string(encoded) {
		switch {
		case r < ' ':
			line.WriteByte(' ')
		case r > '~' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)):
			fmt.Fprintf(&line, `\u%04x`, r)
		default:
			line.WriteRune(r)
		}
	}
	return line.String()
}

// Drift prints where the hosts differ from the cluster's configuration.
func (t Terminal) Drift(d steps.Drift) error { return t.print(t.page().Drift(d)) }

// YAML prints text for a file or a program, without the escapes that a terminal would obey.
func (t Terminal) YAML(text string) error {
	var rows []string
	for line := range strings.Lines(text) {
		rows = append(rows, event.Plain(strings.TrimRight(line, "\r\n")))
	}
	return t.printData(rows)
}

// Backup prints what kwiz backup verify has found.
func (t Terminal) Backup(r steps.BackupReport) error { return t.print(t.page().Backup(r, time.Now())) }

// Certs prints a cluster's certificates.
func (t Terminal) Certs(s steps.CertsStatus) error { return t.print(t.page().Certs(s, time.Now())) }

// Adoption is a request to write a configuration from a running cluster.
type Adoption = wizard.Adoption

// Adopt takes over the terminal to ask for a control plane, show the cluster behind it, and write
// its configuration. It reports whether it wrote one. open connects to the request's config.Seed; Adopt closes it.
func (t Terminal) Adopt(ctx context.Context, r Adoption, open func(Adoption) (*steps.Cluster, error)) (bool, error) {
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	shell := &screen.Shell{Theme: t.screenTheme()}
	adoption := wizard.Adopt(ctx, shell, r, func(r Adoption) (wizard.Seed, error) { return open(r) })
	lost := t.show(ctx, shell)
	leave()
	rows, written := adoption.Close(t.page())
	_ = t.print(rows) // the terminal may be gone, and the file matters more than its report
	return written, lost
}

// Adopted prints what was found, and the file that was written, if any. invocation starts kwiz with that file.
func (t Terminal) Adopted(d steps.Discovery, written string, invocation []string) error {
	return t.print(t.page().Adopted(d, written, invocation))
}
