package host

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	// errorLine matches what Go, cobra, the flag package and klog print when a program cannot go on.
	errorLine = regexp.MustCompile(`^(?:panic: |Error: |[EF]\d{4} [\d:.]+ +\d+ \S+\] )(.*)|` +
		`^((?:flag provided but not defined|invalid (?:boolean )?value).*)`)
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

// LastError is why a program has ended: the last of its errors, or else the last thing that it printed.
func LastError(output []string) string {
	for _, line := range slices.Backward(slices.Concat(output, ErrorsIn(output))) {
		if line = strings.TrimSpace(line); line != "" {
			return line
		}
	}
	return "it printed nothing"
}
