package member

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/google/renameio/v2"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/hiera"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/step"
)

// HasHiera reports whether the configuration names a Hiera file that lists the members.
func HasHiera(f *cluster.Facts) bool { return f.Config.Puppet != nil && f.Config.Puppet.Hiera != "" }

func hieraHost(s *cluster.Survey) host.Host {
	h, _ := s.Facts.Config.Host(s.Facts.Config.Puppet.Host)
	h.Name = s.Facts.Config.Puppet.Host // the configuration need not list it
	return s.HostAt(h)
}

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

// writeHiera replaces the file atomically.
func writeHiera(ctx context.Context, s *cluster.Survey, text []byte) error {
	p := s.Facts.Config.Puppet
	if p.Host != "" {
		return hieraHost(s).Replace(ctx, p.Hiera, text)
	}
	path, err := filepath.EvalSymlinks(p.Hiera)
	if err != nil {
		return err
	}
	sameDir := renameio.WithTempDir(filepath.Dir(path))
	return renameio.WriteFile(path, text, 0o644, renameio.WithExistingPermissions(), sameDir)
}

// HieraAfter is the file once the joining members are in its lists, and the leaving ones are not.
func (e *Facts) HieraAfter(joining, leaving []*cluster.Machine) (text []byte, err error) {
	text = e.Hiera
	for _, m := range lists.Filter(joining, (*cluster.Machine).WasRead) {
		if text, err = e.hieraWith(text, m); err != nil {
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

var ipv4 = regexp.MustCompile(`\d+\.\d+\.\d+\.\d+`)

// hieraWith is the text with m in every list, spelt as the members there are.
func (e *Facts) hieraWith(text []byte, m *cluster.Machine) ([]byte, error) {
	id := e.Cluster.Identity(m)
	// An earlier try may have left m's name with another machine's address.
	stale := func(item string) bool {
		return slices.ContainsFunc(ipv4.FindAllString(item, -1), func(word string) bool {
			_, err := netip.ParseAddr(word)
			return err == nil && !id.Is(word)
		})
	}
	return editLists(e.Cluster, text, func(items []string) (drop, add []string) {
		own := lists.Filter(items, id.In)
		if len(lists.Reject(own, stale)) > 0 {
			return nil, nil
		}
		return own, []string{e.hieraEntry(items, m)}
	})
}

// hieraEntry is another member's item, renamed for m.
func (e *Facts) hieraEntry(items []string, m *cluster.Machine) string {
	for _, peer := range e.Cluster.MemberHosts() {
		if at := slices.IndexFunc(items, e.Cluster.Identity(peer).In); at >= 0 && peer != m {
			r := e.renaming(peer, m)
			r[peer.Etcd().Name()] = e.memberName(peer, m)
			return r.Words(items[at])
		}
	}
	return cmp.Or(m.FQDN, m.Name)
}

// hieraWithout is the text with m in none of the lists.
func hieraWithout(f *cluster.Facts, text []byte, m *cluster.Machine) ([]byte, error) {
	return editLists(f, text, func(items []string) (drop, add []string) {
		return lists.Filter(items, f.MemberAliases(m).In), nil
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

var keyOrItem = regexp.MustCompile(`^\s*(- [^\s#]+|\S+:)\s*$`)

// HieraDiff shows a change. Of the lines around it, only keys and items are kept: any other may hold a secret.
func HieraDiff(before, after []byte) []string {
	safe := func(line string) bool { return line[0] != ' ' || keyOrItem.MatchString(line) }
	return lists.Filter(hiera.Diff(before, after), safe)
}

// AddToHiera adds the machine to the lists. Unless it becomes a voter, that is undone when the run ends.
func AddToHiera(s *cluster.Survey, e *Facts, m *cluster.Machine) engine.Step {
	add := editHiera(s, "hiera-add", "Add to Hiera", func(text []byte) ([]byte, error) {
		return e.hieraWith(text, m)
	})
	write := add.Do
	add.Do = func(ctx context.Context) error {
		if err := hieraCleanup.Add(ctx, m.Name); err != nil {
			return err
		}
		return write(ctx)
	}
	return add
}

// RemoveFromHiera takes the machine out of the lists.
func RemoveFromHiera(s *cluster.Survey, m *cluster.Machine) engine.Step {
	without := func(text []byte) ([]byte, error) { return hieraWithout(s.Facts, text, m) }
	return editHiera(s, "hiera-remove", "Remove from Hiera", without)
}

func editHiera(s *cluster.Survey, id, title string, edit func([]byte) ([]byte, error)) engine.Step {
	var before, after []byte
	return engine.Step{
		ID: id, Title: title, Timeout: s.Timeouts.Step,
		Done: func(ctx context.Context) (_ bool, err error) {
			if before, err = readHiera(ctx, s); err == nil {
				after, err = edit(before)
			}
			return err == nil && bytes.Equal(before, after), err
		},
		Do: func(ctx context.Context) error {
			for _, line := range HieraDiff(before, after) {
				engine.Logf(ctx, "%s", line)
			}
			return writeHiera(ctx, s, after)
		},
	}
}

var hieraCleanup = step.DefineCleanup(step.Cleanup{
	Kind: "hiera", Title: "Remove %s from Hiera unless it is a voting member", OnHost: true,
	Undo: func(ctx context.Context, s *cluster.Survey, name string) error {
		if stray, err := strayInHiera(ctx, s, name); err != nil || !stray {
			return err
		}
		return step.Run(ctx, RemoveFromHiera(s, s.Facts.Machines[name]))
	},
	Remains: strayInHiera,
})

// strayInHiera reports whether the lists have a host that has not become a voter.
func strayInHiera(ctx context.Context, s *cluster.Survey, name string) (bool, error) {
	m := s.Facts.Machines[name]
	if !HasHiera(s.Facts) {
		return false, fmt.Errorf("the configuration no longer names a Hiera file; remove %s from Hiera by hand", name)
	}
	if m.FQDN == "" { // under --abort, nothing has read the names that Hiera may know the host by
		s.ReadDetails(ctx, []*cluster.Machine{m})
	}
	if _, own, isMember, err := s.Member(ctx, m); err != nil || isMember && !own.Learner {
		return false, err
	}
	absent, err := RemoveFromHiera(s, m).Done(ctx)
	return !absent, err
}
