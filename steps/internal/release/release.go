// Package release names versions of Kubernetes.
package release

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Version is a release of Kubernetes. The zero value means unknown.
type Version struct{ Major, Minor, Patch int }

var shape = regexp.MustCompile(`^[vV]?(0|[1-9]\d{0,3})\.(0|[1-9]\d{0,3})\.(0|[1-9]\d{0,3})([-+_].*)?$`)

// Join lists each known version once, the oldest first.
func Join(versions []Version) string {
	var known []string
	for _, v := range slices.Compact(slices.SortedFunc(slices.Values(versions), Version.Compare)) {
		if !v.IsZero() {
			known = append(known, v.String())
		}
	}
	return strings.Join(known, ", ")
}

// Parse reads a version that an operator typed.
func Parse(text string) (Version, error) {
	v := Reported(text)
	if v.IsZero() || strings.ContainsAny(text, "-+_") {
		return Version{}, fmt.Errorf("%q is not a version: give all three numbers of a release, as in v1.34.3", text)
	}
	return v, nil
}

// Reported reads a version that a program or an image tag gives, which may have
// a vendor's suffix. Anything else is the zero Version.
func Reported(text string) Version {
	parts := shape.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return Version{}
	}
	number := func(i int) int { n, _ := strconv.Atoi(parts[i]); return n }
	return Version{number(1), number(2), number(3)}
}

// IsZero reports whether the version is unknown.
func (v Version) IsZero() bool { return v == Version{} }

func (v Version) String() string {
	if v.IsZero() {
		return ""
	}
	return fmt.Sprintf("v%d.%d.%d", v.Major, v.Minor, v.Patch)
}

// Compare orders versions from old to new.
func (v Version) Compare(o Version) int {
	return cmp.Or(cmp.Compare(v.Major, o.Major), cmp.Compare(v.Minor, o.Minor), cmp.Compare(v.Patch, o.Patch))
}

// NextMinor is the first release of the minor after v's.
func (v Version) NextMinor() Version { return Version{v.Major, v.Minor + 1, 0} }
