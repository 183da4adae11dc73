package host

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/release"
)

// Manager is a package manager.
type Manager string

// The managers.
const (
	Apt Manager = "apt"
	Dnf Manager = "dnf" // or yum
)

// Packaging is how a host gets its binaries as packages. The zero value is a host that downloads plain binaries.
type Packaging struct {
	Manager Manager
	Names   map[Program]string
	Source  Source
}

// Packaging finds how the host is set up, from the package that owns its kubelet or kubeadm.
func (f *Facts) Packaging() Packaging {
	if f == nil {
		return Packaging{}
	}
	manager := cmp.Or(f.Programs[Kubelet].Manager, f.Programs[Kubeadm].Manager)
	if manager == "" {
		return Packaging{}
	}
	p := Packaging{Manager: manager, Names: map[Program]string{}, Source: f.Source(manager)}
	for program, installed := range f.Programs {
		p.Names[program] = installed.Package
	}
	if family, own := strings.CutSuffix(p.Names[Kubeadm], "-kubeadm"); own && p.Names[Kubectl] == "" {
		p.Names[Kubectl] = family + "-client" // as openEuler and Fedora call it
	}
	return p
}

// Split sorts binaries into those that come in packages, and those that are downloaded plain.
func (p Packaging) Split(f *Facts, binaries []Program) (packaged, plain []Program) {
	for _, program := range binaries {
		if installed, found := f.Programs[program]; p.Manager != "" && (!found || installed.Manager == p.Manager) {
			packaged = append(packaged, program)
		} else {
			plain = append(plain, program)
		}
	}
	return packaged, plain
}

// DownloadPackages gets the binaries' packages at version v. Unless depth is Keep, it only checks that it could.
func (h Host) DownloadPackages(
	ctx context.Context, depth Depth, p Packaging, v release.Version, binaries []Program,
) error {
	if depth != Keep {
		return h.packages(ctx, string(Ask), "/var/cache/kwiz-"+rand.Text(), p, v, binaries)
	}
	return h.packages(ctx, string(Keep), packageCache(v), p, v, binaries)
}

// InstallPackages points the host's source at v's minor, and installs what was downloaded. It restarts nothing.
func (h Host) InstallPackages(ctx context.Context, f *Facts, p Packaging, v release.Version, binaries []Program) error {
	if err := h.adopt(ctx, f, p.Source, v); err != nil {
		return err
	}
	if err := h.packages(ctx, "install", packageCache(v), p, v, binaries); err != nil {
		return err
	}
	if len(lists.Without(f.Lacks(v), binaries...)) > 0 { // a later install needs the rest of the download
		return nil
	}
	return h.do(ctx, "discard", nil, packageCache(v), path.Join(downloads(v), string(Kubeadm)))
}

// adopt writes a source to the host, pointed at v's minor.
func (h Host) adopt(ctx context.Context, f *Facts, s Source, v release.Version) error {
	switch text := s.At(v); {
	case text == string(f.Files[s.Path]):
		return nil
	case f.Files[s.Path] != nil:
		engine.Logf(ctx, "%s now names v%d.%d", s.Path, v.Major, v.Minor)
		return h.Replace(ctx, s.Path, []byte(text))
	default:
		if s.Key != nil {
			if err := h.Place(ctx, s.KeyPath(), s.Key, nil); err != nil {
				return err
			}
		}
		engine.Logf(ctx, "adding %s", s.Path)
		return h.Write(ctx, s.Path, []byte(text), s.mode())
	}
}

var managerBusy = regexp.MustCompile(
	`Could not get lock|lock was locked by|is locked by another process|Failed to obtain .*lock`)

func (h Host) packages(
	ctx context.Context, action, dir string, p Packaging, v release.Version, binaries []Program,
) error {
	name, text := "", p.Source.At(v)
	if text != "" {
		name = path.Base(p.Source.Path)
	}
	if key := p.Source.KeyPath(); p.Source.Key != nil && path.Ext(key) == ".asc" {
		text = strings.ReplaceAll(text, key, dir+"/key.asc")
	} else if p.Source.Key != nil {
		text = strings.ReplaceAll(text, key, dir+"/key.gpg")
	}
	kubeadm := path.Join(downloads(v), string(Kubeadm))
	args := []string{action, string(p.Manager), dir, kubeadm, name, strings.TrimPrefix(v.String(), "v")}
	for _, program := range binaries {
		args = append(args, cmp.Or(p.Names[program], string(program)))
	}
	return whenBusy(h.do(ctx, "packages", []byte(base64.StdEncoding.EncodeToString(p.Source.Key)+"\n"+text), args...))
}

// whenBusy marks a failure as retryable if another process has the package manager's lock.
func whenBusy(err error) error {
	if failed, ran := errors.AsType[*CommandError](err); ran && managerBusy.MatchString(failed.Cause) {
		return engine.Retryable(err)
	}
	return err
}

// packageCache is outside /var/lib/kwiz, which apt's own user cannot enter.
func packageCache(v release.Version) string { return "/var/cache/kwiz/" + v.String() }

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
