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
	debURL     = regexp.MustCompile(`https?://\S*/v1\.\d+/deb\b`)
	rpmURL     = regexp.MustCompile(`https?://\S*/v1\.\d+/rpm\b`)
	keyURL     = regexp.MustCompile(`(?m)^gpgkey[ \t]*=[ \t]*(https?://[^\s,$]+)(?:[\s,]|$)`)
	unchecked  = regexp.MustCompile(`(?mi)^(pkg_)?gpgcheck[ \t]*=[ \t]*(0|false|no)\b`)
	comment    = regexp.MustCompile(`(?m)^\s*#.*$`)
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
	if match := keyFile.FindStringSubmatch(s.entry()); match != nil {
		return match[1]
	}
	return ""
}

// entry is the part of the text that is about Kubernetes, without comments.
func (s Source) entry() string { return comment.ReplaceAllString(s.Alone().Text, "") }

// KeyURL is where the repository of v's minor publishes its signing key. It may hold a password.
func (s Source) KeyURL(v release.Version) string {
	entry := Source{Text: s.entry()}.At(v)
	if named := keyURL.FindStringSubmatch(entry); named != nil {
		return named[1]
	}
	if repository := rpmURL.FindString(entry); repository != "" {
		return repository + "/repodata/repomd.xml.key"
	}
	if repository := debURL.FindString(entry); repository != "" {
		return repository + "/Release.key"
	}
	return ""
}

// ChecksPackages is false for a source of dnf's that has signatures turned off.
func (s Source) ChecksPackages() bool { return !unchecked.MatchString(s.entry()) }

func (s Source) hasKeyInside() bool { return strings.Contains(s.entry(), "BEGIN PGP PUBLIC KEY BLOCK") }

func (s Source) mode() int {
	if credential.MatchString(s.Text) {
		return 0o600
	}
	return 0o644
}
