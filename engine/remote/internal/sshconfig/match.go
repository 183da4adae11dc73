package sshconfig

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"strings"
)

// match evaluates a Match line. With a criterion that is not known here, the block does not apply.
func (r *reader) match(ctx context.Context, words []string, applies bool) (bool, error) {
	for len(words) > 0 {
		criterion, argument, joined := strings.Cut(words[0], "=")
		criterion, negated := strings.CutPrefix(strings.ToLower(criterion), "!")
		words = words[1:]
		var holds bool
		switch criterion {
		case "all":
			holds = true
		case "canonical", "final":
			r.wantsFinal = r.wantsFinal || criterion == "final"
			holds = r.final
		case "host", "originalhost", "user", "localuser", "tagged", "exec":
			if !joined && len(words) == 0 {
				return false, fmt.Errorf("%s has no value", criterion)
			} else if !joined {
				argument, words = words[0], words[1:]
			}
			if applies { // or a command would run for nothing
				var err error
				if holds, err = r.holds(ctx, criterion, argument); err != nil {
					return false, err
				}
			}
		default:
			r.unknownMatch = r.unknownMatch || applies
			return false, nil
		}
		applies = applies && holds != negated
	}
	return applies, nil
}

func (r *reader) holds(ctx context.Context, criterion, argument string) (bool, error) {
	among := func(name, list string) bool { return matches(name, strings.Split(list, ",")) }
	switch criterion {
	case "host":
		return among(strings.ToLower(r.hostName()), strings.ToLower(argument)), nil
	case "originalhost":
		return among(strings.ToLower(r.query.Alias), strings.ToLower(argument)), nil
	case "user":
		return among(r.user(), argument), nil
	case "localuser":
		return among(r.LocalUser, argument), nil
	case "tagged":
		return among(r.first("tag"), argument), nil
	}
	command, err := expandForShell(argument, r.tokens())
	if err != nil {
		return false, err
	}
	err = exec.CommandContext(ctx, cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-c", command).Run()
	if ctx.Err() != nil {
		return false, fmt.Errorf("%q did not end in time", argument)
	}
	return err == nil, nil
}

// Matches reports whether a name fits a list of patterns with ssh's wildcards and negations.
func Matches(name string, patterns ...string) bool { return matches(name, patterns) }

// literal leaves path.Match only the wildcards that ssh has.
var literal = strings.NewReplacer(`\`, `\\`, `[`, `\[`)

// matches wants one pattern to match, and none that is negated.
func matches(name string, patterns []string) (found bool) {
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		hit := pattern == name
		if strings.ContainsAny(pattern, "*?") { // few of a known_hosts file's thousands of names have one
			hit, _ = path.Match(literal.Replace(pattern), name)
		}
		if hit && negated {
			return false
		}
		found = found || hit
	}
	return found
}
