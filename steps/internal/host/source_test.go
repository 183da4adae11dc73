package host

import (
	"strings"
	"testing"
)

const (
	aptEntry = "deb [signed-by=/etc/apt/keyrings/k8s.gpg] https://pkgs.example/core:/stable:/v1.33/deb/ /\n"
	stanza   = "Types: deb\nURIs: https://mirror.example/core/stable/v1.33/deb/\nSuites: /\nSigned-By: /usr/share/keyrings/k8s.asc\n"
	dnfEntry = "[k8s]\nbaseurl=https://pkgs.example/v1.33/rpm/\ngpgkey=https://pkgs.example/v1.33/rpm/repodata/repomd.xml.key\nexclude=kube*\n"
	crio     = "deb https://pkgs.example/addons:/cri-o:/stable:/v1.35/deb/ /\n"
)

func TestSources(t *testing.T) {
	for _, c := range []struct {
		manager                    Manager
		file, before, entry, after string
		alone, key                 string
	}{
		{Apt, "/etc/apt/sources.list", "# " + aptEntry + crio, aptEntry, "deb https://debian.example main\n", "/etc/apt/sources.list.d/kubernetes.list", "/etc/apt/keyrings/k8s.gpg"},
		{Apt, "/etc/apt/sources.list.d/all.sources", "URIs: https://debian.example\n\n", stanza, "\nURIs: other\n", "/etc/apt/sources.list.d/kubernetes.sources", "/usr/share/keyrings/k8s.asc"},
		{Dnf, "/etc/yum.repos.d/all.repo", "[old]\nbaseurl=https://pkgs.example/v1.32/rpm/\n", dnfEntry, "\n[os]\ngpgkey=file:///etc/os\n", "/etc/yum.repos.d/kubernetes.repo", ""},
	} {
		f := &Facts{State: State{Files: Files{
			c.file:                              []byte(c.before + c.entry + c.after),
			"/etc/apt/sources.list.d/crio.list": []byte(crio),
			"/etc/apt/sources.list.d/a.list":    []byte(strings.Replace(aptEntry, "v1.33", "v1.9", 1)),
		}}}
		s := f.Source(c.manager)
		equal(t, "found", s.Path, c.file)
		equal(t, c.file+" at the next minor", s.At(v1343), c.before+strings.ReplaceAll(c.entry, "v1.33", "v1.34")+c.after)
		equal(t, "the file alone", s.Alone().Path, c.alone)
		equal(t, "the entry alone", s.Alone().Text, c.entry)
		equal(t, "its key", s.Alone().KeyPath(), c.key)
	}
}

func TestASourceThatNamesTheMinorStays(t *testing.T) {
	text := strings.Replace(aptEntry, "v1.33", "v1.34", 1) + strings.Replace(aptEntry, "v1.33", "v1.35", 1)
	equal(t, "text", Source{Text: text}.At(v1343), text)
}
