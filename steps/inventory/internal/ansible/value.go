package ansible

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

type (
	vaulted  struct{} // a value tagged !vault
	verbatim string   // one tagged !unsafe, which is no template
)

// Text spells a single value as Python would. It reports false for nil, a list and a mapping.
func Text(value any) (string, bool) {
	switch v := value.(type) {
	case string:
		return v, true
	case int64:
		return strconv.FormatInt(v, 10), true
	case bool:
		if v {
			return "True", true
		}
		return "False", true
	case float64:
		text := strconv.FormatFloat(v, 'f', -1, 64)
		if !strings.Contains(text, ".") {
			text += ".0"
		}
		return text, true
	}
	return "", false
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
