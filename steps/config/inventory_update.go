package config

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"kwiz/steps/config/internal/ansible"
)

// Add is AddHost for the configuration's file, of either kind. In an inventory,
// a host joins the groups of its roles and leaves none.
func (c *Config) Add(h Host) error {
	if !c.Inventory {
		return AddHost(c.Path, h)
	}
	if err := cmp.Or(CheckName(h.Name), CheckAddress(h.withDefaults().Address)); err != nil {
		return err
	}
	h.Roles = h.withDefaults().Roles
	return updateInventory(c.Path, func(inv inventory, before *Config) error { return inv.add(before, h) })
}

// Remove is RemoveHost for the configuration's file, of either kind.
func (c *Config) Remove(name string) error {
	if !c.Inventory {
		return RemoveHost(c.Path, name)
	}
	return updateInventory(c.Path, func(inv inventory, before *Config) error {
		if h, listed := before.Host(name); listed {
			inv.Remove(h.inventoryName())
		}
		return nil
	})
}

// Inherit gives a host that is about to take up its roles what an inventory has in store for it: the variables
// of those groups, a name for its member that no other has, and its own variables if it is there without a role.
func (c *Config) Inherit(h Host) Host {
	if listed, is := c.Host(h.Name); !c.Inventory || is && listed.has(h.Roles) || CheckName(h.Name) != nil {
		return h
	}
	inv, err := readInventory(c.Path)
	if err != nil {
		return h
	}
	_, known := inv.Where(h.inventoryName())
	if !known && h.Address == "" || inv.add(c, h) != nil {
		return h
	}
	after, err := inv.config()
	if err != nil {
		return h
	}
	heir, found := after.Host(h.Name)
	if !found {
		return h
	}
	heir.Roles, heir.SSH = h.Roles, heir.SSH.over(after.SSH)
	return heir
}

func (h Host) inventoryName() string { return cmp.Or(h.InventoryName, h.Name) }

// Lists reports whether Add has nothing to do for a host's roles.
func (c *Config) Lists(h Host) bool {
	entry, found := c.Host(h.Name)
	return found && entry.has(h.Roles) && (c.Inventory || h.has(entry.Roles))
}

func updateInventory(path string, change func(inventory, *Config) error) error {
	// A file that cannot be written is no obstacle until it needs a change.
	file, lockErr := lock(path)
	if lockErr == nil {
		defer file.unlock()
	}
	inv, err := readInventory(path)
	if err != nil {
		return err
	}
	before, err := inv.config()
	if err != nil {
		return err
	}
	if err := change(inv, before); err != nil {
		return err
	}
	invalid := inv.pinMembers(before)
	edit := inv.Edit()
	if len(edit.ByHand) == 0 {
		return nil
	}
	data, err := inv.encoding.NewEncoder().Bytes([]byte(edit.Text))
	if err = cmp.Or(invalid, edit.Err, err, lockErr); err == nil {
		err = file.replace(data)
	}
	if err != nil {
		return fmt.Errorf("%s was left as it is: %w\nby hand, %s", path, err, strings.Join(edit.ByHand, "\nthen "))
	}
	return nil
}

// pinMembers writes down the names of the members whose position in their group has changed.
func (inv inventory) pinMembers(before *Config) error {
	after, err := inv.config()
	if err != nil {
		return fmt.Errorf("the edit would make it invalid (%w)", err)
	}
	for _, old := range before.Hosts {
		if old.EtcdName == "" {
			continue
		}
		if h, stays := after.Host(old.Name); stays && h.EtcdName != old.EtcdName {
			inv.Set(h.inventoryName(), ansible.Setting{Name: "etcd_member_name", Value: old.EtcdName})
		}
	}
	return nil
}

// add writes only those of h's variables that its groups do not give it.
func (inv inventory) add(before *Config, h Host) error {
	old, listed := before.Host(h.Name)
	name := cmp.Or(old.InventoryName, h.inventoryName())
	_, known := inv.Where(name)
	for _, role := range inventoryRoles {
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
		inv.Set(name, r.sshSettings(before, name, h.SSH.over(before.SSH))...)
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
	if position := slices.Index(inv.Members(roleGroups[Etcd]...), name) + 1; position > 0 && !old.Is(Etcd) {
		given := r.memberName(name, position)
		wanted := cmp.Or(h.EtcdName, before.freeMemberName(given))
		if _, written := r.view.Var(name, "etcd_member_name"); given != "" && (wanted != given || !r.find(name, "etcd_member_name").set && (written || r.usedByAny(before, "etcd_member_name"))) {
			set("etcd_member_name", wanted)
		}
	}
	return nil
}

// groupFor names a role's group as the inventory does.
func (inv inventory) groupFor(role Role) string {
	names := roleGroups[role]
	if len(inv.Members(names[0])) == 0 && slices.Contains(inv.Groups(), names[len(names)-1]) {
		return names[len(names)-1]
	}
	return names[0]
}

// freeMemberName is the one given, or else the first etcdN after the members' count that none has.
func (c *Config) freeMemberName(given string) string {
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

func (r *reader) usedByAny(c *Config, variable string) bool {
	return slices.ContainsFunc(c.Hosts, func(h Host) bool { return r.find(h.inventoryName(), variable).set })
}

// usualName picks the spelling of a variable that the inventory uses.
func (r *reader) usualName(c *Config, names []string) string {
	return names[max(0, slices.IndexFunc(names, func(name string) bool { return r.usedByAny(c, name) }))]
}

// sshSettings make a new host reachable as wanted. They are copied as they are written
// from a host that is reached that way, so that ~/ and templates stay.
func (r *reader) sshSettings(c *Config, name string, want SSH) (settings []ansible.Setting) {
	got := r.ssh(name)
	if got == want {
		return nil
	}
	i := slices.IndexFunc(c.Hosts, func(h Host) bool { return h.SSH.over(c.SSH) == want })
	if i < 0 {
		for _, s := range []ansible.Setting{{Name: userVars[0], Value: want.User}, {Name: portVars[0], Value: int64(want.Port)}, {Name: keyVars[0], Value: want.Key}} {
			if s.Value != "" && s.Value != int64(0) {
				settings = append(settings, s)
			}
		}
		return settings
	}
	for _, variable := range slices.Concat(userVars, portVars, keyVars, argsVars, []string{sudoVar}) {
		model := r.find(c.Hosts[i].inventoryName(), variable)
		text, isScalar := ansible.Text(model.Value)
		if own, _ := ansible.Text(r.find(name, variable).Value); isScalar && text != own {
			settings = append(settings, ansible.Setting{Name: model.name, Value: model.Value})
		}
	}
	return settings
}
