package ansible

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"kwiz/engine/redact"
)

const (
	maxText = 64 << 10  // bytes in a value, with its templates filled in
	maxWork = 4_000_000 // values that a View fills in; 32 bytes of text count as one
)

var (
	reference = regexp.MustCompile(`^\s*([A-Za-z_]\w*)((?:\.\w+|\[\s*(?:'[^'\\]*'|"[^"\\]*"|\d+)\s*\])*)\s*$`)
	subscript = regexp.MustCompile(`\.(\w+)|\[\s*(?:'([^']*)'|"([^"]*)"|(\d+))\s*\]`)

	errVault = errors.New("it is encrypted with Ansible Vault")
	errJinja = errors.New("it needs more of Jinja than {{ name }}")
	// ErrTooMuch means that a View has reached its limit, and resolves no more values.
	ErrTooMuch = fmt.Errorf("the hosts' variables add up to more than %d values", maxWork)
)

// Resolve fills in the templates in a host's value, where they only refer to other variables. The
// error says why the value cannot be known, and repeats nothing of it but the name of such a variable.
func (v *View) Resolve(host string, value any) (any, error) { return v.resolve(host, value, 0) }

func (v *View) resolve(host string, value any, depth int) (_ any, err error) {
	if err := v.spend(1); err != nil {
		return nil, err
	}
	switch value := value.(type) {
	case vaulted:
		return nil, errVault
	case verbatim:
		return string(value), v.spend(len(value) / 32)
	case string:
		return v.fill(host, value, depth)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			if items[i], err = v.resolve(host, item, depth); err != nil {
				return nil, err
			}
		}
		return items, nil
	case map[string]any:
		pairs := make(map[string]any, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if pairs[key], err = v.resolve(host, value[key], depth); err != nil {
				return nil, err
			}
		}
		return pairs, nil
	}
	return value, nil
}

func (v *View) spend(work int) error {
	if v.work += work; v.work > maxWork {
		return ErrTooMuch
	}
	return nil
}

// fill fills in the templates in text. A lone {{ name }} keeps the type of the value that it stands for.
func (v *View) fill(host, text string, depth int) (any, error) {
	switch err := v.spend(len(text) / 32); {
	case err != nil:
		return nil, err
	case strings.HasPrefix(text, vaultHeader):
		return nil, errVault
	case strings.Contains(text, "{%") || strings.Contains(text, "{#"):
		return nil, errJinja
	}
	var filled strings.Builder
	for rest := text; ; {
		before, after, found := strings.Cut(rest, "{{")
		if filled.WriteString(before); filled.Len() > maxText {
			return nil, fmt.Errorf("it is longer than %d KiB", maxText>>10)
		}
		if !found {
			return filled.String(), nil
		}
		expression, tail, closed := strings.Cut(after, "}}")
		if !closed {
			return nil, errJinja
		}
		value, err := v.follow(host, expression, depth+1)
		if err != nil || rest == text && before == "" && tail == "" {
			return value, err
		}
		word, isScalar := Text(value)
		if !isScalar {
			return nil, errJinja
		}
		filled.WriteString(word)
		rest = tail
	}
}

// follow finds what name, name.key, name[0] or hostvars['host'].name refers to.
func (v *View) follow(host, expression string, depth int) (any, error) {
	m := reference.FindStringSubmatch(expression)
	switch {
	case m == nil:
		return nil, errJinja
	case depth > maxDepth:
		return nil, fmt.Errorf("it refers to itself, or through more than %d variables", maxDepth)
	}
	path := []string{m[1]}
	for _, key := range subscript.FindAllStringSubmatch(m[2], -1) {
		path = append(path, strings.Join(key[1:], ""))
	}
	if err := v.spend(8 * len(path)); err != nil {
		return nil, err
	}
	if path[0] == "hostvars" && len(path) > 2 {
		host, path = path[1], path[2:]
	}
	found, set := v.Var(host, path[0])
	value, err := v.resolve(host, found.Value, depth)
	if errors.Is(err, errVault) || errors.Is(err, errJinja) {
		cause := strings.Replace(err.Error(), "it ", "that ", 1)
		err = fmt.Errorf("it refers to %s, and %s", redact.Quote(path[0]), cause)
	}
	for _, key := range path[1:] {
		pairs, _ := value.(map[string]any)
		items, _ := value.([]any)
		if i, notIndex := strconv.Atoi(key); notIndex == nil && i >= 0 && i < len(items) {
			value = items[i]
		} else {
			value, set = pairs[key]
		}
	}
	if err == nil && !set {
		err = fmt.Errorf("it refers to %s, which the inventory does not set", redact.Quote(strings.Join(path, ".")))
	}
	return value, err
}
