package config

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"kwiz/engine/textfile"
)

// In these files «…» is the text that adding newHost brings, and removing it takes away.
var layouts = map[string]string{
	"flow entries": "hosts:\n  - {name: a} # one\n«  - {name: b, address: 192.0.2.2, roles: [worker]}\n»\n# next\nname: x\n",
	"padded":       "hosts:\n- { name: a }\n«- { name: b, address: 192.0.2.2, roles: [worker] }\n»",
	"block":        "hosts:\n-   name: a\n    # about a\n«-   name: b\n    address: 192.0.2.2\n    roles: [worker]\n»# - name: z\n",
	"block roles":  "hosts:\n  - name: a\n    roles:\n      - etcd\n«  - name: b\n    address: 192.0.2.2\n    roles:\n      - worker\n»",
	"bare dash":    "hosts:\n  -\n    name: a\n    ssh:\n«  - name: b\n    address: 192.0.2.2\n    roles: [worker]\n»name: x\n",
	"block scalar": "hosts:\n- name: >-\n    a\n«- name: b\n  address: 192.0.2.2\n  roles: [worker]\n»\nname: x\n",
	"one line":     "name: \"é\\u00e9\"\nhosts: [ {name: 'a'}«, {name: b, address: 192.0.2.2, roles: [worker]}» ] # all\n",
	"flow lines":   "hosts: [\n  {name: a}«,» # one\n«  {name: b, address: 192.0.2.2, roles: [worker]}\n»]\n",
	"final comma":  "hosts: [\n  {name: a}, # one\n«  {name: b, address: 192.0.2.2, roles: [worker]},\n»]\n",
	"hugging":      "hosts: [{name: z},\n        {name: a}«,\n        {name: b, address: 192.0.2.2, roles: [worker]}»]\n",
	"JSON":         "{\n  \"hosts\": [\n    {\n      \"name\": \"a\"\n    }«,\n    {\"name\": \"b\", \"address\": \"192.0.2.2\", \"roles\": [\"worker\"]}»\n  ]\n}\n",
}

var newHost = Host{Name: "b", Address: "192.0.2.2"}

// split returns a layout without its marked text, and with it.
func split(layout string) (without, with string) {
	for i, part := range strings.Split(strings.ReplaceAll(layout, "»", "«"), "«") {
		if with += part; i%2 == 0 {
			without += part
		}
	}
	return without, with
}

func inUTF8(saved string) string { return string(textfile.Decode([]byte(saved))) }

func TestAddAndRemoveFollowTheLayout(t *testing.T) {
	for name, layout := range layouts {
		for _, saving := range []string{"as it is", "CRLF", "CR", "BOM", "UTF-16LE", "UTF-16BE", "Latin-1 comment", "no final newline"} {
			t.Run(name+"/"+saving, func(t *testing.T) {
				without, with := split(layout)
				save := savings[saving]
				path := fileWith(t, save(without))
				must(t, AddHost(path, newHost))
				equal(t, contents(t, path), inUTF8(save(with)))
				must(t, RemoveHost(path, "b"))
				equal(t, contents(t, path), inUTF8(save(without)))
			})
		}
	}
}

func TestRemoveTakesOnlyTheEntry(t *testing.T) {
	for _, layout := range []string{
		"hosts:\n# above\n«- name: b # beside\n  # inside\n  roles:\n  - etcd\n»\n# below\n- name: b1\n",
		"hosts: [«{name: b}, »{name: a}]",
		"hosts: [{name: a}«, {name: b}», {name: c}]",
		"hosts: [\n«  {name: b}, # beside\n»  {name: a}\n]",
		"hosts: [\n  {name: a}, # one\n  «{name: b}, »{name: c}\n]",
		"hosts: [\n  {name: a}«,» # one\n  «{name: b}»]",
		"hosts: [\n  {name: a}\n«  , {name: b}\n»  , {name: c}\n]",
		"hosts: [\n«  {name: b}\n»  «, »{name: c}\n]",
	} {
		without, with := split(layout)
		path := fileWith(t, with)
		must(t, RemoveHost(path, "b"))
		equal(t, contents(t, path), without)
	}
}

func TestAddBringsAnEntryInLine(t *testing.T) {
	for before, after := range map[string]string{
		"- {name: b, address: old, roles: etcd, labels: {x: y}} # b\n": "- {name: b, address: 192.0.2.2, roles: [control-plane, worker], labels: {x: y}} # b\n",

		"- {name: b}\n":                       "- {name: b, address: 192.0.2.2, roles: [control-plane, worker]}\n",
		"- name: b # b\n":                     "- name: b # b\n  address: 192.0.2.2\n  roles: [control-plane, worker]\n",
		"- name: b\n  Address:\n":             "- name: b\n  Address: 192.0.2.2\n  roles: [control-plane, worker]\n",
		"- roles:\n  - etcd\n  name: b\n":     "- roles:\n  - control-plane\n  - worker\n  name: b\n  address: 192.0.2.2\n",
		"- &a {name: a}\n- {<<: *a, name: b}": "- &a {name: a}\n- {<<: *a, name: b, address: 192.0.2.2, roles: [control-plane, worker]}",
	} {
		path := fileWith(t, "hosts:\n"+before)
		must(t, AddHost(path, Host{Name: "b", Address: "192.0.2.2", Roles: []Role{ControlPlane, Worker}}))
		equal(t, contents(t, path), "hosts:\n"+after)
	}
}

func TestThePatchesAreSetInAnyLayout(t *testing.T) {
	for before, after := range map[string]string{
		"":                          "kubeadm: {patches: /p}\n",
		"kubeadm:\n":                "kubeadm: {patches: /p}\n",
		"kubeadm: {} # a\n":         "kubeadm: {patches: /p} # a\n",
		"kubeadm:\n  patches: ''\n": "kubeadm:\n  patches: /p\n",
	} {
		path := fileWith(t, oneHost+before)
		must(t, SetPatches(path, "/p"))
		equal(t, contents(t, path), oneHost+after)
	}
}

func TestNothingToDoWritesNothing(t *testing.T) {
	path := fileWith(t, "hosts: [{name: a, roles: [etcd, worker], labels: {x: y}}]")
	must(t, os.Chmod(path, 0o400))
	before := stat(t, path)
	must(t, AddHost(path, Host{Name: "a", Roles: []Role{Worker, Etcd}}))
	must(t, RemoveHost(path, "a1"))
	equal(t, os.SameFile(before, stat(t, path)), true)
}

func TestUnsafeEditIsLeftToTheOperator(t *testing.T) {
	const text = "hosts:\n- &a {name: a, address: x, roles: [worker]}\n- {<<: *a, name: b, address: y}\n"
	for want, edit := range map[string]func(path string) error{
		`by hand, delete the host "a", which starts on line 2`: func(path string) error { return RemoveHost(path, "a") },
		`by hand, give the host "a" on line 2 "address: x" and "roles: [etcd]"`: func(path string) error {
			return AddHost(path, Host{Name: "a", Address: "x", Roles: []Role{Etcd}})
		},
		`by hand, add this entry to hosts: {name: c, address: x, roles: [worker]}`: func(path string) error {
			return AddHost(path, Host{Name: "c", Address: "x"})
		},
		`"c}\n- {name: d" is not a node name`: func(path string) error { return AddHost(path, Host{Name: "c}\n- {name: d"}) },
	} {
		path := fileWith(t, text)
		wantError(t, edit(path), want)
		equal(t, contents(t, path), text)
	}
	wantError(t, RemoveHost(fileWith(t, oneHost), "a"), "hosts is empty")
}

func TestUpdateKeepsLinkModeAndOwner(t *testing.T) {
	path := fileWith(t, oneHost)
	must(t, os.Chmod(path, 0o666))
	_ = os.Chown(path, 1234, 1234) // only root can
	link := filepath.Join(t.TempDir(), "link.yaml")
	must(t, os.Symlink(path, link))
	before := stat(t, path)

	must(t, AddHost(link, newHost))
	after := stat(t, path)
	equal(t, len(load(t, contents(t, path)).Hosts), 2)
	equal(t, stat(t, link).Mode().Type(), os.ModeSymlink)
	equal(t, after.Mode(), before.Mode())
	equal(t, after.Sys().(*syscall.Stat_t).Uid, before.Sys().(*syscall.Stat_t).Uid)
	left, err := os.ReadDir(filepath.Dir(path))
	must(t, err)
	equal(t, len(left), 1)
}

func TestConcurrentUpdatesAllLand(t *testing.T) {
	path := fileWith(t, oneHost)
	var group sync.WaitGroup
	for i := range 10 {
		group.Go(func() {
			if err := AddHost(path, Host{Name: fmt.Sprint("w", i)}); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	equal(t, len(load(t, contents(t, path)).Hosts), 11)
}

func TestAddThenRemoveRestoresTheBytes(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		must(t, seed.Set("1"))
	}
	word := rapid.OneOf(rapid.SampledFrom([]string{"null", "true", "no", "010", "1.10", "1e3", "2024-01-02"}), rapid.StringMatching(`n[a-z0-9]{1,5}`))
	path := fileWith(t, "")
	rapid.Check(t, func(t *rapid.T) {
		text, _ := split(layouts[rapid.SampledFrom(slices.Sorted(maps.Keys(layouts))).Draw(t, "layout")])
		text = savings[rapid.SampledFrom(slices.Sorted(maps.Keys(savings))).Draw(t, "saving")](text)
		h := Host{
			Name:    word.Draw(t, "name"),
			Address: rapid.SampledFrom([]string{"192.0.2.2", "2001:db8::", "::1", "null", "B.example."}).Draw(t, "address"),
			Roles:   rapid.SliceOfNDistinct(rapid.SampledFrom(roles), 1, 3, rapid.ID).Draw(t, "roles"),
			Labels:  rapid.MapOfN(word, word, 1, 2).Draw(t, "labels"),
			SSH:     SSH{Port: rapid.IntRange(0, 65535).Draw(t, "port"), Key: rapid.StringMatching(`/[ -~é]{0,12}`).Draw(t, "key")},
		}
		must(t, os.WriteFile(path, []byte(text), 0o600))
		must(t, AddHost(path, h))
		c, err := Load(path)
		must(t, err)
		equal(t, c.Hosts[len(c.Hosts)-1], h)
		must(t, RemoveHost(path, h.Name))
		equal(t, contents(t, path), inUTF8(text))
	})
}

func stat(t *testing.T, path string) os.FileInfo {
	t.Helper()
	info, err := os.Lstat(path)
	must(t, err)
	return info
}
