package drift

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"kwiz/steps/internal/lists"
)

// Between lists the settings that differ from one document to the next, as Pending changes.
func Between(before, after []byte) (Changes, error) {
	old, oldErr := parse(before)
	next, nextErr := parse(after)
	if cmp.Or(oldErr, nextErr) != nil { // the parser's error may quote a secret
		return nil, errors.New("the file is not valid YAML")
	}
	changes := differences(old, next)
	for i := range changes {
		changes[i].Outcome = Pending
	}
	return changes, nil
}

// Has reports whether one of the changes is to that setting.
func (cs Changes) Has(setting Path) bool {
	return slices.ContainsFunc(cs, func(c Change) bool { return slices.Equal(c.Path, setting) })
}

// Update gives the file the requested changes, and kubeadm's value wherever its own Changes are not edits to keep.
// It returns the new text, what that changes, and the differences that are not requested or discarded.
// Nothing else in the file changes: not its image, nor how a member once joined.
func (f *File) Update(requested Changes, discards func(Path) bool) (text []byte, made, left Changes, _ error) {
	live, err := parse(f.Live)
	if err != nil {
		return nil, nil, nil, errors.New(f.Path + " is not valid YAML")
	}
	wanted := map[string]Change{}
	for _, c := range f.Changes {
		switch {
		case requested.Has(c.Path):
		case c.Path.startsComponent():
			left = append(left, Change{Path: c.Path, Live: c.Live, Stock: c.Stock, Outcome: Kept})
		case c.Outcome == Pending || discards(c.Path):
			wanted[c.Path.key()] = c
		case c.Outcome == Lost: // the run starts only if the operator overrides that finding
			wanted[c.Path.key()], left = c, append(left, c)
		default:
			left = append(left, c)
		}
	}
	for _, c := range lists.Reject(requested, func(c Change) bool { return c.Path.startsComponent() }) {
		wanted[c.Path.key()] = c
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if c := wanted[key]; !equal(live[key], c.Stock) {
			made = append(made, Change{Path: c.Path, Live: live[key], Stock: c.Stock, Outcome: Pending})
		}
	}
	text, err = made.Make(f.Live)
	return text, made, left, err
}

// Make gives a document the Stock value of each change. Without any, it returns the very text.
func (cs Changes) Make(text []byte) ([]byte, error) {
	// Deletions go first, since an empty map and the entries of that map are different settings.
	deletions := lists.Filter(cs, func(c Change) bool { return c.Stock == nil })
	ordered := slices.Concat(deletions, lists.Reject(cs, func(c Change) bool { return c.Stock == nil }))
	asEdit := func(c Change) Change { return Change{Path: c.Path, Live: c.Stock, Outcome: Kept} }
	return Changes(lists.Map(ordered, asEdit)).Apply(text)
}
