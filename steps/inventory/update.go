package inventory

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"kwiz/steps/config"
	"kwiz/steps/internal/atomicfile"
	"kwiz/steps/internal/lists"
	"kwiz/steps/inventory/internal/ansible"
)

// source is the config.Source of an inventory.
type source struct{}

func (source) Load(path string) (*config.Config, error) { return Load(path) }

// Add puts h into the groups of its roles, and takes it out of none.
func (source) Add(path string, h config.Host) error {
	if err := cmp.Or(config.CheckName(h.Name), config.CheckAddress(h.WithDefaults().Address)); err != nil {
		return err
	}
	h.Roles = h.WithDefaults().Roles
	return update(path, func(inv inventory, before *config.Config) error { return inv.add(before, h) })
}

func (source) Remove(path, name string) error {
	return update(path, func(inv inventory, before *config.Config) error {
		if h, listed := before.Host(name); listed {
			inv.Remove(h.NameInInventory())
		}
		return nil
	})
}

// Inherit gives h the roles that its groups imply, the variables of its new groups, an unused name for its etcd
// member, and its own variables if the inventory lists it without a role.
func (source) Inherit(c *config.Config, h config.Host) config.Host {
	inv, err := read(c.Path)
	if err != nil || config.CheckName(h.Name) != nil {
		return h
	}
	h.Roles = inv.impliedRoles(h)
	_, known := inv.Where(h.NameInInventory())
	if c.Lists(h) || !known && h.Address == "" || inv.add(c, h) != nil {
		return h
	}
	after, err := inv.config()
	if err != nil {
		return h
	}
	added, found := after.Host(h.Name)
	if !found {
		return h
	}
	added.Roles, added.SSH = h.Roles, added.SSH.Over(after.SSH)
	return added
}

// impliedRoles adds to h's roles those that come with the groups which give it them. With kube_control_plane as a
// child of etcd, a control plane is a member too.
func (inv inventory) impliedRoles(h config.Host) []config.Role {
	rolesOf := func(group string) []config.Role {
		return lists.Filter(roleOrder, func(role config.Role) bool {
			return slices.ContainsFunc(roleGroups[role], func(outer string) bool { return inv.IsWithin(group, outer) })
		})
	}
	var own []string
	if _, known := inv.Where(h.NameInInventory()); known {
		own = inv.GroupsOf(h.NameInInventory())
	}
	roles := slices.Clone(h.Roles)
	for _, role := range h.Roles {
		giving := lists.Filter(own, func(group string) bool { return slices.Contains(rolesOf(group), role) })
		if len(giving) == 0 {
			giving = []string{inv.groupFor(role)}
		}
		for _, group := range giving {
			roles = append(roles, rolesOf(group)...)
		}
	}
	return lists.Distinct(roles)
}

func update(path string, change func(inv inventory, before *config.Config) error) error {
	return atomicfile.Update(path, func() (edit atomicfile.Edit, _ error) {
		inv, err := read(path)
		if err != nil {
			return edit, err
		}
		before, err := inv.config()
		if err != nil {
			return edit, err
		}
		if err := change(inv, before); err != nil {
			return edit, err
		}
		invalid := inv.pinMembers(before)
		edit = inv.Edit()
		edit.Err = cmp.Or(invalid, edit.Err)
		return edit, nil
	})
}

// pinMembers writes down the names of the members whose position in their group has changed.
func (inv inventory) pinMembers(before *config.Config) error {
	after, err := inv.config()
	if err != nil {
		return fmt.Errorf("the edit would make the inventory invalid (%w)", err)
	}
	for _, old := range before.Hosts {
		if old.EtcdName == "" {
			continue
		}
		if h, stays := after.Host(old.Name); stays && h.EtcdName != old.EtcdName {
			inv.Set(h.NameInInventory(), ansible.Setting{Name: memberVar, Value: old.EtcdName})
		}
	}
	return nil
}

// add puts h into its groups, and sets those of its variables that the groups do not give it.
func (inv inventory) add(before *config.Config, h config.Host) error {
	old, listed := before.Host(h.Name)
	name := cmp.Or(old.InventoryName, h.NameInInventory())
	_, known := inv.Where(name)
	for _, role := range roleOrder {
		if h.Is(role) && !slices.Contains(inv.Members(roleGroups[role]...), name) {
			if err := inv.Join(name, inv.groupFor(role)); err != nil {
				return err
			}
		}
	}
	r, err := inv.reader()
	if err != nil {
		return err
	}
	set := func(variable string, value any) { inv.Set(name, ansible.Setting{Name: variable, Value: value}) }
	if h.Address != "" && r.address(name) != h.Address {
		set(r.usualName(before, addressVars), h.Address)
	}
	if !known {
		inv.Set(name, r.sshSettings(before, name, h.SSH.Over(before.SSH))...)
	}
	for _, ip := range h.NodeIPs {
		variable := "ip"
		if strings.Contains(ip, ":") {
			variable = "ip6"
		}
		if !listed && !r.find(name, variable).set && r.usedByAny(before, variable) {
			set(variable, ip)
		}
	}
	position := slices.Index(inv.Members(roleGroups[config.Etcd]...), name) + 1
	if position == 0 || old.Is(config.Etcd) {
		return nil
	}
	given := r.memberName(name, position)
	wanted := cmp.Or(h.EtcdName, freeMemberName(before, given))
	_, written := r.view.Var(name, memberVar)
	expected := !r.find(name, memberVar).set && (written || r.usedByAny(before, memberVar))
	if given != "" && (wanted != given || expected) {
		set(memberVar, wanted)
	}
	return nil
}

// groupFor names a role's group as the inventory does.
func (inv inventory) groupFor(role config.Role) string {
	names := roleGroups[role]
	if len(inv.Members(names[0])) == 0 && slices.Contains(inv.Groups(), names[len(names)-1]) {
		return names[len(names)-1]
	}
	return names[0]
}

// freeMemberName returns the given name if no member has it, or else the first free etcdN above their count.
func freeMemberName(c *config.Config, given string) string {
	taken := map[string]bool{}
	for _, h := range c.Hosts {
		if h.EtcdName != "" {
			taken[h.EtcdName] = true
		}
	}
	for n := len(taken) + 1; taken[given]; n++ {
		given = "etcd" + strconv.Itoa(n)
	}
	return given
}

func (r *reader) usedByAny(c *config.Config, variable string) bool {
	return slices.ContainsFunc(c.Hosts, func(h config.Host) bool { return r.find(h.NameInInventory(), variable).set })
}

// usualName picks the spelling of a variable that the inventory uses.
func (r *reader) usualName(c *config.Config, names []string) string {
	return names[max(0, slices.IndexFunc(names, func(name string) bool { return r.usedByAny(c, name) }))]
}

// sshSettings returns the variables that give a new host the wanted SSH settings. If another host has
// those settings, its variables are copied as they are written, so that ~/ and {{ name }} stay.
func (r *reader) sshSettings(c *config.Config, name string, want config.SSH) (settings []ansible.Setting) {
	got := r.ssh(name)
	if got == want {
		return nil
	}
	i := slices.IndexFunc(c.Hosts, func(h config.Host) bool { return h.SSH.Over(c.SSH) == want })
	if i < 0 {
		settings = []ansible.Setting{
			{Name: userVars[0], Value: want.User},
			{Name: portVars[0], Value: int64(want.Port)},
			{Name: keyVars[0], Value: want.Key},
		}
		return slices.DeleteFunc(settings, func(s ansible.Setting) bool { return s.Value == "" || s.Value == int64(0) })
	}
	for _, variable := range slices.Concat(userVars, portVars, keyVars, argsVars, []string{sudoVar}) {
		template := r.find(c.Hosts[i].NameInInventory(), variable)
		text, isScalar := ansible.Text(template.Value)
		if own, _ := ansible.Text(r.find(name, variable).Value); isScalar && text != own {
			settings = append(settings, ansible.Setting{Name: template.name, Value: template.Value})
		}
	}
	return settings
}
