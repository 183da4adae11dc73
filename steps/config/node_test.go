package config

import (
	"strings"
	"testing"
)

func TestSettingsOfNodes(t *testing.T) {
	doc, err := parse("kwiz.yaml", `
proxy: {https: "http://ops:pw@proxy.example:3128", noProxy: [.example, 10.0.0.0/8], excludeWorkers: Yes}
mirrors: {images: {Docker.io: "https://cache.example/"}}
kubelet: {maxPods: &n 200, failSwapOn: false, systemReserved: {cpu: "1"}, podsPerCore: *n}
hosts:
- {name: w1, taints: gpu=yes:NoSchedule, nodeIPs: ["2001:DB8::21", 192.0.2.21], kubelet: {maxPods: 50}}`)
	must(t, err)
	c := doc.config
	equal(t, c.Proxy, Proxy{HTTPS: "http://ops:pw@proxy.example:3128", NoProxy: []string{".example", "10.0.0.0/8"}, ExcludeWorkers: true})
	equal(t, c.Mirrors.Images, map[string]string{"docker.io": "https://cache.example"})
	equal(t, c.Kubelet, Kubelet{"maxPods": int64(200), "podsPerCore": int64(200), "failSwapOn": false, "systemReserved": map[string]any{"cpu": "1"}})
	equal(t, c.Hosts[0], Host{
		Name: "w1", Address: "w1", Roles: []Role{Worker}, Taints: []string{"gpu=yes:NoSchedule"},
		NodeIPs: []string{"2001:db8::21", "192.0.2.21"}, Kubelet: Kubelet{"maxPods": int64(50)},
	})
}

func TestBadSettingsOfNodes(t *testing.T) {
	for text, want := range map[string]string{
		"kubelet: {maxpods: 1}":                               `unknown field "maxpods"`,
		"kubelet: {maxPods: many}":                            `"maxPods" has a value of the wrong type`,
		"proxy: {http: 'ops:hunter2@proxy'}":                  "use an http:// or https:// URL",
		"proxy: {noProxy: 'a,b'}":                             "write a list",
		"mirrors: {images: {../x: 'https://a'}}":              "not a registry's name",
		"mirrors: {images: {a.io: 'https://u:hunter2@a'}}":    "does not accept a password",
		"certs: {extraSANs: [192.0.2.300]}":                   "not an IP address or a DNS name",
		"hosts: [{name: a, taints: [gpu]}]":                   "is not a taint",
		"hosts: [{name: a, nodeIPs: [192.0.2.1, 192.0.2.2]}]": "at most one IPv4",
	} {
		if !strings.HasPrefix(text, "hosts") {
			text += "\nhosts: [{name: a}]"
		}
		if _, err := parse("kwiz.yaml", text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
