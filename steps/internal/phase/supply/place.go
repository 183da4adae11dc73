package supply

import (
	"context"
	"path"
	"slices"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
)

// spareBinDir is where distributions with a read-only /usr keep an operator's binaries.
const spareBinDir = "/opt/bin"

// choosePlace finds the directory for the plain binaries that are new to the host: beside its others, or else where
// its peers have theirs. It also notes each directory that the binaries need, and that is read-only.
func (src *Source) choosePlace(ctx context.Context, s *cluster.Survey, m *cluster.Machine, plain []host.Binary) error {
	choices := []string{m.PlainDir()}
	hasPlain := func(peer *cluster.Machine) bool { return peer.PlainDir() != "" }
	installed := lists.Filter(plain, func(p host.Binary) bool { return m.Binary(p).Path != "" })
	if len(installed) < len(plain) {
		if peer := mostSimilar(s, m, hasPlain); peer != nil {
			choices = append(choices, peer.PlainDir())
		}
	}
	choices = lists.Distinct(append(choices, host.UsualBinDir, spareBinDir))
	replaced := lists.Distinct(lists.Map(installed, func(p host.Binary) string { return path.Dir(m.Path(p)) }))

	writable, err := s.Host(m).Writable(ctx, slices.Concat(choices, replaced)...)
	if err != nil {
		return err
	}
	src.ReadOnly = lists.Without(replaced, writable...)
	if i := slices.IndexFunc(choices, func(dir string) bool { return slices.Contains(writable, dir) }); i >= 0 {
		src.BinDir = choices[i]
	} else if len(installed) < len(plain) {
		src.ReadOnly = lists.Distinct(append(src.ReadOnly, choices...))
	}
	return nil
}

// Placing is the host's facts, with the directory in which it is to get the binaries that it does not have.
func (b *Facts) Placing(m *cluster.Machine, f *host.Facts) *host.Facts {
	placed := *f
	placed.BinDir = b.Of(m).BinDir
	return &placed
}
