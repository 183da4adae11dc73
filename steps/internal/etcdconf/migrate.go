package etcdconf

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"kwiz/steps/internal/lists"
)

// EnableV2 is the setting for the v2 API, which 3.6 has dropped.
const EnableV2 = "enable-v2"

// assignmentOf matches the line of an environment file that sets the variable.
func assignmentOf(name string) *regexp.Regexp {
	return regexp.MustCompile(`(?m)^[ \t]*` + regexp.QuoteMeta(name) + `[ \t]*=.*\n?`)
}

// isInFile reports whether an environment file sets the variable, and nothing else does.
func (s Setup) isInFile(name string) bool {
	sets := func(f File) bool { return f.Kind == Environment && assignmentOf(name).MatchString(f.Text) }
	return slices.ContainsFunc(s.Files, sets) && !strings.Contains(s.Environment, name+"=")
}

// CanLeaveV2 reports whether the member has a variable for the v2 API, on or off, that kwiz can take away.
// That takes a start with another snapshot-count, which a variable cannot give beside a flag.
func (s Setup) CanLeaveV2() bool {
	return s.isInFile(variable(EnableV2)) && !s.IsFlag("snapshot-count")
}

// For is the setup with its environment files as a later minor of etcd 3 needs them, and the diff.
// It loses nothing but the v2 API. Flags, and variables without a plain successor, stay for etcd to refuse.
func (s Setup) For(minor int) (_ Setup, diff []string) {
	old := s.env
	s.env, s.Files = maps.Clone(old), slices.Clone(s.Files)
	drop := func(name string) {
		for i, f := range s.Files {
			if f.Kind == Environment {
				s.Files[i].Text = assignmentOf(name).ReplaceAllString(f.Text, "")
			}
		}
		delete(s.env, name)
		diff = append(diff, "-"+name+"="+old[name])
	}
	if minor >= 6 && s.CanLeaveV2() {
		drop(variable(EnableV2))
	}
	for _, name := range lists.Filter(slices.Sorted(maps.Keys(old)), s.isInFile) {
		setting, value := s.successor(name)
		if minor < 7 || setting == "" || s.IsFlag(setting) {
			continue
		}
		if files, err := s.Files.set(setting, value); err == nil {
			s.Files, s.env[variable(setting)] = files, value
			drop(name)
			diff = append(diff, "+"+variable(setting)+"="+value)
		}
	}
	return s, diff
}

// successor is what 3.6 and later have in the place of an experimental variable: the same without that prefix,
// or for a switch a feature gate.
func (s Setup) successor(name string) (setting, value string) {
	rest, isExperimental := strings.CutPrefix(name, "ETCD_EXPERIMENTAL_")
	on, notSwitch := strconv.ParseBool(s.env[name])
	switch {
	case !isExperimental:
		return "", ""
	case rest == "INITIAL_CORRUPT_CHECK" && notSwitch == nil:
		gates := append(s.List("feature-gates"), "InitialCorruptCheck="+strconv.FormatBool(on))
		return "feature-gates", strings.Join(gates, ",")
	case notSwitch == nil:
		return "", ""
	}
	return strings.ReplaceAll(strings.ToLower(rest), "_", "-"), s.env[name]
}
