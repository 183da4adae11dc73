package inventory

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/text/encoding/unicode"

	"kwiz/steps/config"
)

// inventoryOf writes an archive's files, and returns the path of the first.
func inventoryOf(t *testing.T, archive string) string {
	t.Helper()
	folder := filepath.Join(t.TempDir(), "prod")
	files := txtar.Parse([]byte(archive)).Files
	for _, f := range files {
		path := filepath.Join(folder, f.Name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, f.Data, 0o600))
	}
	return filepath.Join(folder, files[0].Name)
}

func loadInventory(t *testing.T, archive string) *config.Config {
	t.Helper()
	c, err := Load(inventoryOf(t, archive))
	must(t, err)
	return c
}

const everyVariable = `
-- hosts.ini --
[kube-master]
m2 ansible_host=192.0.2.12 ip=10.0.0.12 ip6=fd00::12 access_ip=192.0.2.112
m1 ansible_ssh_host=192.0.2.11 etcd_member_name=first
[etcd:children]
kube-master
[kube-node]
m1
w[1:2].example:2200
big ansible_host=2001:db8::1 kube_override_hostname=big.example ansible_user=admin
[all:vars]
ansible_user=loses
ansible_ssh_common_args=-o StrictHostKeyChecking=no -oUserKnownHostsFile=/etc/known -J jump@192.0.2.1
-- group_vars/all/a.yml --
ansible_user: ops
ansible_private_key_file: "{{ inventory_dir }}/id"
files: http://192.0.2.9/files
http_proxy: http://proxy.example:3128
https_proxy: "{{ http_proxy }}"
additional_no_proxy: a.example, b.example
no_proxy_exclude_workers: yes
loadbalancer_apiserver: {address: 192.0.2.100, port: 6443}
apiserver_loadbalancer_domain_name: api.example
-- group_vars/k8s_cluster.yml --
cluster_name: cluster.local
ipv6_stack: true
drain_timeout: 90
kubeadm_ignore_preflight_errors: [SystemVerification]
supplementary_addresses_in_ssl_keys: [more.example, "{{ loadbalancer_apiserver.address }}"]
kubeadm_download_url: "{{ files }}/k8s/release/v{{ kube_version }}/bin/linux/{{ image_arch }}/kubeadm"
github_url: "{{ files }}/github"
node_labels: {beaten: by-kube-node}
-- group_vars/kube_node.yml --
node_labels: {pool: "{{ inventory_hostname_short }}", fast: true, role: }
-- host_vars/big --
node_taints: [gpu=yes:NoSchedule]
kwiz_sudo_password_command: pass show big
`

func TestAnInventoryIsAConfiguration(t *testing.T) {
	got := loadInventory(t, everyVariable)
	labels := func(pool string) map[string]string {
		return map[string]string{"pool": pool, "fast": "True", "role": ""}
	}
	want := config.Defaults()
	want.Source = source{}
	want.Path, want.Inventory, want.Name, want.Timeouts.Drain = got.Path, true, "prod", 90*time.Second
	want.SSH = config.SSH{User: "ops", Key: filepath.Join(filepath.Dir(got.Path), "id"), KnownHosts: "/etc/known", Bastion: "jump@192.0.2.1"}
	want.Mirrors = config.Mirrors{
		Kubernetes: "http://192.0.2.9/files/k8s", Etcd: "http://192.0.2.9/files/github/etcd-io/etcd/releases/download",
		Containerd: "http://192.0.2.9/files/github/containerd/containerd/releases/download",
	}
	want.Proxy = config.Proxy{
		HTTP: "http://proxy.example:3128", HTTPS: "http://proxy.example:3128",
		NoProxy: []string{"a.example", "b.example"}, ExcludeWorkers: true,
	}
	want.Kubeadm.IgnorePreflightErrors = []string{"SystemVerification"}
	want.Certs.ExtraSANs = []string{"api.example", "192.0.2.100", "more.example", "192.0.2.112"}
	want.Hosts = []config.Host{
		{Name: "m2", Address: "192.0.2.12", Roles: []config.Role{config.ControlPlane, config.Etcd}, NodeIPs: []string{"10.0.0.12", "fd00::12"}, EtcdName: "etcd1", Labels: map[string]string{"beaten": "by-kube-node"}},
		{Name: "m1", Address: "192.0.2.11", Roles: []config.Role{config.ControlPlane, config.Etcd, config.Worker}, EtcdName: "first", Labels: labels("m1")},
		{Name: "w1.example", Address: "w1.example", Roles: []config.Role{config.Worker}, Labels: labels("w1"), SSH: config.SSH{Port: 2200}},
		{Name: "w2.example", Address: "w2.example", Roles: []config.Role{config.Worker}, Labels: labels("w2"), SSH: config.SSH{Port: 2200}},
		{
			Name: "big.example", InventoryName: "big", Address: "2001:db8::1", Roles: []config.Role{config.Worker}, Labels: labels("big"),
			Taints: []string{"gpu=yes:NoSchedule"}, SSH: config.SSH{User: "admin", SudoPasswordCommand: "pass show big"},
		},
	}
	equal(t, got, want)
}

func TestADraftSaysAllThatTheInventorySays(t *testing.T) {
	want := loadInventory(t, everyVariable)
	path := filepath.Join(t.TempDir(), "kwiz.yaml")
	must(t, config.Draft{Config: want, Origin: "x\nhosts: []", Remarks: map[string]string{"m1": "a\x1b[2J\rb"}}.Write(path, false))
	got, err := config.Load(path)
	must(t, err)
	want.Path, want.Source, want.Inventory, want.Hosts[4].InventoryName = path, nil, false, ""
	equal(t, got, want)
}

func TestOtherLineEndsAndEncodingsReadAlike(t *testing.T) {
	want := loadInventory(t, everyVariable)
	for name, spell := range map[string]func(string) string{
		"CRLF":   func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"BOM":    func(s string) string { return "\ufeff" + s },
		"UTF-16": inUTF16,
		"Latin1": func(s string) string { return "# caf\xe9\n" + s },
	} {
		for _, f := range txtar.Parse([]byte(everyVariable)).Files {
			must(t, os.WriteFile(filepath.Join(filepath.Dir(want.Path), f.Name), []byte(spell(string(f.Data))), 0o600))
		}
		got, err := want.Reload()
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		equal(t, got, want)
	}
}

func TestWaysThroughABastion(t *testing.T) {
	for text, want := range map[string]config.SSH{
		"w1\n[bastion]\nbastion ansible_host=192.0.2.1 ansible_user=gate":                                                                      {Bastion: "gate@192.0.2.1:22"},
		"w1\n[bastion]\nbastion ansible_host=::1 ansible_private_key_file=/a%b":                                                                {ProxyCommand: "ssh -i /a%%b -p 22 ::1 -W '[%h]:%p'"},
		`w1 ansible_ssh_common_args="-o 'ProxyCommand=ssh -W %h:%p {{ hostvars['bastion'].ansible_host }}'"` + "\n[x]\nbastion ansible_host=b": {ProxyCommand: "ssh -W %h:%p b"},
		`w1 ansible_ssh_extra_args='-C -o "ProxyJump j" -F /c -p2 -l u -o UserKnownHostsFile=/dev/null'`:                                       {Bastion: "j", Config: "/c", Port: 2, User: "u"},
	} {
		equal(t, loadInventory(t, "-- i --\n[kube_node]\n"+text).SSH, want)
	}
}

func TestWhatCannotBeKnownIsNamedAndNeverShown(t *testing.T) {
	c := loadInventory(t, `
-- hosts.yml --
kube_node:
  hosts:
    w1:
      ansible_user: "{{ lookup('pipe', 'touch SECRET') }}"
      ansible_port: "{{ port }}"
      ip: "{{ ansible_default_ipv4.address }}"
      node_labels: {a: "{{ a }}"}
      http_proxy: ftp://user:SECRET@proxy
      ansible_private_key_file: "{{ SECRET | default('x') }}"
      kwiz_ansible_private_key_file: /key
  host:
  vars:
    a: "{{ a }}"
    port: !vault |
      $ANSIBLE_VAULT;1.1;AES256
      SECRET
Kube-Master:
-- group_vars/all.yml --
$ANSIBLE_VAULT;1.1;AES256
SECRET
`)
	equal(t, c.Hosts, []config.Host{{Name: "w1", Address: "w1", Roles: []config.Role{config.Worker}}})
	equal(t, c.SSH, config.SSH{Key: "/key"})
	equal(t, strings.ReplaceAll(strings.Join(c.Notes, "\n"), filepath.Dir(c.Path)+"/", ""), strings.TrimSpace(`
hosts.yml:11: "host" in the group "kube_node" is skipped, as in Ansible: a group has hosts, vars and children
group_vars/all.yml: the file is encrypted with Ansible Vault, so its variables are ignored
hosts.yml: the group "Kube-Master" gives no role: kubespray knows it as kube_control_plane
hosts.yml:7: node_labels is left out: it refers to itself, or through more than 32 variables
hosts.yml:6: ip is left out: it refers to "ansible_default_ipv4.address", which the inventory does not set
hosts.yml:4: ansible_user is left out: it needs more of Jinja than {{ name }}
hosts.yml:5: ansible_port is left out: it refers to "port", and that is encrypted with Ansible Vault
hosts.yml:8: http_proxy is left out: use an http:// or https:// URL, with spaces and quotes percent-encoded`))
}

func TestHostsWithoutARoleAreNamed(t *testing.T) {
	c := loadInventory(t, `
-- i --
spare
bastion
[kube_master]
m1
e1
[kube_nodes]
w[1:7]
[etcd]
e1
`)
	const why = ": only the groups kube_control_plane, kube_node and etcd give a role"
	equal(t, c.Notes, []string{
		c.Path + `: the group "kube_master" gives no role: kubespray knows it as kube_control_plane`,
		c.Path + `: the group "kube_nodes" gives no role: kubespray knows it as kube_node`,
		c.Path + `:1: kwiz leaves out "spare", in no group` + why,
		c.Path + `:4: kwiz leaves out "m1", in "kube_master"` + why,
		c.Path + `:7: kwiz leaves out "w1", "w2", "w3", "w4", "w5" and 2 more, in "kube_nodes"` + why,
	})
}

func TestMirrorsAreReadHoweverTheVersionIsWritten(t *testing.T) {
	for _, version := range []string{"v{{ NAME }}", "{{ NAME }}", "{{NAME}}", "{{ NAME | trim }}", "v3.5.26"} {
		c := loadInventory(t, "-- i --\n[etcd]\ne1\n-- group_vars/all.yml --\n"+strings.NewReplacer(
			"ETCD", strings.ReplaceAll(version, "NAME", "etcd_version"),
			"KUBE", strings.ReplaceAll(version, "NAME", "kube_version"),
		).Replace(`
files_repo: http://192.0.2.9/release/v1-files
site: github.com
containerd_download_url: "{{ files_repo }}/cri/ETCD/containerd-{{ containerd_version }}-linux-{{ image_arch }}.tar.gz"
etcd_download_url: "{{ files_repo }}/{{ site }}/etcd-io/etcd/releases/download/ETCD/etcd-ETCD-linux-{{ image_arch }}.tar.gz"
kubeadm_download_url: "http://192.0.2.9/release/k8s/release/KUBE/bin/linux/{{ image_arch }}/kubeadm"`))
		equal(t, c.Mirrors, config.Mirrors{
			Kubernetes: "http://192.0.2.9/release/k8s",
			Containerd: "http://192.0.2.9/release/v1-files/cri",
			Etcd:       "http://192.0.2.9/release/v1-files/github.com/etcd-io/etcd/releases/download",
		})
	}
}

func lines(n int, format string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(strings.NewReplacer("<N>", fmt.Sprint(i), "<N+1>", fmt.Sprint(i+1)).Replace(format) + "\n")
	}
	return text.String()
}

var badInventories = map[string]string{
	"-- i --\n":                    "no host is in any of the groups",
	"-- i --\n[web]\nw1":           "no host is in any of the groups",
	"-- i --\n[etcd\ne1":           `i:1: "[etcd": a range has no closing bracket`,
	"-- i --\n[etcd nodes]":        "i:1: a section's heading is",
	"-- i --\n[etcd:var]":          `i:1: ":var" is not a kind of section`,
	"-- i --\n[etcd:vars]\na=1":    `i:1: the group "etcd" has no section`,
	"-- i --\n[etcd:children]\ncp": `i:2: the group "cp" has no section`,

	"-- i --\n[etcd]\ne1 password=my SECRET":         "i:2: word 3 is not NAME=VALUE",
	"-- i --\n[etcd]\ne1 password='SECRET":           "i:2: a quote is not closed",
	"-- i --\n[etcd]\npassword=SECRET":               "i:2: a variable without a host",
	"-- i --\n[etcd]\n[etcd:vars]\nSECRET":           "i:3: a line under :vars must be NAME=VALUE",
	"-- i --\n[etcd]\ne1 ansible_host=-oX":           `i:2: ansible_host: "-oX" is not an IP address`,
	"-- i --\n[etcd]\ne1 ansible_host='{{ x }}'":     `i:2: ansible_host cannot be known: it refers to "x", which the inventory does not set; set kwiz_ansible_host`,
	"-- i --\n[etcd]\ne1 ansible_port=ssh":           `i:2: ansible_port: "ssh" is not a port`,
	"-- i --\n[etcd]\n'a;b' ansible_host=c":          `i:2: "a;b" is not a host's name`,
	"-- i --\n[etcd]\na\nb kube_override_hostname=a": `i:3: "a" and "b" are both the node "a"`,
	"-- i --\n[etcd]\ne[3:1]":                        "runs backwards",
	"-- i --\n[etcd]\ne[01:100]":                     "equally long",
	"-- i --\n[etcd]\ne[1:3:0]":                      "step must be a positive number",

	"-- i.ini --\nall:\n  hosts:\n    a:":          "its name must end in .yaml",
	"-- i.yml --\netcd:\n  hosts:\n    - a":        "i.yml:2: hosts of the group \"etcd\" must be a mapping",
	"-- i.yml --\netcd:\n  hosts:\n\ta:":           "i.yml:3: not valid YAML",
	"-- i.yml --\netcd:\n  vars: {a: *SECRET}":     "an alias has no anchor before it",
	"-- i.yml --\netcd:\n  hosts:\n    101:":       "i.yml:3: YAML does not read the host \"101\" as a string",
	"-- i.yml --\netcd:\n---\nall:":                "a second YAML document",
	"-- i.yml --\nplugin: aws_ec2":                 "an inventory plugin, and kwiz does not run plugins",
	"-- i --\n#!/bin/sh\necho {}":                  "the inventory is a script, and kwiz does not run scripts",
	"-- i --\n$ANSIBLE_VAULT;1.1\nSECRET":          "the inventory is encrypted",
	"-- i --\n[etcd]\na\n-- host_vars/a --\nb=c d": "host_vars/a:1: a variable file must be a YAML mapping",

	"-- i --\n[etcd]\nnode[0:999999999]":                                                     "the pattern expands to more than 10000 hosts",
	"-- i --\n[etcd]\nn[0:99][0:99][0:99]":                                                   "the pattern expands to more than 10000 hosts",
	"-- i --\n[etcd]\nn[0:99999999999999999999]":                                             "up to 18 digits",
	"-- i --\n[etcd]\na[1:9000]\nb[1:9000]":                                                  "i:3: more than 10000 hosts",
	"-- i --\n" + lines(30, "a[1:9000]"):                                                     "named more than 200000 times",
	"-- i --\n" + lines(10_000, "[g<N>]"):                                                    "more than 10000 groups",
	"-- i --\n" + lines(300, "[g<N>]\na"):                                                    "is in more than 200 groups",
	"-- i --\n[a:children]\nb\n[b:children]\na":                                              `the group "a" is among its own children`,
	"-- i --\n[a:children]\nall":                                                             `the group "all" is among its own children`,
	"-- i --\n[g40]\n" + lines(40, "[g<N>:children]\ng<N+1>"):                                "groups are nested more than 32 deep",
	"-- i.yml --\na: " + strings.Repeat("[", 100_000):                                        "not valid YAML",
	"-- i.yml --\na: &a {children: {b: *a}}":                                                 "nested more than 32 deep",
	"-- i --\n" + strings.Repeat("#", 4<<20):                                                 "larger than 4 MiB",
	"-- i.yml --\na: &a0 x\n" + lines(12, "k<N>: &a<N+1> ["+strings.Repeat("*a<N>,", 9)+"]"): "more than 500000 values",
	"-- i --\n[etcd]\ne[1:5000]\n[etcd:vars]\nnode_taints={{ a0 }}\na20=''\n" + lines(20, "a<N>={{ a<N+1> }}{{ a<N+1> }}"): "variables add up to more than",
}

func TestBadInventories(t *testing.T) {
	for archive, want := range badInventories {
		t.Run(want, func(t *testing.T) {
			path := inventoryOf(t, archive)
			defer capMemory(t)()
			_, err := Load(path)
			if wantError(t, err, want); strings.Contains(err.Error(), "SECRET") {
				t.Errorf("a value shows in %q", err)
			}
		})
	}
}

func TestEtcdsMirrorEndsBeforeTheVersionsFolder(t *testing.T) {
	for url, want := range map[string]string{
		"http://192.0.2.9/v2/etcd/v{{ etcd_version }}/etcd-v{{ etcd_version }}.tar.gz": "http://192.0.2.9/v2/etcd",
		"http://192.0.2.9/releases/download/v3.5.1/etcd-v3.5.1.tar.gz":                 "http://192.0.2.9/releases/download",
		"http://192.0.2.9/flat/etcd-v3.5.1.tar.gz":                                     config.Defaults().Mirrors.Etcd,
	} {
		equal(t, loadInventory(t, "-- i --\n[etcd]\ne1\n[all:vars]\netcd_download_url="+url).Mirrors.Etcd, want)
	}
}

func inUTF16(s string) string {
	saved, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
	return saved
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

func contents(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func equal[T any](t *testing.T, got, want T) {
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
