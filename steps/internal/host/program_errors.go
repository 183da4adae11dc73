package host

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"kwiz/steps/internal/lists"
)

var (
	// errorLine matches what Go, cobra, the flag package and klog print when a program cannot go on.
	errorLine = regexp.MustCompile(`^(?:panic: |fatal error: |Error: |[EF]\d{4} [\d:.]+ +\d+ \S+\] )(.*)|` +
		`^((?:flag provided but not defined|invalid (?:boolean )?value).*)`)
	// fatalLine matches those after which it does end, whatever it prints on its way out.
	fatalLine = regexp.MustCompile(`^(panic: |fatal error: |Error: |F\d{4} |flag provided|invalid (boolean )?value)|` +
		`"command failed"|"level":"(fatal|panic)"`)
	commandFailed = regexp.MustCompile(`^"command failed" err=("(?:[^"\\]|\\.)*")`)
)

// ErrorsIn lists the errors in the output of a component of Kubernetes, or of etcd, without their logs' framing.
func ErrorsIn(output []string) (errs []string) {
	for _, line := range output {
		var entry struct{ Level, Msg, Err, Error string }
		if match := errorLine.FindStringSubmatch(line); match != nil {
			text := match[1] + match[2]
			if quoted := commandFailed.FindStringSubmatch(text); quoted != nil {
				text, _ = strconv.Unquote(quoted[1])
			}
			errs = append(errs, text)
		} else if json.Unmarshal([]byte(line), &entry) == nil && entry.Level != "info" {
			if cause := cmp.Or(entry.Err, entry.Error); cause != "" {
				errs = append(errs, entry.Msg+": "+cause)
			} else if entry.Level == "fatal" || entry.Level == "panic" {
				errs = append(errs, entry.Msg)
			}
		}
	}
	return errs
}

// LastError is why a program has ended: its fatal error; or else an error among its last lines; or else the last
// thing that it printed. An error that it has long outlived is no cause.
func LastError(output []string) string {
	const lastLines = 5
	output = lists.Reject(output, func(line string) bool { return strings.TrimSpace(line) == "" })
	if len(output) == 0 {
		return "the process printed nothing"
	}
	end := output[max(0, len(output)-lastLines):]
	causes := slices.Concat(end, ErrorsIn(end), ErrorsIn(lists.Filter(output, fatalLine.MatchString)))
	return strings.TrimSpace(causes[len(causes)-1])
}
