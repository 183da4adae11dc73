package ansible

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// Few names, so that variables collide and their precedence shows. A group's children come after it.
var (
	groupNames    = []string{"k8s_cluster", "kube-master", "kube_control_plane", "etcd", "kube_node", "Rack1", "gpu"}
	variableNames = []string{"ansible_host", "ansible_port", "ansible_user", "ip", "node_labels"}
	hostPatterns  = []string{
		"n1", "n2", "n10", "n[1:3]", "w[08:11].example", "r[a:c]-[1:5:2]", "db.example:2222", "n2:2200", "w[08:09].example:22",
		"192.0.2.7", "192.0.2.[6:8]", "2001:db8::1", "Node_A", "etcd",
	}
	// As in Python, where an INI file has them.
	pythonValues = []string{
		"ops", "22", "022", "-1", "1.5", "1.30.2", "192.0.2.1", "True", "true", "yes", "None", "", "a b", "it's", "a=b", "a;b", "0x1f", "1_000", "é",
		"'22'", `"x y"`, "[1, 'a']", "['a', 'b',]", "{'k': 'v', 'n': 2}", "{k: v}", "(1, 2)", "1,2", "{{ ip }}", `a\b`, `'a\tb'`, "x # y", "7 # y",
	}
	yamlValues = []string{
		"ops", "22", "022", "-1", "1.5", "1.30.2", "192.0.2.1", "True", "off", "yes", "~", "", "a b", "it's", "0x1f", "1_000", "1e3", "é",
		"'22'", `"x\ty"`, "[1, a]", "{k: v, n: no}", `"{{ ip }}"`, "x # y", "!!str 7", "{<<: {a: 1, b: 2}, b: 3}",
	}
)

type generator struct {
	*rand.Rand
	text strings.Builder
}

// generate makes an inventory, INI for an even seed, with files of variables beside it.
func generate(seed int) (name string, files map[string]string) {
	g := &generator{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
	if name = "hosts.yml"; seed%2 == 0 {
		name = g.one([]string{"hosts.ini", "hosts", "hosts.cfg", "hosts.yaml"})
		g.ini()
	} else {
		g.yamlGroup("", all, groupNames)
		for _, at := range g.Perm(len(groupNames))[:3] {
			g.yamlGroup("", groupNames[at], groupNames[at+1:])
		}
	}
	files = map[string]string{name: strings.ReplaceAll(g.text.String(), "\n", g.one([]string{"\n", "\n", "\r\n"}))}
	for _, owner := range []string{"group_vars/all", "group_vars/etcd", "group_vars/kube_node", "group_vars/kube-master", "host_vars/n1", "host_vars/w08.example"} {
		for _, ending := range [][]string{nil, nil, {""}, {".yml", ".yaml"}, {"/a.yml", "/b", "/c.txt", "/d/e.yaml"}}[g.IntN(5)] {
			g.text.Reset()
			g.yamlVars("")
			files[owner+ending] = g.text.String()
		}
	}
	return name, files
}

func (g *generator) one(of []string) string { return of[g.IntN(len(of))] }

func (g *generator) some(of []string, most int) (chosen []string) {
	for _, at := range g.Perm(len(of))[:g.IntN(min(most, len(of))+1)] {
		chosen = append(chosen, of[at])
	}
	return chosen
}

func (g *generator) line(format string, args ...any) { fmt.Fprintf(&g.text, format+"\n", args...) }

func (g *generator) ini() {
	g.iniHosts()
	g.line("[all:vars]\nansible_user=%s", g.one(pythonValues))
	for _, at := range g.Perm(len(groupNames)) {
		group := groupNames[at]
		g.line("%s[%s]%s", g.one([]string{"", "\n", "; a remark\n", "  "}), group, g.one([]string{"", " ", " # a remark"}))
		g.iniHosts()
		g.line("[%s:children]\n%s", group, strings.Join(g.some(groupNames[at+1:], 2), "\n"))
		g.line("[%s:vars]\nansible_group_priority=%d", group, 1+g.IntN(2))
		for _, name := range g.some(variableNames, 3) {
			g.line("%s%s%s", name, g.one([]string{"=", " = "}), g.one(pythonValues))
		}
	}
}

func (g *generator) iniHosts() {
	for _, line := range g.some(hostPatterns, 4) {
		for _, name := range g.some(variableNames, 2) {
			value := g.one(pythonValues)
			if strings.ContainsAny(value, ` '"`) || g.IntN(3) == 0 {
				value = `"` + strings.ReplaceAll(value, `"`, `\"`) + `"`
			}
			line += g.one([]string{" ", "\t", "   "}) + name + "=" + value
		}
		g.line("%s%s", line, g.one([]string{"", "", " ", " # ip=0"}))
	}
}

func (g *generator) yamlGroup(indent, name string, later []string) {
	g.line("%s%s:\n%[1]s  hosts:", indent, name)
	for _, pattern := range g.some(hostPatterns, 4) {
		g.line("%s    %q:", indent, pattern)
		g.yamlVars(indent + "      ")
	}
	g.line("%s  vars:", indent)
	g.yamlVars(indent + "    ")
	g.line("%s  children:", indent)
	for at, child := range later {
		if g.IntN(3) == 0 {
			g.yamlGroup(indent+"    ", child, later[at+1:])
		}
	}
}

func (g *generator) yamlVars(indent string) {
	for _, name := range g.some(variableNames, 2) {
		g.line("%s%s: %s", indent, name, g.one(yamlValues))
	}
}
