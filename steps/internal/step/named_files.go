package step

import (
	"context"
	"crypto/tls"
	"maps"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/pki"
	"kwiz/steps/internal/prepare"
)

// FindLacked finds the template's files that match the patterns and that m lacks, and those that they name in turn.
// A file that m has is never compared, and so never replaced.
func FindLacked(ctx context.Context, s *cluster.Survey, template, m *cluster.Machine, patterns []string,
) (lacked prepare.Lacked, _ error) {
	files := map[string]host.Found{}
	var order []string
	for asked := slices.Clone(patterns); len(patterns) > 0; asked = append(asked, patterns...) {
		found, err := s.Host(template).FindFiles(ctx, patterns...)
		if err != nil {
			return lacked, err
		}
		names := lists.Without(lists.Filter(slices.Sorted(maps.Keys(found)), prepare.MayCopy), order...)
		have, err := s.Host(m).FindFiles(ctx, names...)
		if err != nil {
			return lacked, err
		}
		var texts [][]byte
		for _, name := range names {
			if _, has := have[name]; !has {
				files[name], order, texts = found[name], append(order, name), append(texts, found[name].Content)
			}
		}
		patterns = lists.Without(prepare.PathsIn(texts...), asked...)
	}

	own := ownCredentials(s.Facts, template, m, files)
	// The innermost file goes first, so that one which is there shows that those it names are.
	for _, name := range slices.Backward(order) {
		if slices.Contains(own, name) || files[name].Binary && template.Arch != m.Arch {
			lacked.Unavailable = append(lacked.Unavailable, name)
		} else {
			lacked.Copies = append(lacked.Copies, name)
		}
	}
	return lacked, nil
}

// ownCredentials lists the certificates that name the template and not m, and their keys.
func ownCredentials(f *cluster.Facts, template, m *cluster.Machine, files map[string]host.Found) (own []string) {
	for name, file := range files {
		certificate, err := pki.Parse(file.Content)
		if err != nil || certificate.IsCA {
			continue
		}
		names := append(pki.Names(certificate), strings.TrimPrefix(certificate.Subject.CommonName, "system:node:"))
		if !slices.ContainsFunc(names, f.Identity(template).Is) || slices.ContainsFunc(names, f.Identity(m).Is) {
			continue
		}
		own = append(own, name)
		for other, key := range files {
			if _, err := tls.X509KeyPair(file.Content, key.Content); err == nil {
				own = append(own, other)
			}
		}
	}
	return own
}

// CopyLacked gives m the files that FindLacked finds.
func CopyLacked(ctx context.Context, s *cluster.Survey, template, m *cluster.Machine, patterns []string) error {
	lacked, err := FindLacked(ctx, s, template, m, patterns)
	if err != nil {
		return err
	}
	for _, file := range lacked.Unavailable {
		engine.Logf(ctx, "%s is not copied: the file is specific to %s", file, template.Name)
	}
	for _, file := range lacked.Copies {
		if err := s.Host(m).CopyFrom(ctx, s.Host(template), file); err != nil {
			return err
		}
		engine.Logf(ctx, "copied %s from %s", file, template.Name)
	}
	return nil
}
