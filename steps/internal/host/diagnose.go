package host

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/lists"
)

// CommandError is a script that ran and failed.
type CommandError struct {
	Status int
	Cause  string // the line of its output that says why
}

func (e *CommandError) Error() string { return e.Cause }

var (
	// noise is never the cause: kubeadm's guesses and its advice on its own flags, and the log of its etcd client.
	noise = regexp.MustCompile(`^(To see the stack trace|\[preflight\] If you know what you are doing|` +
		`This error is likely caused by|\s*- The kubelet is|\s*\[WARNING|\{"level":"(info|warn)"|\s*$)`)
	// lastWords begins the error with which a program ends.
	lastWords = regexp.MustCompile(`^(error\b|Error: |E: |\[\S+\] FATAL: )`)
	// oneOfSeveral is an error of a program that reports all of them before it ends: apt, and kubeadm's preflight.
	oneOfSeveral = regexp.MustCompile(`^E: |^\s*\[ERROR \S+\]`)
	colours      = regexp.MustCompile(`\x1b\[[0-9;]*m`)
)

// diagnose picks the cause out of a failed command's output, with the fix if it is a known one.
// The cause is the error that ended the command. An earlier line counts only if it is known to lead to that error.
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
	if len(lines) == 0 {
		return failure(fmt.Sprintf("%s ended with status %d and printed nothing", script, status))
	}
	final, ending := endingOf(lines)
	for _, d := range diagnoses {
		evidence := ending
		if d.effect != nil && slices.ContainsFunc(ending, d.effect.MatchString) {
			evidence = lines
		}
		for _, line := range slices.Backward(evidence) {
			if !d.sign.MatchString(line) {
				continue
			}
			if d.fix == "" {
				return failure(line)
			}
			return engine.WithFix(failure(line), strings.ReplaceAll(d.fix, "HOST", host))
		}
	}
	return failure(final)
}

// endingOf finds the error that ended a command, and all the lines that belong to it. Without any, it is the last line.
func endingOf(lines []string) (final string, ending []string) {
	start := len(lines) - 1
	for i, line := range lines {
		if lastWords.MatchString(line) {
			start = i
		}
	}
	final = strings.TrimSpace(lines[start])
	if strings.HasSuffix(final, ":") && start+1 < len(lines) { // only a heading
		final += " " + strings.TrimSpace(lines[start+1])
	}
	return final, append(lists.Filter(lines[:start], oneOfSeveral.MatchString), lines[start:]...)
}
