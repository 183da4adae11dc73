package inventory

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kwiz/engine/textfile"
	"kwiz/steps/config"
)

func adding(name, address string, roles ...config.Role) func(*config.Config) error {
	return func(c *config.Config) error {
		h := c.Inherit(config.Host{Name: name, Address: address, Roles: roles})
		h.NodeIPs = []string{h.Address}
		return c.Add(h)
	}
}

func removing(name string) func(*config.Config) error {
	return func(c *config.Config) error { return c.Remove(name) }
}

// In each text, the change deletes the lines that start with < and writes those that start with >.
var inventoryEdits = []struct {
	name   string
	change func(*config.Config) error
	text   string
}{
	{"roster.ini", adding("w2", "192.0.2.2", config.Worker), `
[all]
w1 ansible_ssh_host=192.0.2.1 ip=192.0.2.1 ansible_user=ops ansible_private_key_file='~/my key' # one
>w2 ansible_ssh_host=192.0.2.2 ansible_user=ops ansible_private_key_file='~/my key' ip=192.0.2.2
# w3

[kube-node]
  w1
>  w2

; the end
`},
	{"inline.ini", adding("cp2", "2001:db8::2", config.ControlPlane, config.Etcd), `
[kube_control_plane]
cp1 ansible_host=192.0.2.1 etcd_member_name=etcd2
>cp2 ansible_host=2001:db8::2 etcd_member_name=etcd3
[etcd:children]
kube_control_plane
[all:vars]
ansible_user=ops
`},
	{"first-of-its-group.ini", adding("w1", "w1", config.Worker), `
[etcd]
e1
>
>[kube_node]
>w1
`},
	{"spare.ini", adding("e2", "", config.Etcd), `
e1 etcd_member_name=etcd1
<e2 ansible_host=192.0.2.2 etcd_member_name="" # idle
>e2 ansible_host=192.0.2.2 etcd_member_name=etcd2 # idle
[etcd]
e1
>e2
`},
	{"ahead-of-children.ini", adding("e1", "e1", config.Etcd), `
[kube_control_plane]
<cp1 # first
>cp1 etcd_member_name=etcd1 # first
[etcd]
>e1 etcd_member_name=etcd2
[etcd:children]
kube_control_plane
`},
	{"shift.ini", removing("node"), `
[all]
e1
<e2 kube_override_hostname=node # goes
<e3 a='#' # stays
>e3 a='#' etcd_member_name=etcd3 # stays
e20
[etcd]
e1
<e2
e3
[other]
<e2
`},
	{"ranges.ini", removing("r1-03"), `
[kube_node]
<r[1:3]-[01:07:2]:2222 a=b # racks
>r1-01:2222 a=b # racks
>r1-[05:07:2]:2222 a=b # racks
>r[2:3]-[01:07:2]:2222 a=b # racks
`},
	{"pin-in-range.ini", removing("first"), `
[etcd]
<first
e[a:b]
>ea etcd_member_name=etcd2
>eb etcd_member_name=etcd3
`},
	{"roster.yaml", adding("w2", "192.0.2.2", config.Worker, config.Etcd), `
all:
  hosts:
    w1:
      ansible_host: 192.0.2.1
      node_taints:
      - a:NoSchedule
      # ip: none
>    w2:
>      ansible_host: 192.0.2.2

  # The groups.
  children:
    kube_node:
      hosts:
        w1: {}
>        w2:
    etcd:
<      hosts: {} # none yet
>      hosts: # none yet
>        w2:
`},
	{"first-of-its-group.yml", adding("no", "2001:db8::1", config.ControlPlane, config.Worker), `
all:
    children:
<        kube-master: ~
>        kube-master:
>            hosts:
>                "no":
>                    ansible_host: "2001:db8::1"
        etcd:
            hosts:
                e1:
>        kube_node:
>            hosts:
>                "no":
    vars: {a: b}
`},
	{"shift.yml", removing("e1"), `
etcd:
  hosts:
    # Stays.
<    e1:
<      a: |
<        text
<
<      # goes
<      b: c
    e2:
>      etcd_member_name: etcd2
<    e3: {a: b} # flow
>    e3: {a: b, etcd_member_name: etcd3} # flow
    e4:
      a: b
>      etcd_member_name: etcd4
`},
	{"ranges.yml", removing("e2"), `
etcd:
  hosts:
<    e[1:4]:
<      a: b
>    e1:
>      a: b
>    e[3:4]:
>      a: b
>    e3:
>      etcd_member_name: etcd3
>    e4:
>      etcd_member_name: etcd4
`},
}

func beforeAndAfter(text string) (before, after string) {
	for line := range strings.Lines(text[1:]) {
		switch line[0] {
		case '<':
			before += line[1:]
		case '>':
			after += line[1:]
		default:
			before, after = before+line, after+line
		}
	}
	return before, after
}

func TestAnInventoryIsEditedInPlace(t *testing.T) {
	for _, edit := range inventoryEdits {
		for form, spell := range map[string]func(string) string{
			"plain":        func(s string) string { return s },
			"Windows":      func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
			"UTF-16":       inUTF16,
			"Latin-1":      func(s string) string { return "# caf\xe9\n" + s },
			"no final end": func(s string) string { return strings.TrimSuffix(s, "\n") },
		} {
			t.Run(edit.name+"/"+form, func(t *testing.T) {
				before, after := beforeAndAfter(edit.text)
				path := filepath.Join(t.TempDir(), edit.name)
				must(t, os.WriteFile(path, []byte(spell(before)), 0o600))
				for range 2 {
					c, err := Load(path)
					must(t, err)
					must(t, edit.change(c))
					equal(t, contents(t, path), string(textfile.Decode([]byte(spell(after)))))
				}
			})
		}
	}
}

func TestWhatCannotBeEditedSafelyIsSpeltOut(t *testing.T) {
	for _, c := range []struct {
		text   string
		change func(*config.Config) error
		want   string
	}{
		{
			`{"etcd": {"hosts": {"e[1:3]": {"password": "SECRET"}}}}`, removing("e2"),
			"line 1 is written in a way that cannot be edited safely\nby hand, replace e[1:3] on line 1 by e1 and e3, with the same variables\n" +
				"then give e3 on line 1 its variables as in: e3: {etcd_member_name: etcd3}",
		},
		{
			"kube_node:\n  hosts: {w1: }", adding("w2", "192.0.2.2", config.Worker),
			"by hand, add to the end of the hosts of the group kube_node: w2: {ansible_host: 192.0.2.2}",
		},
		{"kube_node:\n  hosts: &all\n    w1:\netcd:\n  hosts: *all", adding("w2", "w2", config.Worker), "the edit would change more than this host"},
		{"kube_node:\n  hosts:\n    w1: &w {a: b}\n    w2: *w", removing("w1"), "by hand, delete the entry w1 on line 3"},
		{"[etcd]\ne1", removing("e1"), "no host is in any of the groups"},
		{"[etcd]\ne1 a=b\ne2 ansible_host='{{ hostvars.e1.a }}'", removing("e1"), "ansible_host cannot be known"},
	} {
		cfg := loadInventory(t, "-- hosts --\n"+c.text)
		err := c.change(cfg)
		if wantError(t, err, c.want); strings.Contains(err.Error(), "SECRET") {
			t.Errorf("a value shows in %q", err)
		}
		equal(t, contents(t, cfg.Path), c.text+"\n")
	}
}

func TestANewHostInheritsFromItsGroups(t *testing.T) {
	c := loadInventory(t, "-- hosts --\nspare ansible_host=192.0.2.9 ansible_port=2\n[kube_node]\nw1 ansible_user=ops\n[etcd]\ne1 ansible_user=ops\n"+
		"-- group_vars/kube_node --\nnode_labels: {pool: a}")
	before := contents(t, c.Path)
	worker, pool := []config.Role{config.Worker}, map[string]string{"pool": "a"}
	equal(t, c.Inherit(config.Host{Name: "w2", Address: "192.0.2.2", Roles: worker}), config.Host{Name: "w2", Address: "192.0.2.2", Roles: worker, Labels: pool, SSH: config.SSH{User: "ops"}})
	equal(t, c.Inherit(config.Host{Name: "spare", Roles: worker}), config.Host{Name: "spare", Address: "192.0.2.9", Roles: worker, Labels: pool, SSH: config.SSH{Port: 2}})
	equal(t, c.Inherit(config.Host{Name: "unknown", Roles: worker}).Address, "")
	equal(t, c.Inherit(config.Host{Name: "w1", Address: "w1", Roles: []config.Role{config.Etcd, config.Worker}}).EtcdName, "etcd2")
	equal(t, contents(t, c.Path), before)
}
