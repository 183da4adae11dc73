package host

import (
	"bytes"
	"context"
	"fmt"

	"kwiz/steps/internal/release"
)

// Latest asks the mirror for the newest patch of v's minor. It is zero if there is none.
func (h Host) Latest(ctx context.Context, f *Facts, mirror string, v release.Version) (release.Version, error) {
	latest, err := h.newest(ctx, f, mirror, fmt.Sprintf("%d.%d", v.Major, v.Minor))
	if latest.Major != v.Major || latest.Minor != v.Minor {
		return release.Version{}, err
	}
	return latest, err
}

// Stable asks the mirror for its newest release. It is zero if the mirror does not say.
func (h Host) Stable(ctx context.Context, f *Facts, mirror string) (release.Version, error) {
	return h.newest(ctx, f, mirror, "")
}

func (h Host) newest(ctx context.Context, f *Facts, mirror, minor string) (release.Version, error) {
	_, whole := splitSecret(mirror)
	out := answer{limit: 1 << 10}
	err := h.run(ctx, "latest", bytes.NewReader(whole), &out, []string{f.Arch, minor})
	v, _ := release.Parse(out.text.String())
	return v, err
}
