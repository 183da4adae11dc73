package wizard

import "kwiz/tui/internal/form"

// everything is what the operator types to give a selector up. No label selector is spelled so.
const everything = "*"

// selector is a field that narrows a request. Once it has held anything, it no longer means "all" by being empty.
type selector struct {
	field *form.Text
	of    string // what it selects
	used  bool
}

func newSelector(given, of string) *selector {
	return &selector{field: form.NewText(given, "all "+of), of: of}
}

// read gives the selector, which is empty for all.
func (s *selector) read() (string, error) {
	if !s.field.Empty() {
		s.used, s.field.Placeholder = true, "a selector, or "+everything+" for all"
	}
	switch text := s.field.Text(); {
	case text == everything:
		return "", nil
	case text == "" && s.used:
		return "", lack{s.field, "a label selector, or " + everything + " for all " + s.of}
	default:
		return text, nil
	}
}
