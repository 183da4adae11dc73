package member

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/google/renameio/v2"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/hiera"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
)

// HasHiera reports whether there is a file whose lists follow the members.
func HasHiera(f *cluster.Facts) bool { return f.Config.Puppet != nil && f.Config.Puppet.Hiera != "" }

func hieraHost(s *cluster.Survey) host.Host {
	name := s.Facts.Config.Puppet.Host
	h, _ := s.Facts.Config.Host(name)
	h.Name = name // it need not be listed
	return s.HostAt(h)
}

// readHiera reads the file as it is now.
func readHiera(ctx context.Context, s *cluster.Survey) ([]byte, error) {
	p := s.Facts.Config.Puppet
	if p.Host == "" {
		return os.ReadFile(p.Hiera)
	}
	if err := s.FirstContact(ctx, hieraHost(s)); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	return hieraHost(s).Fetch(ctx, p.Hiera)
}

// HieraAfter is the file once the joining members are in its lists, and the leaving ones are not.
func (e *Facts) HieraAfter(joining, leaving []*cluster.Machine) (text []byte, err error) {
	text = e.Hiera
	for _, m := range lists.Filter(joining, (*cluster.Machine).WasRead) {
		if text, err = e.HieraWith(text, m); err != nil {
			return nil, err
		}
	}
	for _, m := range leaving {
		if text, err = hieraWithout(e.Cluster, text, m); err != nil {
			return nil, err
		}
	}
	return text, nil
}

// writeHiera replaces it atomically.
func writeHiera(ctx context.Context, s *cluster.Survey, text []byte) error {
	p := s.Facts.Config.Puppet
	if p.Host != "" {
		return hieraHost(s).Replace(ctx, p.Hiera, text)
	}
	path, err := filepath.EvalSymlinks(p.Hiera)
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, text, 0o644, renameio.WithExistingPermissions(), renameio.WithTempDir(filepath.Dir(path)))
}

// HieraWith is the text with m in every list, spelt as the members there are.
func (e *Facts) HieraWith(text []byte, m *cluster.Machine) ([]byte, error) {
	id := e.Cluster.Identity(m)
	return editLists(e.Cluster, text, func(items []string) (drop, add []string) {
		for _, item := range items {
			// An earlier try may have left its name, with another machine's address.
			foreign := slices.ContainsFunc(addresses.FindAllString(item, -1), func(word string) bool {
				_, err := netip.ParseAddr(word)
				return err == nil && !id.Is(word)
			})
			if id.In(item) && !foreign {
				return nil, nil
			} else if id.In(item) {
				drop = append(drop, item)
			}
		}
		return drop, []string{e.hieraEntry(items, m)}
	})
}

var addresses = regexp.MustCompile(`\d+\.\d+\.\d+\.\d+`)

func (e *Facts) hieraEntry(items []string, m *cluster.Machine) string {
	for _, peer := range e.Cluster.MemberHosts() {
		if at := slices.IndexFunc(items, e.Cluster.Identity(peer).In); at >= 0 && peer != m {
			r := e.Renaming(peer, m)
			r[peer.Etcd().Name()] = e.MemberName(peer, m)
			return r.Words(items[at])
		}
	}
	return cmp.Or(m.FQDN, m.Name)
}

// HieraDiff has, of the lines around a change, only keys and items: any other may be somebody's secret.
func HieraDiff(before, after []byte) []string {
	return slices.DeleteFunc(hiera.Diff(before, after), func(line string) bool { return line[0] == ' ' && !keyOrItem.MatchString(line) })
}

var keyOrItem = regexp.MustCompile(`^\s*(- [^\s#]+|\S+:)\s*$`)

// hieraWithout is the text with m in none of the lists.
func hieraWithout(f *cluster.Facts, text []byte, m *cluster.Machine) ([]byte, error) {
	return editLists(f, text, func(items []string) (drop, add []string) {
		return slices.DeleteFunc(items, func(item string) bool { return !f.MemberAliases(m).In(item) }), nil
	})
}

func editLists(f *cluster.Facts, text []byte, decide func(items []string) (drop, add []string)) ([]byte, error) {
	for _, key := range f.Config.Puppet.Keys {
		items, err := hiera.List(text, key)
		drop, add := decide(items)
		for _, item := range add {
			if err == nil {
				text, err = hiera.Append(text, key, item)
			}
		}
		for _, item := range drop {
			if err == nil {
				text, err = hiera.Remove(text, key, item)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.Config.Puppet.Hiera, err)
		}
	}
	return text, nil
}
