package config

import (
	"encoding/json"
	"maps"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"
	strict "sigs.k8s.io/json"

	"kwiz/engine/redact"
	"kwiz/steps/internal/yamledit"
)

func (d *decoder) nodeIPs(to *[]string) field {
	return func(name string, n *yaml.Node) {
		values(d, to, ParseIP)(name, n)
		ips := *to
		if len(ips) > 2 || len(ips) == 2 && strings.Contains(ips[0], ":") == strings.Contains(ips[1], ":") {
			d.add(n.Line, "%s: a node has at most one IPv4 and one IPv6 address", name)
		}
	}
}

// imageMirrors reads a URL for each registry.
func (d *decoder) imageMirrors(to *map[string]string) field {
	return func(name string, n *yaml.Node) {
		for _, p := range d.pairs(name, n, strings.ToLower) {
			registry, mirror := strings.ToLower(p.Key.Value), ""
			value(d, &mirror, ParseMirror)(name, p.Value)
			switch host, _, _ := strings.Cut(registry, ":"); {
			case !isSubdomain(host) || strings.Contains(registry, "/"):
				d.add(p.Key.Line, "%s: %s is not a registry's name", name, redact.Quote(p.Key.Value))
			case strings.Contains(mirror, "@"):
				d.add(p.Key.Line, "%s: containerd takes no password in a mirror's URL", name)
			case mirror != "":
				if *to == nil {
					*to = map[string]string{}
				}
				(*to)[registry] = mirror
			}
		}
	}
}

// kubelet checks each setting against the kubelet's own type. With a wrong setting the kubelet would
// never start, and a join would wait for minutes.
func (d *decoder) kubelet(to *Kubelet) field {
	return func(name string, n *yaml.Node) {
		for _, p := range d.pairs(name, n, exact) {
			setting := Kubelet{p.Key.Value: d.free(name, p.Value)}
			text, _ := json.Marshal(setting) // it holds nothing that cannot be encoded
			unknown, err := strict.UnmarshalStrict(text, new(kubeletv1beta1.KubeletConfiguration))
			switch {
			case len(unknown) > 0:
				d.add(p.Key.Line, "%s: %.200v; mind the letter case", name, unknown[0])
			case err != nil:
				d.add(p.Key.Line, "%s: %s has a value of the wrong kind", name, redact.Quote(p.Key.Value))
			case *to == nil:
				*to = setting
			default:
				maps.Copy(*to, setting)
			}
		}
	}
}

// free reads a value of any shape. What is in quotes stays text.
func (d *decoder) free(name string, n *yaml.Node) any {
	switch {
	case yamledit.IsNull(n):
		return nil
	case n.Kind == yaml.MappingNode:
		fields := map[string]any{}
		for _, p := range d.pairs(name, n, exact) {
			fields[p.Key.Value] = d.free(name, p.Value)
		}
		return fields
	case n.Kind == yaml.SequenceNode:
		items := []any{}
		for _, item := range n.Content {
			items = append(items, d.free(name, item))
		}
		return items
	}
	whole, notWhole := strconv.ParseInt(n.Value, 10, 64)
	number, notNumber := strconv.ParseFloat(n.Value, 64)
	switch {
	case n.Tag == "!!bool":
		return strings.EqualFold(n.Value, "true")
	case n.Tag == "!!int" && notWhole == nil:
		return whole
	case n.Tag == "!!float" && notNumber == nil && strings.Contains(n.Value, "."):
		return number
	}
	return n.Value
}
