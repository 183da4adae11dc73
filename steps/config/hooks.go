package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"kwiz/engine/redact"
	"kwiz/steps/internal/yamledit"
)

// Hooks are the operator's own shell commands.
type Hooks struct {
	Provision   string // makes a machine, and prints its address
	Deprovision string // destroys one
	Balancer    string // adds a control plane to the balancer, or removes it
	Health      string // must pass before an upgrade or a reboot goes on to another node

	Before, After         []Hook // around an operation
	BeforeNode, AfterNode []Hook // around each of its nodes
	Always                []Hook // last, however the run ends; never on a host
}

// Hook is one shell command.
type Hook struct {
	Run        string
	OnHost     bool     // rather than where kwiz runs
	Operations []string // those it is for, such as "node add"; empty means all
}

func (d *decoder) hooks(h *Hooks) field {
	return d.section(map[string]field{
		"provision":   d.script(&h.Provision),
		"deprovision": d.script(&h.Deprovision),
		"balancer":    d.script(&h.Balancer),
		"health":      d.script(&h.Health),
		"before":      d.hookList(&h.Before),
		"after":       d.hookList(&h.After),
		"beforeNode":  d.hookList(&h.BeforeNode),
		"afterNode":   d.hookList(&h.AfterNode),
		"always": func(name string, n *yaml.Node) {
			d.hookList(&h.Always)(name, n)
			if slices.ContainsFunc(h.Always, func(hook Hook) bool { return hook.OnHost }) {
				d.add(n.Line, "%s: this hook cannot run on a host, which may be down after a failure", name)
			}
		},
	})
}

// commands reads the shell commands that --run takes by name.
func (d *decoder) commands(to *map[string]string) field {
	return func(section string, n *yaml.Node) {
		for _, p := range d.pairs(section, n, exact) {
			name, command := p.Key.Value, ""
			if !commandName.MatchString(name) {
				d.add(p.Key.Line, "%s: a name has only letters, digits, - and _, unlike %s",
					section, redact.Quote(name))
				continue
			}
			if isBlank(p.Value) {
				d.add(p.Key.Line, "%s: %s has no command to run", section, name)
			}
			d.script(&command)(section+"."+name, p.Value)
			if *to == nil {
				*to = map[string]string{}
			}
			(*to)[name] = command
		}
	}
}

var commandName = regexp.MustCompile(`^[[:alnum:]][\w-]{0,62}$`)

// hookList reads a list of hooks, or a single one.
func (d *decoder) hookList(to *[]Hook) field {
	return func(name string, n *yaml.Node) {
		if isBlank(n) {
			return
		}
		for _, item := range yamledit.Items(n) {
			*to = append(*to, d.hook(name, item))
		}
	}
}

func (d *decoder) hook(name string, n *yaml.Node) (h Hook) {
	run := n
	if n.Kind == yaml.MappingNode {
		run = nil
		d.fields("a hook", n, map[string]field{
			"run":        func(_ string, n *yaml.Node) { run = n },
			"on":         value(d, &h.OnHost, parseOnHost),
			"operations": values(d, &h.Operations, d.parseOperation),
		})
	}
	if run == nil || isBlank(run) {
		d.add(n.Line, "%s: this hook has no command to run", name)
	} else {
		d.script(&h.Run)(name, run)
	}
	return h
}

// script reads shell commands, on one line or many. It does not repeat them, as they may hold a secret.
func (d *decoder) script(to *string) field {
	return func(name string, n *yaml.Node) {
		switch {
		case isBlank(n):
		case n.Kind != yaml.ScalarNode:
			const hint = "quote a command that starts with a bracket or contains ': '"
			d.add(n.Line, "%s must be a shell command, not %s; %s", name, kindNames[n.Kind], hint)
		case !Printable(strings.NewReplacer("\n", "", "\t", "").Replace(n.Value)):
			d.add(n.Line, "%s: the command contains a character that is unprintable or not UTF-8", name)
		default:
			*to = n.Value
		}
	}
}

func parseOnHost(s string) (bool, error) {
	onHost := strings.EqualFold(s, "host")
	if !onHost && !strings.EqualFold(s, "local") {
		return false, fmt.Errorf("%s is neither local nor host", redact.Quote(s))
	}
	return onHost, nil
}

func (d *decoder) parseOperation(s string) (string, error) {
	operation := strings.Join(strings.Fields(strings.ToLower(s)), " ")
	if d.operations != nil && !slices.Contains(d.operations, operation) {
		known := strings.Join(d.operations, ", ")
		return "", fmt.Errorf("%s is not an operation: use one of %s", redact.Quote(s), known)
	}
	return operation, nil
}
