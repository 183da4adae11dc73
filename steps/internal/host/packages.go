package host

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/release"
)

// Manager is a package manager.
type Manager string

// The managers.
const (
	Apt Manager = "apt"
	Dnf Manager = "dnf" // or yum
)

// Packaging is how a host gets its programs as packages. The zero value is a host that takes binaries.
type Packaging struct {
	Manager Manager
	Names   map[Program]string
	Source  Source
}

// Packaging is the host's own, as the package of its kubelet or kubeadm tells.
func (f *Facts) Packaging() Packaging {
	if f == nil {
		return Packaging{}
	}
	p := Packaging{Manager: cmp.Or(f.Programs[Kubelet].Manager, f.Programs[Kubeadm].Manager), Names: map[Program]string{}}
	if p.Manager == "" {
		return Packaging{}
	}
	for program, installed := range f.Programs {
		p.Names[program] = installed.Package
	}
	if family, own := strings.CutSuffix(p.Names[Kubeadm], "-kubeadm"); own && p.Names[Kubectl] == "" {
		p.Names[Kubectl] = family + "-client" // as openEuler and Fedora call it
	}
	p.Source = f.Source(p.Manager)
	return p
}

// Split sorts programs into those that come as packages, and those that come as binaries.
func (p Packaging) Split(f *Facts, programs []Program) (packaged, plain []Program) {
	for _, program := range programs {
		if installed, found := f.Programs[program]; p.Manager != "" && (!found || installed.Manager == p.Manager) {
			packaged = append(packaged, program)
		} else {
			plain = append(plain, program)
		}
	}
	return packaged, plain
}

// DownloadPackages gets the programs' packages at version v, or short of Keep asks whether it could.
func (h Host) DownloadPackages(ctx context.Context, depth Depth, p Packaging, v release.Version, programs []Program) error {
	if depth != Keep {
		return h.packages(ctx, string(Ask), "/var/cache/kwiz-"+rand.Text(), p, v, programs)
	}
	return h.packages(ctx, string(Keep), packageCache(v), p, v, programs)
}

// InstallPackages points the host's source at v's minor, and installs what was downloaded. It restarts nothing.
func (h Host) InstallPackages(ctx context.Context, f *Facts, p Packaging, v release.Version, programs []Program) error {
	if err := h.adopt(ctx, f, p.Source, v); err != nil {
		return err
	}
	if err := h.packages(ctx, "install", packageCache(v), p, v, programs); err != nil {
		return err
	}
	if slices.ContainsFunc(f.Lacks(v), func(lacking Program) bool { return !slices.Contains(programs, lacking) }) {
		return nil
	}
	return h.do(ctx, "discard", nil, packageCache(v), path.Join(downloads(v), string(Kubeadm)))
}

// adopt makes a source, at v's minor, the host's own.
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

var managerBusy = regexp.MustCompile(`Could not get lock|lock was locked by|is locked by another process|Failed to obtain .*lock`)

func (h Host) packages(ctx context.Context, action, dir string, p Packaging, v release.Version, programs []Program) error {
	name, text := "", p.Source.At(v)
	if text != "" {
		name = path.Base(p.Source.Path)
	}
	if key := p.Source.KeyPath(); p.Source.Key != nil && path.Ext(key) == ".asc" {
		text = strings.ReplaceAll(text, key, dir+"/key.asc")
	} else if p.Source.Key != nil {
		text = strings.ReplaceAll(text, key, dir+"/key.gpg")
	}
	args := []string{action, string(p.Manager), dir, path.Join(downloads(v), string(Kubeadm)), name, strings.TrimPrefix(v.String(), "v")}
	for _, program := range programs {
		args = append(args, cmp.Or(p.Names[program], string(program)))
	}
	return whenBusy(h.do(ctx, "packages", []byte(base64.StdEncoding.EncodeToString(p.Source.Key)+"\n"+text), args...))
}

// whenBusy marks a failure as passing if another process has the package manager's lock.
func whenBusy(err error) error {
	if failed, ran := errors.AsType[*CommandError](err); ran && managerBusy.MatchString(failed.Cause) {
		return engine.Retryable(err)
	}
	return err
}

// packageCache is outside /var/lib/kwiz, which apt's own user cannot enter.
func packageCache(v release.Version) string { return "/var/cache/kwiz/" + v.String() }
