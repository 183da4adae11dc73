package host

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"kwiz/engine"
)

// CommandError is a script that ran and failed.
type CommandError struct {
	Status int
	Cause  string // the line of its output that says why
}

func (e *CommandError) Error() string { return e.Cause }

// kubeadm ends with guesses, and with advice on its own flags, which are never the cause.
var noise = regexp.MustCompile(
	`^(To see the stack trace|\[preflight\] If you know what you are doing|\s*- The kubelet is|\s*$)`)

var colours = regexp.MustCompile(`\x1b\[[0-9;]*m`)

// diagnose picks the cause out of a failed command's output, with the fix if it is a known one.
func diagnose(host, script string, status int, output string) error {
	lines := slices.DeleteFunc(strings.Split(colours.ReplaceAllString(output, ""), "\n"), noise.MatchString)
	failure := func(line string) error {
		const longest = 400
		line = strings.TrimSpace(line)
		if len(line) > longest {
			// Redaction would not recognise half a secret, so the word at the cut is dropped whole.
			line = cmp.Or(line[:strings.LastIndexByte(line[:longest], ' ')+1], script+" failed: ") + "…"
		}
		return &CommandError{Status: status, Cause: line}
	}
	for _, d := range diagnoses {
		for _, line := range slices.Backward(lines) {
			if d.sign.MatchString(line) && !strings.Contains(line, "[WARNING") {
				return engine.WithFix(failure(line), strings.ReplaceAll(d.fix, "HOST", host))
			}
		}
	}
	if len(lines) == 0 {
		return failure(fmt.Sprintf("%s ended with status %d and printed nothing", script, status))
	}
	for _, line := range slices.Backward(lines) {
		if strings.HasPrefix(line, "error") || strings.HasPrefix(line, "Error: ") || strings.HasPrefix(line, "E: ") {
			return failure(line)
		}
	}
	return failure(lines[len(lines)-1])
}
