package host

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"kwiz/steps/internal/release"
)

// Catalog is the resources that a host's Puppet agent applied last, and will apply again unless the manifests change.
type Catalog []resource

type resource struct {
	Type, Title string
	Parameters  map[string]any
}

// PuppetCatalog reads the agent's cached catalog. It is empty if the agent has never applied one.
func (h Host) PuppetCatalog(ctx context.Context, p Puppet) (Catalog, error) {
	if p.catalog == "" {
		return nil, nil
	}
	text, err := h.Fetch(ctx, p.catalog)
	if err != nil {
		return nil, err
	}
	var catalog struct{ Resources Catalog }
	if err := json.Unmarshal(text, &catalog); err != nil {
		return nil, fmt.Errorf("%s: %w", p.catalog, err)
	}
	return catalog.Resources, nil
}

// Pins describes the resources that would take one of the packages or files away from version v.
// It never quotes a file's content or source, which may hold a secret.
func (c Catalog) Pins(v release.Version, packages, files []string) (pins []string) {
	for _, r := range c {
		name := cmp.Or(r.text("path"), r.text("name"), r.Title)
		switch ensure := r.text("ensure"); {
		case r.text("noop") == "true":
		case r.Type == "Package" && slices.Contains(packages, name) && !admits(ensure, v):
			pins = append(pins, fmt.Sprintf("Package[%s] at %s", name, ensure))
		case r.Type == "File" && slices.Contains(files, name) && r.text("replace") != "false":
			origin := r.text("source") + r.text("target") + r.text("content")
			if path.IsAbs(ensure) { // the short form of a link
				origin = ensure
			}
			if origin != "" && !names(origin, v) {
				pins = append(pins, "File["+name+"]")
			}
		}
	}
	return pins
}

func (r resource) text(parameter string) string {
	if value := r.Parameters[parameter]; value != nil {
		return fmt.Sprint(value)
	}
	return ""
}

// admits reports whether a package's ensure leaves version v installed. A range with an upper bound counts as a pin.
func admits(ensure string, v release.Version) bool {
	switch {
	case slices.Contains([]string{"", "present", "installed", "latest", "held"}, ensure):
		return true
	case strings.HasPrefix(ensure, ">"):
		return !strings.Contains(ensure, "<")
	}
	return names(ensure, v) || strings.HasPrefix(ensure, fmt.Sprintf("%d.%d.*", v.Major, v.Minor))
}

// names reports whether the text has version v in it, as in 1.34.3-1.1 or /v1.34.3/kubelet.
func names(text string, v release.Version) bool {
	number := regexp.QuoteMeta(strings.TrimPrefix(v.String(), "v"))
	return regexp.MustCompile(`(^|[^\d.])` + number + `($|\D)`).MatchString(text)
}
