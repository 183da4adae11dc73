package host

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"kwiz/steps/internal/release"
)

// Source is the file that names a repository of one minor of Kubernetes. Its text may hold a password.
// The zero value is a host whose repositories have every version that it is to get.
type Source struct {
	Path, Text string
	Key        []byte // of a source that was taken from a peer
}

var (
	perMinor = regexp.MustCompile(`/v1\.(\d+)/(deb|rpm)\b`)
	// CRI-O's repositories are laid out the same way.
	notOurs    = regexp.MustCompile(`^\s*#|cri-?o\b`)
	keyFile    = regexp.MustCompile(`(?i)(?:signed-by[=:][ \t]*|gpgkey[ \t]*=[ \t]*file://)(/[^\s\],]+)`)
	paragraph  = regexp.MustCompile(`(?m)^\s*$`)
	section    = regexp.MustCompile(`(?m)^\[`)
	everyLine  = regexp.MustCompile(`(?m)^`)
	credential = regexp.MustCompile(`(?m)://[^/\s]*@|^password\s*=`)
)

// Source finds the manager's source of the newest minor.
func (f *Facts) Source(m Manager) (newest Source) {
	dir := map[Manager]string{Apt: "/etc/apt/", Dnf: "/etc/yum.repos.d/"}[m]
	for _, file := range slices.Sorted(maps.Keys(f.Files)) {
		s := Source{Path: file, Text: string(f.Files[file])}
		if strings.HasPrefix(file, dir) && newestMinor(s.Text) > newestMinor(newest.Text) {
			newest = s
		}
	}
	return newest
}

// minors lists the Kubernetes minors that a source's text names.
func minors(text string) (found []int) {
	for line := range strings.Lines(text) {
		if match := perMinor.FindStringSubmatch(line); match != nil && !notOurs.MatchString(line) {
			minor, _ := strconv.Atoi(match[1])
			found = append(found, minor)
		}
	}
	return found
}

func newestMinor(text string) int { return slices.Max(append(minors(text), 0)) }

// At is the text with its newest minor changed to v's, unless it names that already.
func (s Source) At(v release.Version) string {
	if slices.Contains(minors(s.Text), v.Minor) {
		return s.Text
	}
	var text strings.Builder
	for line := range strings.Lines(s.Text) {
		if newestMinor(line) > 0 && newestMinor(line) == newestMinor(s.Text) {
			line = perMinor.ReplaceAllString(line, fmt.Sprintf("/v1.%d/$2", v.Minor))
		}
		text.WriteString(line)
	}
	return text.String()
}

// Alone is the entry for Kubernetes in a file of its own, for another host to have.
func (s Source) Alone() Source {
	alone, start := Source{Path: "/etc/apt/sources.list.d/kubernetes" + path.Ext(s.Path)}, everyLine
	switch path.Ext(s.Path) {
	case ".sources":
		start = paragraph
	case ".repo":
		alone.Path, start = "/etc/yum.repos.d/kubernetes.repo", section
	}
	rest := s.Text
	for _, at := range slices.Backward(append([][]int{{0}}, start.FindAllStringIndex(s.Text, -1)...)) {
		if entry := rest[at[0]:]; newestMinor(entry) > 0 && newestMinor(entry) == newestMinor(s.Text) {
			alone.Text = strings.TrimSpace(entry) + "\n"
		}
		rest = rest[:at[0]]
	}
	if alone.Text == "" {
		return Source{}
	}
	return alone
}

// KeyPath is the file that holds the repository's signing key, if the source names one.
func (s Source) KeyPath() string {
	if match := keyFile.FindStringSubmatch(s.Text); match != nil {
		return match[1]
	}
	return ""
}

func (s Source) mode() int {
	if credential.MatchString(s.Text) {
		return 0o600
	}
	return 0o644
}
