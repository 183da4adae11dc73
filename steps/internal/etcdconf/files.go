package etcdconf

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/systemd"
)

// File is one of a member's configuration files.
type File struct {
	Path, Text string
	Kind       Kind
}

// Kind is a file's syntax.
type Kind int

// The kinds.
const (
	Unit Kind = iota
	Environment
	Manifest
)

// Files are in the order in which they override each other.
type Files []File

// set changes a setting where it is made, or else adds it. The value must need no quoting.
func (fs Files) set(setting, value string) (Files, error) {
	if strings.ContainsAny(value, " \t\r\n\"'\\$`#") {
		return nil, fmt.Errorf("%q is not a valid value for the etcd setting %s", value, setting)
	}
	fs = slices.Clone(fs)
	for _, set := range []func(f File, setting, value string) (string, bool){File.setFlag, File.setVariable} {
		found := false
		for i := range fs {
			var here bool
			fs[i].Text, here = set(fs[i], setting, value)
			found = found || here
		}
		if found {
			return fs, nil
		}
	}
	for i, f := range slices.Backward(fs) {
		if text, added := f.add(setting, value); added {
			fs[i].Text = text
			return fs, nil
		}
	}
	return nil, fmt.Errorf("there is no file to hold the etcd setting %s", setting)
}

// Rename gives the files as they would be on another host.
func (fs Files) Rename(r Renaming) Files {
	return lists.Map(fs, func(f File) File { return File{f.Path, r.Text(f.Text), f.Kind} })
}

// SetAll changes or adds each of the settings.
func (fs Files) SetAll(settings map[string]string) (_ Files, err error) {
	for _, setting := range slices.Sorted(maps.Keys(settings)) {
		if fs, err = fs.set(setting, settings[setting]); err != nil {
			return nil, err
		}
	}
	return fs, nil
}

// Variables formats settings as environment variables, NAME=VALUE.
func Variables(settings map[string]string) (all []string) {
	for _, setting := range slices.Sorted(maps.Keys(settings)) {
		all = append(all, variable(setting)+"="+settings[setting])
	}
	return all
}

var firstFlag = regexp.MustCompile(`(?m)^([ \t]*- +)["']?--`)

// edit replaces each match with what change makes of its groups. found reports whether change accepted any.
func (f File) edit(pattern *regexp.Regexp, change func(groups []string) (string, bool)) (text string, found bool) {
	text = pattern.ReplaceAllStringFunc(f.Text, func(match string) string {
		if changed, taken := change(pattern.FindStringSubmatch(match)); taken {
			found = true
			return changed
		}
		return match
	})
	return text, found
}

func (f File) setVariable(setting, value string) (string, bool) {
	if f.Kind == Environment {
		return f.edit(systemd.Assignment, func(g []string) (string, bool) {
			return g[1] + systemd.QuoteOf(g[3]) + value + systemd.QuoteOf(g[3]), g[2] == variable(setting)
		})
	}
	// After Environment=, the quotes are around the whole assignment, or its value, or absent.
	name := variable(setting) + "="
	given := regexp.MustCompile(`(?m)^([^#;\n]*?)(?:(["'])` + name +
		`[^"'\n]*|\b` + name + `("[^"\n]*"|'[^'\n]*'|[^\s\\]*))`)
	return f.edit(given, func(g []string) (string, bool) {
		return g[1] + g[2] + name + systemd.QuoteOf(g[3]) + value + systemd.QuoteOf(g[3]), f.Kind == Unit
	})
}

// Parts of a flag. Its value follows after =, or as the next word or item unless that is another flag.
const (
	quoted    = `\\?"[^"\n]*"|'[^'\n]*'`
	bare      = `(?:[^\s"'\\]*[^\s"'\\,\]])`
	nextWord  = `(?:[ \t]|\\\r?\n)+`
	nextItem  = `["']?(?:\r?\n[ \t]*- +|,\s*)`
	nextValue = `\\?"(?:[^-"\s][^"\n]*)?"|'(?:[^-'\s][^'\n]*)?'|[^-#\s"'\\]` + bare + `?`
)

func (f File) setFlag(setting, value string) (string, bool) {
	gap := nextWord
	if f.Kind == Manifest {
		gap = nextItem + "|" + nextWord
	}
	given := regexp.MustCompile(`(?m)^([^#;\n]*?)(["']?)--` + setting +
		`(?:=(` + quoted + `|` + bare + `?)|(` + gap + `)(` + nextValue + `)|([\s"'\\,\]]|$))`)
	return f.edit(given, func(g []string) (string, bool) {
		flag, opened, attached, gap, apart, after := g[1]+g[2]+"--"+setting, g[2], g[3], g[4], g[5], g[6]
		switch {
		case opened != "" && systemd.QuoteOf(attached) == opened: // that quote only ends an empty value
			return flag + "=" + value + attached, true
		case gap == "":
			return flag + "=" + requote(attached, value) + after, true
		case value != "":
			return flag + gap + requote(apart, value), true
		case f.Kind == Manifest:
			return flag + gap + `""`, true
		}
		return flag + "=", true
	})
}

// requote puts value in the quotes that old has.
func requote(old, value string) string {
	quote := systemd.QuoteOf(old)
	if strings.HasPrefix(old, `\"`) {
		quote = `\"`
	}
	return quote + value + quote
}

// add gives the file a setting that it lacks, in its own line endings.
func (f File) add(setting, value string) (string, bool) {
	text, end := f.Text, "\n"
	if strings.Contains(text, "\r\n") {
		end = "\r\n"
	}
	if f.Kind == Manifest {
		at := firstFlag.FindStringSubmatchIndex(text)
		if at == nil {
			return "", false
		}
		return text[:at[3]] + "--" + setting + "=" + value + end + text[at[0]:], true
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += end
	}
	if f.Kind == Unit {
		text += end + "[Service]" + end + "Environment="
	}
	return text + variable(setting) + "=" + value + end, true
}
