// Package inventory reads and updates an Ansible inventory with kubespray's groups, in place of a kwiz.yaml.
package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"kwiz/engine/redact"
	"kwiz/engine/textfile"
	"kwiz/steps/config"
	"kwiz/steps/internal/lists"
	"kwiz/steps/inventory/internal/ansible"
)

// roleGroups are kubespray's names for each role's group: today's, and the legacy one.
var roleGroups = map[config.Role][]string{
	config.ControlPlane: {"kube_control_plane", "kube-master"},
	config.Etcd:         {"etcd"},
	config.Worker:       {"kube_node", "kube-node"},
}

// impliedGroups are those that kubespray fills before it reads a variable.
var impliedGroups = map[string][]string{
	"kube_control_plane": {"kube-master"},
	"kube_node":          {"kube-node"},
	"calico_rr":          {"calico-rr"},
	"k8s_cluster":        {"kube_control_plane", "kube-master", "kube_node", "kube-node", "calico_rr", "calico-rr"},
}

// memberVar names a host's etcd member.
const memberVar = "etcd_member_name"

// roleOrder is the order in which hosts are listed.
var roleOrder = []config.Role{config.ControlPlane, config.Etcd, config.Worker}

// Load reads an Ansible inventory with kubespray's groups and variables, and the group_vars
// and host_vars beside it. The control planes come first, in the inventory's order.
func Load(path string) (*config.Config, error) {
	inv, err := read(path)
	if err != nil {
		return nil, err
	}
	return inv.config()
}

type inventory struct {
	*ansible.Inventory
	path string
}

func read(path string) (inventory, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return inventory{}, fmt.Errorf("%s is a directory: name the inventory file inside it", path)
	}
	text, err := textfile.Read(path, ansible.MaxFileSize)
	if err != nil {
		return inventory{}, err
	}
	parsed, err := ansible.Parse(path, text)
	return inventory{parsed, path}, err
}

// config converts the inventory, with the changes made so far.
func (inv inventory) config() (*config.Config, error) {
	r, err := inv.reader()
	if err != nil {
		return nil, err
	}
	names, hosts := r.hosts()
	r.noteHostsWithoutRole(names)
	if len(hosts) == 0 {
		r.fail(ansible.Place{File: inv.path}, "no host is in any of the groups kube_control_plane, kube_node and etcd")
		return nil, errors.Join(append(r.notes, r.errs...)...)
	}
	c := config.Defaults()
	c.Path, c.Source, c.Inventory, c.Hosts = r.path, source{}, true, hosts
	r.cluster(c, names)
	c.ShareSSH()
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
		for _, role := range roleOrder {
			known := roleGroups[role]
			if slices.Contains(lists.Map(known, stem), stem(name)) && !slices.Contains(known, name) {
				r.note(ansible.Place{File: inv.path}, "the group %s gives no role: kubespray knows it as %s",
					redact.Quote(name), known[0])
			}
		}
	}
	return r, nil
}

// stem is a group's name without what is easily mistyped: case, separators and a plural.
func stem(group string) string {
	return strings.TrimSuffix(strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(group)), "s")
}

// hosts reads the hosts that have a role. names has the name of each in the inventory.
func (r *reader) hosts() (names []string, hosts []config.Host) {
	roles, positions := map[string][]config.Role{}, map[string]int{}
	for _, role := range roleOrder {
		for i, name := range r.inv.Members(roleGroups[role]...) {
			if roles[name] == nil {
				names = append(names, name)
			}
			if roles[name] = append(roles[name], role); role == config.Etcd {
				positions[name] = i + 1
			}
		}
	}
	named, reached := map[string]string{}, map[string]string{}
	for _, name := range names {
		h := r.host(name)
		if h.Roles = roles[name]; h.Is(config.Etcd) {
			h.EtcdName = r.memberName(name, positions[name])
		}
		at, _ := r.inv.Where(name)
		if other, taken := named[h.Name]; taken {
			r.fail(at, "%s and %s are both the node %s",
				redact.Quote(other), redact.Quote(name), redact.Quote(h.Name))
		}
		way := fmt.Sprint(config.Endpoint(h.Address, h.SSH.Port), h.SSH.Bastion, h.SSH.ProxyCommand)
		if other, taken := reached[way]; taken {
			r.note(at, "%s has the address and port of %s", redact.Quote(name), redact.Quote(other))
		}
		if config.CheckName(h.Name) != nil {
			r.note(at, "%s", r.nameProblem(name, h.Name))
		}
		named[h.Name], reached[way], hosts = name, name, append(hosts, h)
	}
	return names, hosts
}

// noteHostsWithoutRole names the hosts that are left out, in one note for those that have the same groups.
func (r *reader) noteHostsWithoutRole(taken []string) {
	var order []string
	byGroups := map[string][]string{}
	for _, name := range lists.Without(r.inv.Hosts(), append([]string{bastionName}, taken...)...) {
		groups := listed(r.inv.GroupsOf(name))
		if byGroups[groups] == nil {
			order = append(order, groups)
		}
		byGroups[groups] = append(byGroups[groups], name)
	}
	for _, groups := range order {
		at, _ := r.inv.Where(byGroups[groups][0])
		r.note(at, "kwiz leaves out %s, in %s: only the groups kube_control_plane, kube_node and etcd give a role",
			listed(byGroups[groups]), cmp.Or(groups, "no group"))
	}
}

// listed quotes the first few names, and counts the rest.
func listed(names []string) string {
	const most = 5
	text := strings.Join(lists.Map(names[:min(len(names), most)], redact.Quote), ", ")
	if len(names) > most {
		text += fmt.Sprintf(" and %d more", len(names)-most)
	}
	return text
}

func (r *reader) nameProblem(name, nodeName string) string {
	if slices.Contains(r.inv.Groups(), name) {
		return redact.Quote(name) + " is read as a host, as in Ansible: to name the group, list it under children"
	}
	return config.CheckName(nodeName).Error()
}

// memberName returns the name of a host's etcd member. It is empty where kubeadm names the members.
func (r *reader) memberName(name string, position int) string {
	if setting(r, name, config.AsIs, "etcd_deployment_type") == "kubeadm" {
		return ""
	}
	if v := r.find(name, memberVar); v.set {
		return parsed(r, v, config.Checked(config.CheckEtcdName))
	}
	return "etcd" + strconv.Itoa(position)
}

// ownPrefix marks a variable that is for kwiz alone. It outranks the one without it.
const ownPrefix = "kwiz_"
