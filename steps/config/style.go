package config

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/yamledit"
)

// style is a way to write a host's entry.
type style struct {
	flow     bool   // {name: w1, …} on one line
	pad      string // inside the braces
	quoted   bool   // as in JSON
	nextRole string // the line break and indentation before a role's dash; empty writes [a, b]
}

var paddedBrace = regexp.MustCompile(`\S[ \t]* }$`)

// styleOf returns the style of an entry of hosts.
func (doc *document) styleOf(entry *yaml.Node) style {
	s := style{flow: !yamledit.IsBlock(entry), quoted: entry.Content[0].Style == yaml.DoubleQuotedStyle}
	if s.flow && paddedBrace.MatchString(doc.Source(entry)) {
		s.pad = " "
	}
	if p, ok := ownPair(entry, "roles"); ok && yamledit.IsBlock(p.Value) && p.Value.Anchor == "" {
		s.nextRole = "\n" + strings.Repeat(" ", max(0, p.Value.Column-p.Key.Column))
	}
	return s
}

func (s style) host(h Host) string {
	roles := s.pair("roles", s.roles(h.Roles))
	if s.nextRole != "" {
		roles = "roles:" + s.nextRole + s.roles(h.Roles)
	}
	var labels []string
	for _, key := range slices.Sorted(maps.Keys(h.Labels)) {
		labels = append(labels, s.pair(key, s.scalar(h.Labels[key])))
	}
	pairs := lists.Distinct([]string{
		s.text("name", h.Name), s.text("address", h.Address), roles,
		s.mapping("labels", labels), s.list("taints", h.Taints), s.list("nodeIPs", h.NodeIPs),
		s.text("etcdName", h.EtcdName), s.mapping("ssh", s.sshPairs(h.SSH)),
	})
	if s.flow {
		return s.braces(pairs)
	}
	return strings.Join(pairs, "\n")
}

func (s style) sshPairs(ssh SSH) (pairs []string) {
	for _, field := range sshTexts {
		pairs = append(pairs, s.text(field.key, *field.of(&ssh)))
		if field.key == "user" && ssh.Port != 0 {
			pairs = append(pairs, s.pair("port", strconv.Itoa(ssh.Port)))
		}
	}
	return lists.Distinct(pairs)
}

func (s style) roles(roles []Role) string {
	if s.nextRole != "" {
		return "- " + lists.Join(roles, s.nextRole+"- ")
	}
	return brackets(s, roles)
}

// text writes a key with its value, or nothing if the value is empty. So do list and mapping.
func (s style) text(key, value string) string {
	if value == "" {
		return ""
	}
	return s.pair(key, s.scalar(value))
}

func (s style) list(key string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	return s.pair(key, brackets(s, items))
}

func (s style) mapping(key string, pairs []string) string {
	if len(pairs) == 0 {
		return ""
	}
	return s.pair(key, s.braces(pairs))
}

func brackets[T ~string](s style, items []T) string {
	words := lists.Map(items, func(item T) string { return s.scalar(string(item)) })
	return "[" + strings.Join(words, ", ") + "]"
}

func (s style) braces(pairs []string) string {
	return "{" + s.pad + strings.Join(pairs, ", ") + s.pad + "}"
}

func (s style) pair(key, value string) string { return s.scalar(key) + ": " + value }

func (s style) scalar(text string) string {
	if s.quoted {
		return strconv.Quote(text)
	}
	return yamledit.Scalar(text)
}
