package host

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"path"
	"regexp"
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

// Packaging is how a host gets its binaries as packages. The zero value is a host that downloads plain binaries.
type Packaging struct {
	Manager Manager
	Names   map[Binary]string
	Source  Source
	Trusted []byte // armored keys for a download that only asks to go by, in place of those that the host has
}

// Packaging finds how the host is set up, from the package that owns its kubelet or kubeadm.
func (f *Facts) Packaging() Packaging {
	if f == nil {
		return Packaging{}
	}
	manager := cmp.Or(f.Binary(Kubelet).Manager, f.Binary(Kubeadm).Manager)
	if manager == "" {
		return Packaging{}
	}
	p := Packaging{Manager: manager, Names: map[Binary]string{}, Source: f.Source(manager)}
	for program, installed := range f.Binaries {
		p.Names[program] = installed.Package
	}
	if family, own := strings.CutSuffix(p.Names[Kubeadm], "-kubeadm"); own && p.Names[Kubectl] == "" {
		p.Names[Kubectl] = family + "-client" // as openEuler and Fedora call it
	}
	return p
}

// Split sorts binaries into those that come in packages, and those that are downloaded plain.
func (p Packaging) Split(f *Facts, binaries []Binary) (packaged, plain []Binary) {
	for _, program := range binaries {
		if installed, found := f.Binaries[program]; p.Manager != "" && (!found || installed.Manager == p.Manager) {
			packaged = append(packaged, program)
		} else {
			plain = append(plain, program)
		}
	}
	return packaged, plain
}

// DownloadPackages gets the binaries' packages at version v. Unless depth is Keep, it only checks that it could.
func (h Host) DownloadPackages(
	ctx context.Context, depth Depth, p Packaging, v release.Version, binaries []Binary,
) error {
	if depth != Keep {
		return h.packages(ctx, string(Ask), NewScratch(), p, v, binaries)
	}
	return h.packages(ctx, string(Keep), h.packageCache(v), p, v, binaries)
}

// InstallPackages points the host's source at v's minor, and installs what was downloaded. It restarts nothing.
func (h Host) InstallPackages(ctx context.Context, f *Facts, p Packaging, v release.Version, binaries []Binary) error {
	if err := h.adopt(ctx, f, p.Source, v); err != nil {
		return err
	}
	return h.packages(ctx, "install", h.packageCache(v), p, v, binaries)
}

// DiscardDownloads deletes the packages of version v, and the binaries that were unpacked from them.
func (h Host) DiscardDownloads(ctx context.Context, v release.Version) error {
	return h.do(ctx, "discard", nil, h.packageCache(v), h.downloads(v))
}

// adopt writes a source to the host, pointed at v's minor.
func (h Host) adopt(ctx context.Context, f *Facts, s Source, v release.Version) error {
	switch text := s.At(v); {
	case text == string(f.Files[s.Path]):
		return nil
	case f.Files[s.Path] != nil:
		engine.Logf(ctx, "%s now points to v%d.%d", s.Path, v.Major, v.Minor)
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
	ctx context.Context, action, dir string, p Packaging, v release.Version, binaries []Binary,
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
	args := []string{action, string(p.Manager), dir, h.downloads(v), name, strings.TrimPrefix(v.String(), "v")}
	for _, program := range binaries {
		args = append(args, cmp.Or(p.Names[program], string(program)))
	}
	encode := base64.StdEncoding.EncodeToString
	return whenBusy(h.do(ctx, "packages", []byte(encode(p.Source.Key)+"\n"+encode(p.Trusted)+"\n"+text), args...))
}

// whenBusy marks a failure as retryable if another process has the package manager's lock.
func whenBusy(err error) error {
	if failed, ran := errors.AsType[*CommandError](err); ran && managerBusy.MatchString(failed.Cause) {
		return engine.Retryable(err)
	}
	return err
}

// packageCache is outside /var/lib/kwiz, which apt's own user cannot enter.
func (h Host) packageCache(v release.Version) string {
	if h.Scratch != "" {
		return path.Join(h.Scratch, "packages", v.String())
	}
	return "/var/cache/kwiz/" + v.String()
}
