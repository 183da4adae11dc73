package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding"

	"kwiz/steps/config/internal/ansible"
)

// roleGroups are kubespray's names for each role's group: today's, and the legacy one.
var roleGroups = map[Role][]string{
	ControlPlane: {"kube_control_plane", "kube-master"},
	Etcd:         {"etcd"},
	Worker:       {"kube_node", "kube-node"},
}

// impliedGroups are those that kubespray fills before it reads a variable.
var impliedGroups = map[string][]string{
	"kube_control_plane": {"kube-master"},
	"kube_node":          {"kube-node"},
	"calico_rr":          {"calico-rr"},
	"k8s_cluster":        {"kube_control_plane", "kube-master", "kube_node", "kube-node", "calico_rr", "calico-rr"},
}

// inventoryRoles are in the order of the alphabet, which is also that of importance.
var inventoryRoles = []Role{ControlPlane, Etcd, Worker}

// LoadInventory reads an Ansible inventory with kubespray's groups and variables, and the
// group_vars and host_vars beside it. The control planes come first, in the inventory's order.
func LoadInventory(path string) (*Config, error) {
	inv, err := readInventory(path)
	if err != nil {
		return nil, err
	}
	return inv.config()
}

// Reload reads the configuration's file anew.
func (c *Config) Reload() (*Config, error) {
	if c.Inventory {
		return LoadInventory(c.Path)
	}
	return Load(c.Path)
}

type inventory struct {
	*ansible.Inventory
	path     string
	encoding encoding.Encoding
}

func readInventory(path string) (inventory, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return inventory{}, fmt.Errorf("%s is a folder: name the inventory's file in it", path)
	}
	data, err := readLimited(path, ansible.MaxFileSize)
	if err != nil {
		return inventory{}, err
	}
	return parseInventory(path, data)
}

func parseInventory(path string, data []byte) (inventory, error) {
	text, encoding, err := decodeText(path, data, ansible.MaxFileSize)
	if err != nil {
		return inventory{}, err
	}
	inv := inventory{path: path, encoding: encoding}
	inv.Inventory, err = ansible.Parse(path, text)
	return inv, err
}

// config says what the inventory means now.
func (inv inventory) config() (*Config, error) {
	r, err := inv.reader()
	if err != nil {
		return nil, err
	}
	names, hosts := r.hosts()
	if len(hosts) == 0 {
		r.fail(ansible.Place{File: inv.path}, "no host is in any of the groups kube_control_plane, kube_node and etcd")
		return nil, errors.Join(append(r.notes, r.errs...)...)
	}
	c := defaults()
	c.Path, c.Inventory, c.Hosts = r.path, true, hosts
	r.cluster(c, names)
	c.shareSSH()
	for _, note := range r.notes {
		c.Notes = append(c.Notes, note.Error())
	}
	if err := errors.Join(r.errs...); err != nil {
		return nil, err
	}
	return c, nil
}

func (inv inventory) reader() (*reader, error) {
	path, err := filepath.Abs(inv.path)
	if err != nil {
		return nil, err
	}
	view, err := inv.View(impliedGroups)
	if err != nil {
		return nil, err
	}
	r := &reader{inv: inv, view: view, path: path, said: map[string]bool{}}
	for _, note := range slices.Concat(inv.Notes, view.Notes) {
		r.report(&r.notes, errors.New(note))
	}
	for _, name := range inv.Groups() {
		for _, role := range inventoryRoles {
			known := roleGroups[role]
			if alike := strings.ToLower(name); !slices.Contains(known, name) && (slices.Contains(known, alike) || strings.ReplaceAll(alike, "-", "_") == known[0]) {
				r.note(ansible.Place{File: inv.path}, "the group %s gives no role: kubespray knows it as %s", quote(name), known[0])
			}
		}
	}
	return r, nil
}

// hosts reads those that have a role, and gives the inventory's name for each.
func (r *reader) hosts() (names []string, hosts []Host) {
	roles, positions := map[string][]Role{}, map[string]int{}
	for _, role := range inventoryRoles {
		for i, name := range r.inv.Members(roleGroups[role]...) {
			if roles[name] == nil {
				names = append(names, name)
			}
			if roles[name] = append(roles[name], role); role == Etcd {
				positions[name] = i + 1
			}
		}
	}
	named, reached := map[string]string{}, map[string]string{}
	for _, name := range names {
		h := r.host(name)
		if h.Roles = roles[name]; h.Is(Etcd) {
			h.EtcdName = r.memberName(name, positions[name])
		}
		at, _ := r.inv.Where(name)
		if other, taken := named[h.Name]; taken {
			r.fail(at, "%s and %s are both the node %s", quote(other), quote(name), quote(h.Name))
		}
		way := fmt.Sprint(endpoint(h.Address, cmp.Or(h.SSH.Port, defaultPort)), h.SSH.Bastion, h.SSH.ProxyCommand)
		if other, taken := reached[way]; taken {
			r.note(at, "%s has the address and port of %s", quote(name), quote(other))
		}
		if CheckName(h.Name) != nil {
			r.note(at, "%s", r.misnomer(name, h.Name))
		}
		named[h.Name], reached[way], hosts = name, name, append(hosts, h)
	}
	return names, hosts
}

func (r *reader) misnomer(name, nodeName string) string {
	if slices.Contains(r.inv.Groups(), name) {
		return quote(name) + " is read as a host, as by Ansible: to name the group, list it under children"
	}
	return CheckName(nodeName).Error()
}

// memberName is empty where kubeadm names the members.
func (r *reader) memberName(name string, position int) string {
	if setting(r, name, asIs, "etcd_deployment_type") == "kubeadm" {
		return ""
	}
	if v := r.find(name, "etcd_member_name"); v.set {
		return parsed(r, v, checked(checkEtcdName))
	}
	return "etcd" + strconv.Itoa(position)
}
