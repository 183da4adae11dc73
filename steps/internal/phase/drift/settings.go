package drift

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
)

type object = map[string]any

// Path leads to one setting of a document. An item of a list is named by its key, and a component's flag follows
// "command", as in spec, containers, etcd, command, --name.
type Path []string

// listKeys has the field that identifies an item, for the lists whose items are settings of their own.
var listKeys = map[string]string{"containers": "name", "volumes": "name", "env": "name", "volumeMounts": "mountPath"}

// evictionHard is the one map that differs when it is empty: that turns off the kubelet's default thresholds.
const evictionHard = "evictionHard"

func (p Path) fromEnd(n int) string {
	if n >= len(p) {
		return ""
	}
	return p[len(p)-1-n]
}

func (p Path) last() string         { return p.fromEnd(0) }
func (p Path) to(field string) Path { return append(slices.Clone(p), field) }

// IsFlag reports whether the setting is a component's flag.
func (p Path) IsFlag() bool { return p.fromEnd(1) == "command" }

// List names the list of which the setting is an item, such as env or volumes.
func (p Path) List() string { return p.fromEnd(1) }

// Name is the setting as an operator would call it: a flag, or else the whole path.
func (p Path) Name() string {
	if p.IsFlag() {
		return p.last()
	}
	return p.String()
}

// isWhole reports whether the fields of a setting make sense only together.
func (p Path) isWhole() bool {
	return strings.HasSuffix(p.last(), "Probe") || listKeys[p.fromEnd(1)] != "" && p.fromEnd(1) != "containers"
}

// String leaves out the way to a component's own container.
func (p Path) String() (text string) {
	if len(p) > 3 && p[1] == "containers" && slices.Contains(kubeadm.Components, p[2]) {
		p = p[3:]
	}
	for i, field := range p {
		if i > 0 && listKeys[p[i-1]] != "" {
			text += "[" + field + "]"
		} else {
			text += "." + field
		}
	}
	return strings.TrimPrefix(text, ".")
}

func (p Path) key() string { return strings.Join(p, "\n") }

// settings is a document's values, by the keys of their paths.
type settings map[string]any

func parse(text []byte) (settings, error) {
	var doc object
	all := settings{}
	err := yaml.Unmarshal(text, &doc)
	all.add(nil, doc)
	return all, err
}

func (s settings) add(at Path, node any) {
	fields, isObject := node.(object)
	items, isList := node.([]any)
	switch {
	case node == nil:
	case isObject && len(fields) == 0 && at.key() == evictionHard:
		s[evictionHard] = fields
	case isObject && !at.isWhole():
		if at.fromEnd(1) == "containers" && slices.Contains(kubeadm.Components, at.last()) {
			s.addCommand(at.to("command"), fields)
		}
		for name, value := range fields {
			s.add(at.to(name), value)
		}
	case isList && listKeys[at.last()] != "":
		for _, item := range items {
			s.add(at.to(keyOf(item, at.last())), item)
		}
	default:
		s[at.key()] = node
	}
}

func keyOf(item any, list string) string {
	fields, _ := item.(object)
	return fmt.Sprint(fields[listKeys[list]])
}

// takeCommand takes the command line out of a container. Each flag is one word with its value.
func takeCommand(container object) (words []string) {
	command, _ := container["command"].([]any)
	args, _ := container["args"].([]any)
	delete(container, "command")
	delete(container, "args")
	for _, item := range slices.Concat(command, args) {
		word, previous := fmt.Sprint(item), Path(words).last()
		if !strings.HasPrefix(word, "-") && strings.HasPrefix(previous, "-") && !strings.Contains(previous, "=") {
			words[len(words)-1] += "=" + word
		} else {
			words = append(words, word)
		}
	}
	return words
}

// addCommand makes a setting of each of a container's flags.
func (s settings) addCommand(at Path, container object) {
	for _, word := range slices.DeleteFunc(takeCommand(container), kubeadm.IsIncidental) {
		key := at.key()
		if strings.HasPrefix(word, "-") {
			key = at.to(flagName(word)).key()
		}
		given, _ := s[key].([]any)
		s[key] = append(given, kubeadm.SortServers(word))
	}
}

func flagName(arg string) string {
	name, _, _ := strings.Cut(arg, "=")
	return "--" + strings.TrimLeft(name, "-")
}

// spelling takes out of a printed value what kubeadm writes and an operator may leave out, or the other way round.
var spelling = strings.NewReplacer("=true]", "]", " type:]", "]", " readOnly:false", "")

// equal takes 5m for 5m0s, the number 1 for the text, and --flag for --flag=true.
func equal(a, b any) bool {
	x, y := fmt.Sprint(a), fmt.Sprint(b)
	first, firstErr := time.ParseDuration(x)
	second, secondErr := time.ParseDuration(y)
	return x == y || spelling.Replace(x) == spelling.Replace(y) || cmp.Or(firstErr, secondErr) == nil && first == second
}

// set returns the node, which is the value of the named field, with a setting changed. A nil value takes it out,
// along with what that leaves empty.
func set(field string, node any, at Path, value any) any {
	if len(at) == 0 {
		return value
	}
	items, _ := node.([]any)
	switch {
	case at[0] == "command" && len(at) == 2: // a flag may also be in args, or apart from its value
		container, isObject := node.(object)
		if !isObject {
			container = object{}
		}
		words := lists.Map(takeCommand(container), func(word string) any { return word })
		container["command"] = set("command", words, at[1:], value)
		return container
	case field == "command":
		given, _ := value.([]any)
		isFlag := func(arg any) bool { return flagName(fmt.Sprint(arg)) == at[0] }
		return append(slices.DeleteFunc(items, isFlag), given...)
	case listKeys[field] != "":
		i := slices.IndexFunc(items, func(item any) bool { return keyOf(item, field) == at[0] })
		if i < 0 {
			i, items = len(items), append(items, object{listKeys[field]: at[0]})
		}
		if items[i] = set("", items[i], at[1:], value); items[i] == nil {
			return slices.Delete(items, i, i+1)
		}
		return items
	}
	fields, isObject := node.(object)
	if !isObject {
		fields = object{}
	}
	if fields[at[0]] = set(at[0], fields[at[0]], at[1:], value); fields[at[0]] == nil {
		delete(fields, at[0])
	}
	if len(fields) == 0 {
		return nil
	}
	return fields
}
