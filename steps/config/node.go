package config

import (
	"encoding/json"
	"maps"
	"math"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml/token"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"
	strict "sigs.k8s.io/json"
)

func (d *decoder) nodeIPs(to *[]string) field {
	return func(name string, n *node) {
		values(d, to, parseIP)(name, n)
		if ips := *to; len(ips) > 2 || len(ips) == 2 && strings.Contains(ips[0], ":") == strings.Contains(ips[1], ":") {
			d.add(n.line(), "%s: a node has at most one IPv4 and one IPv6 address", name)
		}
	}
}

// imageMirrors reads a URL for each registry.
func (d *decoder) imageMirrors(to *map[string]string) field {
	return func(name string, n *node) {
		for _, p := range d.pairs(name, n, strings.ToLower) {
			registry, mirror := strings.ToLower(p.key.text), ""
			value(d, &mirror, parseMirror)(name, p.value)
			switch host, _, _ := strings.Cut(registry, ":"); {
			case !isSubdomain(host) || strings.Contains(registry, "/"):
				d.add(p.key.line(), "%s: %s is not a registry's name", name, quote(p.key.text))
			case strings.Contains(mirror, "@"):
				d.add(p.key.line(), "%s: containerd takes no password in a mirror's URL", name)
			case mirror != "":
				if *to == nil {
					*to = map[string]string{}
				}
				(*to)[registry] = mirror
			}
		}
	}
}

// kubelet judges each setting by the kubelet's own type: with a wrong one it would never start, and a join would wait for minutes.
func (d *decoder) kubelet(to *Kubelet) field {
	return func(name string, n *node) {
		for _, p := range d.pairs(name, n, exact) {
			setting := Kubelet{p.key.text: d.free(name, p.value)}
			text, _ := json.Marshal(setting) // it holds nothing that cannot be encoded
			unknown, err := strict.UnmarshalStrict(text, new(kubeletv1beta1.KubeletConfiguration))
			switch {
			case len(unknown) > 0:
				d.add(p.key.line(), "%s: %.200v; mind the letter case", name, unknown[0])
			case err != nil:
				d.add(p.key.line(), "%s: %s has a value of the wrong kind", name, quote(p.key.text))
			case *to == nil:
				*to = setting
			default:
				maps.Copy(*to, setting)
			}
		}
	}
}

func (d *decoder) freeMapping(name string, n *node) map[string]any {
	fields := map[string]any{}
	for _, p := range d.pairs(name, n, exact) {
		fields[p.key.text] = d.free(name, p.value)
	}
	return fields
}

// free reads a value of any shape. What is in quotes stays text.
func (d *decoder) free(name string, n *node) any {
	switch {
	case n.null:
		return nil
	case n.kind == mapping:
		return d.freeMapping(name, n)
	case n.kind == list:
		items := []any{}
		for _, item := range n.items {
			items = append(items, d.free(name, item.node))
		}
		return items
	}
	switch n.written {
	case token.BoolType:
		return strings.EqualFold(n.text, "true")
	case token.IntegerType, token.FloatType:
		if whole, err := strconv.ParseInt(n.text, 10, 64); err == nil {
			return whole
		} else if number, err := strconv.ParseFloat(n.text, 64); err == nil && !math.IsInf(number, 0) {
			return number
		}
	}
	return n.text
}
