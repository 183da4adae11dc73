package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"kwiz/engine/remote"
	"kwiz/engine/textfile"
)

const sample = "../../testdata/config/v1/kwiz.yaml"

func TestFirstFormatOpensWhole(t *testing.T) {
	t.Setenv("HOME", "/home/ops")
	got, err := Load(sample)
	must(t, err)
	path, err := filepath.Abs(sample)
	must(t, err)
	folder := filepath.Dir(path)
	labels := map[string]string{"pool": "a", "example.com/kernel": "6.10"}
	login := SSH{User: "root", Port: 22, Key: folder + "/keys/worker", KnownHosts: "/etc/ssh/ssh_known_hosts", Bastion: "other.example"}
	equal(t, got, &Config{
		Path:    path,
		Name:    "prod",
		SSH:     SSH{User: "ops", Port: 2200, Key: "/home/ops/.ssh/id_ed25519", KnownHosts: folder + "/known_hosts", Bastion: "jump@bastion.example:2022"},
		Mirrors: Mirrors{Kubernetes: "https://mirror.example/k8s", Etcd: "https://mirror.example/etcd", Containerd: Defaults().Mirrors.Containerd},
		Kubeadm: Kubeadm{Patches: "/etc/kubernetes/patches", IgnorePreflightErrors: []string{"NumCPU", "Swap"}},
		Timeouts: Timeouts{
			Connect: time.Second, Request: 2 * time.Second, Step: 3 * time.Minute, Download: 4 * time.Minute, Join: 5 * time.Minute,
			Ready: 6 * time.Minute, Drain: 7 * time.Minute, Snapshot: 8 * time.Minute, Upgrade: 90 * time.Minute, Reboot: 30 * time.Minute,
			Hook: 11 * time.Minute, Puppet: 12 * time.Minute, CatchUp: 13 * time.Minute, NewHost: time.Minute,
		},
		Backup:   Defaults().Backup,
		History:  History{Keep: 90 * 24 * time.Hour},
		AdminLog: AdminLog{File: folder + "/admin.log", Command: []string{"logger", "-t", "kwiz"}, Webhook: "https://chat.example/hooks/T0?channel=ops"},
		Puppet:   &Puppet{Hiera: "/etc/puppet/data/common.yaml", Host: "puppet.example", Keys: []string{"profile::etcd::members"}, Command: "puppet agent --test"},
		Hooks: Hooks{
			Provision: "make-vm", Deprovision: "drop-vm", Before: []Hook{{Run: "silence-alerts"}}, After: []Hook{{Run: "resume-alerts"}, {Run: "notify"}},
			BeforeNode: []Hook{{Run: "systemctl stop backup", OnHost: true, Operations: []string{"node remove", "upgrade"}}},
			AfterNode:  []Hook{{Run: "update-dns\nupdate-inventory"}},
		},
		Hosts: []Host{
			{Name: "cp1", Address: "192.0.2.11", Roles: []Role{ControlPlane, Worker}},
			{Name: "e1", Address: "2001:db8::31", Roles: []Role{Etcd}},
			{Name: "w1", Address: "192.0.2.21", Roles: []Role{Worker}, Labels: labels, SSH: login},
			{Name: "w2", Address: "192.0.2.22", Roles: []Role{Worker}, Labels: labels, SSH: login},
			{Name: "w3.example", Address: "w3.example", Roles: []Role{Worker}},
		},
	})
}

func TestDefaults(t *testing.T) {
	for _, text := range []string{"hosts: [{name: a}]", "name:\nssh:\ntimeouts: {step: ~}\nmirrors: null\nhosts:\n- name: a\n  address:\n  roles: []\n  labels:\n"} {
		got := load(t, text)
		equal(t, got, &Config{
			Path:   got.Path,
			Name:   "cluster",
			Backup: Backup{Keep: 14, MaxAge: 48 * time.Hour},
			Mirrors: Mirrors{
				Kubernetes: "https://dl.k8s.io", Etcd: "https://github.com/etcd-io/etcd/releases/download",
				Containerd: "https://github.com/containerd/containerd/releases/download",
			},
			Timeouts: Timeouts{
				Connect: 10 * time.Second, Request: 5 * time.Second, Step: 2 * time.Minute, Download: 10 * time.Minute, Join: 6 * time.Minute,
				Ready: 5 * time.Minute, Drain: 10 * time.Minute, Snapshot: 10 * time.Minute, Upgrade: 15 * time.Minute, Reboot: 30 * time.Minute,
				Hook: 10 * time.Minute, Puppet: 10 * time.Minute, CatchUp: 5 * time.Minute, NewHost: time.Minute,
			},
			Hosts: []Host{{Name: "a", Address: "a", Roles: []Role{Worker}}},
		})
	}
}

func TestTargetPrefersTheHostsSettings(t *testing.T) {
	c := load(t, "ssh: {user: ops, port: 23, key: /k, knownHosts: /h, bastion: b}\ntimeouts: {connect: 3s}\nhosts:\n"+
		"- {name: a, address: a.example, ssh: {user: me, port: 24, key: /k2, knownHosts: /h2, bastion: b2}}")
	equal(t, c.Target(c.Hosts[0]),
		remote.Target{Name: "a", Address: "a.example", Port: 24, User: "me", Key: "/k2", KnownHosts: "/h2", Bastion: "b2", Timeout: 3 * time.Second})
	equal(t, c.Target(Host{Name: "new"}),
		remote.Target{Name: "new", Address: "new", Port: 23, User: "ops", Key: "/k", KnownHosts: "/h", Bastion: "b", Timeout: 3 * time.Second})
}

func TestScalarsKeepTheirText(t *testing.T) {
	h := load(t, "hosts:\n- {name: 010, address: a, labels: {a: true, b: 1.10, c: null, d: 0x1F, e: !!str 1_0, 1e3: no, f: ''}}").Hosts[0]
	equal(t, h.Name, "010")
	equal(t, load(t, oneHost+"name: Zoë 👩\u200d🎨").Name, "Zoë 👩\u200d🎨")
	equal(t, h.Labels, map[string]string{"a": "true", "b": "1.10", "c": "null", "d": "0x1F", "e": "1_0", "1e3": "no", "f": ""})
}

func TestWhatOnlyYAML12OrJSONAllows(t *testing.T) {
	for text, same := range map[string]string{
		"adminLog: {webhook: https://a.example/?b=c}":     "adminLog: {webhook: 'https://a.example/?b=c'}",
		"ssh: {bastion: ::1}":                             "ssh: {bastion: '::1'}",
		"ssh: {user:, port:23, key:'/k'}":                 "ssh: {port: 23, key: /k}",
		`hooks: {before:[a], after: "jq {a:[1]}"}`:        "hooks:\n  before: a\n  after: jq {a:[1]}",
		`name: "a\/b\\/\ud83c\udfa8"`:                     `name: a/b\/🎨`,
		"name: &é.1 a\nhooks: {before: *é.1}":             "name: a\nhooks: {before: a}",
		"hooks:\n  before:\n  -\ta # \x1b\u2028name: b\n": "hooks: {before: a}",
	} {
		equal(t, load(t, oneHost+text), load(t, oneHost+same))
	}
	const command = `a && ls *a.b &a.b ? \/ \ud ::`
	equal(t, load(t, oneHost+"name: &a.b a\nhooks:\n  health: '"+command+"'").Hooks.Health, command)
}

func TestOwnKeysBeatMergedOnesAndEarlierMergesBeatLater(t *testing.T) {
	c := load(t, `hosts:
- {name: a, labels: &a {x: a, y: a}}
- {name: b, labels: &b {y: b, z: b}}
- {name: c, labels: {x: c, <<: [*a, *b]}}`)
	equal(t, c.Hosts[2].Labels, map[string]string{"x": "c", "y": "a", "z": "b"})
}

// savings are ways in which people and their editors write the same file.
var savings = map[string]func(string) string{
	"as it is":         func(s string) string { return s },
	"CRLF":             func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
	"CR":               func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
	"BOM":              func(s string) string { return "\ufeff" + s },
	"UTF-16LE":         func(s string) string { return inUTF16(strings.ReplaceAll(s, "\n", "\r\n"), 0, 8) },
	"UTF-16BE":         func(s string) string { return inUTF16(s, 8, 0) },
	"Latin-1 comment":  func(s string) string { return "# caf\xe9\n" + s },
	"tabbed comment":   func(s string) string { return s + "\t# note\n\t\n" },
	"trailing blanks":  func(s string) string { return strings.ReplaceAll(s, "\n", " \t \n") },
	"no final newline": func(s string) string { return strings.TrimRight(s, "\n") },
	"document marks":   func(s string) string { return "%YAML 1.2\n---\n" + s + "...\n" },
	"empty document":   func(s string) string { return "---\n" + s + "---\n" },
	"indented":         func(s string) string { return "  " + strings.ReplaceAll(s, "\n", "\n  ") },
	"tab after colon":  func(s string) string { return strings.ReplaceAll(s, ": ", ":\t") },
	"case-sensitive": func(s string) string {
		return regexp.MustCompile(`(?m)^ *\w+:|control-plane| etcd}`).ReplaceAllStringFunc(s, strings.ToUpper)
	},
}

func inUTF16(s string, firstShift, secondShift int) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + s)) {
		out = append(out, byte(unit>>firstShift), byte(unit>>secondShift))
	}
	return string(out)
}

func TestFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	text := contents(t, sample)
	want := load(t, text)
	for name, save := range savings {
		t.Run(name, func(t *testing.T) { equal(t, load(t, save(text)), want) })
	}
}

const oneHost = "hosts: [{name: a}]\n"

// mistakes maps a file to the start of each line of its error, without the file's name.
var mistakes = map[string][]string{
	"":                              {"1: the file is empty"},
	"# later\n---\n":                {"1: the file is empty"},
	"hello":                         {`1: the file must be a mapping, not "hello"`},
	"- name: a":                     {"1: the file must be a mapping, not a list"},
	"name: x":                       {`1: the key "hosts" is missing`},
	"name: x\nhosts:":               {"2: hosts is empty"},
	"hosts:\u00a0[]":                {"1: a no-break space"},
	"```yaml\n" + oneHost:           {"1: a Markdown fence"},
	"hosts: []":                     {"1: hosts is empty"},
	"hosts: {a: b}":                 {"1: hosts must be a list, not a mapping"},
	"hosts: [a]":                    {`1: a host must be a mapping, not "a"`},
	"hosts:\n- name: a\n-\n":        {"3: this host has no name"},
	"hosts:\n- address: a":          {"2: this host has no name"},
	"hosts:\n- name: [a]":           {"2: name must be a single value, not a list"},
	"hosts:\n- name: W1":            {`2: name: "W1" is not a node name`},
	"hosts:\n- name: 010":           {`2: the host "010" needs an address`},
	"hosts:\n\t- name: a":           {"2: a tab in the indentation"},
	"hosts:\n- {name: a\n":          {"2: not valid YAML"},
	"h\x00o\x00\n\x00s\x00":         {"1: this is not text"},
	oneHost + "---\nname: b":        {"3: a second YAML document"},
	oneHost + "---\n---\nname: b":   {"4: a second YAML document"},
	oneHost + "name: a\nName: b":    {`3: duplicate key "Name", first on line 2`},
	oneHost + "name: *gone":         {"2: not valid YAML: an alias has no anchor"},
	oneHost + "ssh: &a {<<: *a}":    {"2: nested more than 32 deep"},
	oneHost + "ssh: {<<: a}":        {`2: "<<" merges mappings`},
	oneHost + "name: !vault abc":    {`2: the tag "!vault" is not supported`},
	oneHost + `name: "a\e[2J"`:      {`2: name: "a\x1b[2J" contains a character`},
	oneHost + "name: caf\xe9":       {"2: name: \"caf\ufffd\" contains a character"},
	oneHost + `"\e[2J": a`:          {`2: unknown key "\x1b[2J" in the file`},
	oneHost + "ssh: {key: ~bob/k}":  {`2: key: "~bob/k": only ~/ is expanded`},
	oneHost + "ssh: {user: -oFoo}":  {`2: user: "-oFoo" is not a user name`},
	oneHost + "ssh: {bastion: a:0}": {`2: bastion: "a:0" is not a bastion`},

	oneHost + "mirrors: {kubernetes: 'ftp://me:secret@m.example'}": {`2: kubernetes: "ftp://[redacted]@m.example" is not a mirror`},

	oneHost + "history: {keep: 90}":                   {`2: keep: "90" is neither forever nor a number of days`},
	oneHost + "history: {keep: 0d}":                   {`2: keep: "0d" is neither forever nor a number of days`},
	oneHost + "adminLog: {command: logger -t kwiz}":   {"2: command: this command is not run by a shell"},
	oneHost + "adminLog: {command: ['', a]}":          {"2: command: the program has no name"},
	oneHost + "adminLog: {webhook: chat.example/key}": {"2: webhook: use an http:// or https:// URL"},

	"hosts:\n- name: a\n- name: b\n  roles: etcd\n address: c\n- name: d": {"5: not valid YAML"},

	"hosts:\n- &a {name: a, roles: boss}\n- {<<: *a, name: b}": {`2: roles: "boss" is not a role`},

	`ssh: {known_hosts: x, port: 0}
kubeadm: {patches: here}
timeouts: {drain: 10, join: -1s}
hosts:
- {name: a, addrass: x}
- {name: b, address: 10.0.0.300}
- {name: c, address: "x:22", labels: {a b: c, d: e f, g: [h]}}
- {name: a, address: y}
- {name: d, address: "2001:db8::1"}
- {name: e, address: "2001:DB8:0::1", ssh: {port: 22}}
- {name: f, address: "2001:db8::1", ssh: {port: 23}}`: {
		`1: unknown key "known_hosts" in ssh; the nearest known key is "knownHosts"`,
		`1: port: "0" is not a port`,
		`2: patches: "here" is not an absolute path`,
		`3: drain: "10" is not a positive duration`,
		`3: join: "-1s" is not a positive duration`,
		`5: unknown key "addrass" in a host; the nearest known key is "address"`,
		`6: address: "10.0.0.300" is not an IP address or a DNS name`,
		`7: address: "x:22" is not an IP address or a DNS name: the port belongs in ssh.port`,
		`7: labels: "a b" is not a label key`,
		`7: labels: "e f" is not a label value`,
		`7: the label "g" must be a single value, not a list`,
		`8: duplicate host "a", first on line 5`,
		`10: duplicate address "[2001:db8::1]:22", first on line 9`,
	},
}

func TestMistakes(t *testing.T) {
	for text, want := range mistakes {
		_, err := parse("f", text)
		got := strings.Split(fmt.Sprint(err), "\n")
		ok := len(got) == len(want)
		for i := 0; ok && i < len(got); i++ {
			ok = strings.HasPrefix(got[i], "f:"+want[i])
		}
		if !ok {
			t.Errorf("%q:\ngot  %v\nwant %s", text, err, strings.Join(want, "\n"))
		}
	}
}

// capMemory counts all that is allocated until check, even if it is freed. The test must not be parallel.
func capMemory(t *testing.T) (check func()) {
	limit := uint64(200 << 20)
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		limit *= 2 // the detector makes pools forget, so that less is used again
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	return func() {
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > limit {
			t.Errorf("it took %d MiB to refuse that", (after.TotalAlloc-before.TotalAlloc)>>20)
		}
	}
}

func TestLimits(t *testing.T) {
	repeat := func(n int, line func(int) string) string {
		var text strings.Builder
		for i := range n {
			text.WriteString(line(i))
		}
		return text.String()
	}
	bomb := func(format string) string {
		return "a0: &a0 {x: y}\n" + repeat(80, func(i int) string { return fmt.Sprintf(format, i+1, i) })
	}
	for name, c := range map[string]struct{ text, want string }{
		"size":        {strings.Repeat("#", maxFileSize+1), "larger than 1 MiB"},
		"flow depth":  {strings.Repeat("[", 5000) + strings.Repeat("]", 5000), "nested more than 32 deep"},
		"dash depth":  {strings.Repeat("- ", 10_000) + "a", "nested more than 32 deep"},
		"block depth": {repeat(100, func(i int) string { return strings.Repeat(" ", i) + "a:\n" }), "nested more than 32 deep"},
		"width":       {strings.Repeat("a: b\n", maxEntries+1), "more than 10000 entries"},
		"anchors":     {strings.Repeat("&a ", 100) + "b", "not valid YAML"},
		"scalar":      {"name: " + strings.Repeat("a", maxScalar+1), "longer than 1024 bytes"},
		"alias bomb":  {bomb("a%[1]d: &a%[1]d [*a%[2]d, *a%[2]d]\n"), "with aliases expanded"},
		"merge bomb":  {bomb("a%[1]d: &a%[1]d {<<: [*a%[2]d, *a%[2]d]}\n"), "with aliases expanded"},
		"problems":    {"hosts:\n" + strings.Repeat("- a\n", 1000), "too many problems"},
	} {
		t.Run(name, func(t *testing.T) {
			path := fileWith(t, c.text)
			defer capMemory(t)()
			_, err := Load(path)
			wantError(t, err, c.want)
		})
	}
	t.Run("a large cluster is within them", func(t *testing.T) {
		c := load(t, "hosts:\n"+repeat(5000, func(i int) string {
			return fmt.Sprintf("- name: w%d\n  address: w%[1]d.example\n  roles: [worker]\n  labels: {pool: a, zone: b}\n  ssh:\n", i)
		}))
		equal(t, len(c.Hosts), 5000)
	})
}

func TestUnreadableFile(t *testing.T) {
	folder := t.TempDir()
	_, err := Load(folder)
	wantError(t, err, folder+": is a directory")
	if _, err := Load(filepath.Join(folder, "kwiz.yaml")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want a missing file", err)
	}
}

func load(t *testing.T, text string) *Config {
	t.Helper()
	doc, err := parse("kwiz.yaml", string(textfile.Decode([]byte(text))))
	must(t, err)
	return doc.config
}

func fileWith(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kwiz.yaml")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// tester is a *testing.T or a *rapid.T.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func contents(t tester, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func equal[T any](t tester, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("\ngot  %#v\nwant %#v", got, want)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}
