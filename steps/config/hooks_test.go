package config

import (
	"strings"
	"testing"
)

const scripts = `hooks:
  provision: |
    if [ -n "$KWIZ_NODE" ]; then
    	# a tab leads these lines
    	make-vm "$KWIZ_NODE" 'a: b' # note

    fi
  deprovision: >- # folded
    drop-vm
    now
  before: "true"
  after: {run: notify, On: Local}
  beforeNode:
    - echo one
    - run: |-
        cat <<-END
        	é
        END
      on: host
      operations: [Node  Add, drain, drain]
    - echo one
  afterNode:
`

func TestHooks(t *testing.T) {
	want := Hooks{
		Provision:   "if [ -n \"$KWIZ_NODE\" ]; then\n\t# a tab leads these lines\n\tmake-vm \"$KWIZ_NODE\" 'a: b' # note\n\nfi",
		Deprovision: "drop-vm now",
		Before:      []Hook{{Run: "true"}},
		After:       []Hook{{Run: "notify"}},
		BeforeNode: []Hook{
			{Run: "echo one"},
			{Run: "cat <<-END\n\té\nEND", OnHost: true, Operations: []string{"node add", "drain"}},
			{Run: "echo one"},
		},
	}
	for _, name := range []string{"as it is", "CRLF", "UTF-16LE", "indented", "trailing blanks", "no final newline"} {
		t.Run(name, func(t *testing.T) { equal(t, load(t, savings[name](oneHost+scripts)).Hooks, want) })
	}
}

func TestShellPunctuationNeedsNoQuotes(t *testing.T) {
	for _, command := range []string{
		`make-vm ${KWIZ_NODE:-a} | tail -1`, `echo "$A" > /tmp/x 2>&1 && ! b *`, `curl -d '{"a":1}' http://a:80/#b`,
		`test [ -f x ] || { a, b; }`, `./run -- - %s @a ? 010`, "echo `date` \\n",
	} {
		hooks := load(t, oneHost+"hooks:\n  provision: "+command+"\n  after:\n  - "+command).Hooks
		equal(t, hooks, Hooks{Provision: command, After: []Hook{{Run: command}}})
	}
}

func TestColonsInAListInsideBraces(t *testing.T) {
	path := fileWith(t, "puppet: {hiera: e, keys: [a::b::c, d:1 ,\n  e::f]}\n"+oneHost)
	must(t, AddHost(path, Host{Name: "b"}))
	equal(t, load(t, contents(t, path)).Puppet.Keys, []string{"a::b::c", "d:1", "e::f"})
	_, err := parse("f", oneHost+"puppet: {hiera: e, keys: [a: b]}")
	wantError(t, err, "keys must be a single value, not a mapping")
}

func TestUpdatesLeaveScriptsAlone(t *testing.T) {
	for _, text := range []string{scripts + oneHost, oneHost + scripts} {
		path := fileWith(t, text)
		must(t, AddHost(path, Host{Name: "b"}))
		equal(t, contents(t, path), strings.Replace(text, "{name: a}", "{name: a}, {name: b, address: b, roles: [worker]}", 1))
		must(t, RemoveHost(path, "b"))
		equal(t, contents(t, path), text)
	}
}

func TestAScriptMayBeLongerThanOtherValues(t *testing.T) {
	const start, line = oneHost + "hooks:\n  provision: | # long\n", "    echo 1234567890\n"
	equal(t, len(load(t, start+strings.Repeat(line, 1024)).Hooks.Provision), maxBlock-1)
	_, err := parse("f", start+strings.Repeat(line, 1025))
	wantError(t, err, "longer than 16 KiB")
}

func TestPuppet(t *testing.T) {
	const hosts = "hosts: [{name: '010', address: a}]\n"
	for text, want := range map[string]*Puppet{
		"":                                      nil,
		"puppet:":                               nil,
		"puppet: {}":                            {Command: defaultPuppetCommand},
		"puppet: {command: run-puppet -q}":      {Command: "run-puppet -q"},
		"puppet: {command: [run, -t, 'a b']}":   {Command: "run -t 'a b'"},
		"puppet: {hiera: data/e.yaml, keys: k}": {Hiera: "/site/data/e.yaml", Keys: []string{"k"}, Command: defaultPuppetCommand},
		"puppet: {hiera: /e, keys: k, host: 010}": {Hiera: "/e", Host: "010", Keys: []string{"k"}, Command: defaultPuppetCommand},
		"puppet: {hiera: /e, keys: [a::b, c.d], host: 192.0.2.5}": {
			Hiera: "/e", Host: "192.0.2.5", Keys: []string{"a::b", "c.d"}, Command: defaultPuppetCommand,
		},
	} {
		doc, err := parse("/site/kwiz.yaml", hosts+text)
		must(t, err)
		equal(t, doc.config.Puppet, want)
	}
}

func TestMistakesInHooksAndPuppet(t *testing.T) {
	for text, want := range map[string]string{
		"hooks: {befor: a}":                           `2: unknown key "befor" in hooks; the nearest known key is "before"`,
		"hooks: {provision: [a, secret]}":             "2: provision must be a shell command, not a list",
		"hooks: {before: [[a]]}":                      "2: before must be a shell command, not a list",
		"hooks: {before: {on: host}}":                 "2: before: this hook has no command",
		"hooks: {always: {run: a, on: host}}":         "2: always: this hook cannot run on a host, which may be down after a failure",
		"commands: {a b: c}":                          `2: commands: a name has only letters, digits, - and _, unlike "a b"`,
		"commands: {patch: ' '}":                      "2: commands: patch has no command to run",
		"hooks: {after: [a, ' ']}":                    "2: after: this hook has no command",
		"hooks: {after: {run: a, on: remote}}":        `2: on: "remote" is neither local nor host`,
		"hooks: {after: {run: a, operations: add}}":   `2: operations: "add" is not an operation: use one of node add, node remove,`,
		`hooks: {after: "secret\e[2J"}`:               "2: after: the command contains a character",
		"hooks:\n  after: |\n    a\n\tbefore: b":      "5: a tab in the indentation",
		"puppet: yes":                                 "2: puppet must be a mapping",
		"puppet: {hiera: e.yaml}":                     `2: puppet: the key "keys" is missing`,
		"puppet: {keys: k}":                           `2: puppet: the key "hiera" is missing`,
		"puppet: {host: a}":                           `2: puppet: the key "hiera" is missing`,
		"puppet: {hiera: [e], keys: k}":               "2: hiera must be a single value",
		"puppet: {hiera: ~bob/e, keys: k}":            `2: hiera: "~bob/e": only ~/ is expanded`,
		"puppet: {hiera: /e, keys: k, host: a b}":     `2: host: "a b" is not an IP address`,
		"puppet:\n  keys: k\n  hiera: ~/e\n  host: a": `4: hiera: "~/e" is not an absolute path`,
	} {
		_, err := parse("f", oneHost+text, "node add", "node remove", "drain")
		if wantError(t, err, "f:"+want); err != nil && (strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), "secret")) {
			t.Errorf("%q: more than the one problem: %v", text, err)
		}
	}
}
