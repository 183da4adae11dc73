package inventory

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"kwiz/steps/config"
	"kwiz/steps/internal/release"
)

const threeNodes = "-- hosts.ini --\n[kube_control_plane]\ncp1\n[kube_node]\nw1\nw2\n"

func TestAVersionIsRaisedWhereItIsWritten(t *testing.T) {
	const group, all = "group_vars/k8s_cluster.yml", "group_vars/all/all.yml"
	for name, c := range map[string]struct{ more, file, want, problem string }{
		"with a v":      {"-- " + group + " --\nkube_version: 'v1.33.4' # was v1.33.4\n", group, "kube_version: 'v1.34.3' # was v1.33.4\n", ""},
		"ahead already": {"-- " + group + " --\nkube_version: 1.35.0\n", group, "kube_version: 1.35.0\n", ""},
		"by reference":  {"-- " + group + " --\nours: 1.33.4\nkube_version: '{{ ours }}'\n", group, "ours: 1.34.3\nkube_version: '{{ ours }}'\n", ""},
		"twice in a file": {
			"[kube_node:vars]\nkube_version=1.32.0\n[all:vars]\nkube_version=1.33.4\n", "hosts.ini",
			"[kube_node:vars]\nkube_version=1.34.3\n[all:vars]\nkube_version=1.34.3\n", "",
		},
		"a worker that stays behind": {
			"-- " + group + " --\nkube_version: 1.33.4\n-- host_vars/w2 --\nkube_version: 1.33.4\n", "host_vars/w2", "kube_version: 1.33.4\n", "",
		},
		"not set":          {"-- " + all + " --\n---\nbin_dir: /opt/bin\n", all, "bin_dir: /opt/bin\nkube_version: 1.34.3\n", ""},
		"no file":          {"", "group_vars/all.yml", "kube_version: 1.34.3\n", ""},
		"a file in braces": {"-- " + all + " --\n{a: b}\n", all, "{a: b}\n", "cannot be added"},
		"with Jinja":       {"-- " + group + " --\nkube_version: '{{ a | b }}'\n", group, "'{{ a | b }}'\n", "not a plain version"},
		"an alias":         {"-- " + group + " --\na: &a 1.33.4\nkube_version: *a\n", group, "1.33.4\nkube_version: *a\n", "on this line"},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := loadInventory(t, threeNodes+c.more)
			pin := config.Pin{Variable: "kube_version", Version: release.Reported("1.34.3"), Hosts: []string{"cp1", "w1"}, SetIfMissing: true}
			if _, err := cfg.PinEdits(pin); c.problem != "" {
				wantError(t, err, c.problem)
			} else {
				must(t, err)
			}
			must(t, cfg.SetPin(pin))
			if got := contents(t, filepath.Join(filepath.Dir(cfg.Path), c.file)); !strings.HasSuffix(got, c.want) {
				t.Errorf("got\n%s\nwant it to end in\n%s", got, c.want)
			}
			if edits, _ := cfg.PinEdits(pin); edits != nil {
				t.Errorf("still to do: %v", edits)
			}
		})
	}
}

func TestTheDiffOfAVersionShowsNothingElseOfItsLine(t *testing.T) {
	cfg := loadInventory(t, "-- hosts.ini --\n[kube_control_plane]\ncp1 ansible_password=hunter2 kube_version=1.33.4\n")
	edits, err := cfg.PinEdits(config.Pin{Variable: "kube_version", Version: release.Reported("1.34.3"), Hosts: []string{"cp1"}})
	must(t, err)
	equal(t, edits, []config.PinEdit{{File: cfg.Path, Diff: []string{"-kube_version: 1.33.4", "+kube_version: 1.34.3"}}})
}

func TestRolesThatNestedGroupsImply(t *testing.T) {
	for _, c := range []struct{ more, name, address, want string }{
		{"[etcd]\ncp1\n", "cp2", "192.0.2.2", "[control-plane]"},
		{"[etcd:children]\nkube_control_plane\n", "cp2", "192.0.2.2", "[control-plane etcd]"},
		{"[etcd:children]\nkube_control_plane\n", "cp2", "", "[control-plane etcd]"},
		{"[etcd:children]\nkube_control_plane\n", "cp1", "cp1", "[control-plane etcd]"},
		{"[kube_node:children]\nmiddle\n[middle:children]\nkube_control_plane\n", "cp2", "192.0.2.2", "[control-plane worker]"},
		{"[both]\ncp2\n[etcd:children]\nboth\n[kube_control_plane:children]\nboth\n", "cp2", "cp2", "[control-plane etcd]"},
		{"", "w1", "w1", "[control-plane]"},
	} {
		h := loadInventory(t, threeNodes+c.more).Inherit(config.Host{Name: c.name, Address: c.address, Roles: []config.Role{config.ControlPlane}})
		if got := fmt.Sprint(h.Roles); got != c.want {
			t.Errorf("with\n%s%s has the roles %s, want %s", c.more, c.name, got, c.want)
		}
	}
}

func TestKubeadmPatches(t *testing.T) {
	const some = "kubeadm_patches: [{target: etcd, patch: '{{ a | b }}'}]\n"
	for variables, want := range map[string]string{
		"kubeadm_patches: []\nkubeadm_patches_dir: /srv/p": "",
		some:                                 "/etc/kubernetes/patches",
		some + "kubeadm_patches_dir: /srv/p": "/srv/p",
		some + "kubeadm_patches_dir: '{{ kube_config_dir }}/own'": "/etc/kubernetes/own",
		"kubeadm_patches: {enabled: false, dest_dir: /srv/p}":     "",
		"kubeadm_patches: {enabled: true, dest_dir: /srv/p}":      "/srv/p",
		"own: [a]\nkubeadm_patches: '{{ own }}'":                  "/etc/kubernetes/patches",
	} {
		cfg := loadInventory(t, threeNodes+"-- group_vars/all.yml --\n"+variables+"\n")
		if cfg.Kubeadm.Patches != want || cfg.Notes != nil {
			t.Errorf("%s gives %q, want %q; notes: %v", variables, cfg.Kubeadm.Patches, want, cfg.Notes)
		}
	}
}
