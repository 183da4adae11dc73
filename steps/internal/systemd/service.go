// Package systemd reads how a unit starts its program. It does no I/O.
package systemd

import (
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/anmitsu/go-shlex"

	"kwiz/steps/internal/release"
)

// Service is a unit, as systemctl show describes it, and what is known of its program.
type Service struct {
	Unit, User  string
	Program     string
	Command     string // ExecStart, with its variables unexpanded
	Environment string
	UnitFiles   []string // with the drop-ins
	EnvFiles    []string
	Packaged    bool
	Version     release.Version
}

var execStart = regexp.MustCompile(`^\{ path=(\S+) ; argv\[\]=(.*?) ; ignore_errors=`)

// Note takes in one property. It leaves out the drop-ins that kwiz makes for the time being.
func (s *Service) Note(property, value string) {
	files := slices.DeleteFunc(strings.Fields(value), func(file string) bool {
		return !path.IsAbs(file) || strings.Contains(file, "/zz-kwiz-")
	})
	switch property {
	case "Id":
		s.Unit = value
	case "User":
		s.User = value
	case "ExecStart":
		if parts := execStart.FindStringSubmatch(value); parts != nil {
			s.Program, s.Command = parts[1], parts[2]
		}
	case "Environment":
		s.Environment = value
	case "FragmentPath":
		s.UnitFiles = append(files, s.UnitFiles...)
	case "DropInPaths":
		s.UnitFiles = append(s.UnitFiles, files...)
	case "EnvironmentFiles":
		s.EnvFiles = append(s.EnvFiles, files...)
	}
}

// NextStart is the command line and the variables that the program will get, given the contents of the EnvFiles.
func (s Service) NextStart(contents map[string][]byte) (args []string, env map[string]string) {
	env = map[string]string{}
	assignments, _ := shlex.Split(s.Environment, true) // systemd has quoted them
	for _, assignment := range assignments {
		name, value, _ := strings.Cut(assignment, "=")
		env[name] = value
	}
	for _, file := range s.EnvFiles {
		maps.Copy(env, readEnvironment(string(contents[file])))
	}
	args, _ = shlex.Split(os.Expand(s.Command, func(name string) string { return env[name] }), true)
	return args, env
}

// Assignment matches a line of an environment file. Its groups are the prefix, the name, and the quoted value.
var Assignment = regexp.MustCompile(`(?m)^([ \t]*(\w+)[ \t]*=[ \t]*)` +
	`("(?:\\(?s:.)|[^"\\])*"|'[^']*'|(?:\\\r?\n|[^\r\n])*)`)

var unescaper = strings.NewReplacer("\\\r\n", "", "\\\n", "", `\"`, `"`, `\\`, `\`)

func readEnvironment(text string) map[string]string {
	variables := map[string]string{}
	for _, match := range Assignment.FindAllStringSubmatch(text, -1) {
		value, quote := strings.TrimSpace(match[3]), QuoteOf(match[3])
		variables[match[2]] = unescaper.Replace(strings.TrimSuffix(strings.TrimPrefix(value, quote), quote))
	}
	return variables
}

// QuoteOf is the quotation mark that text begins with, if any.
func QuoteOf(text string) string {
	if strings.HasPrefix(text, `"`) || strings.HasPrefix(text, "'") {
		return text[:1]
	}
	return ""
}
