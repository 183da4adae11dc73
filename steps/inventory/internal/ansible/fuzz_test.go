package ansible

import (
	"path/filepath"
	"testing"
)

// FuzzInventory holds that any text is read or refused, and that an edit does what it says or is left to be done by hand.
func FuzzInventory(f *testing.F) {
	for seed := range 8 {
		name, files := generate(seed)
		f.Add(filepath.Ext(name), files[name])
	}
	f.Add(".yml", "a: &a {hosts: {n1: {ip: '{{ ip }}'}}}\netcd: *a")
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, extension, text string) {
		path := filepath.Join(folder, "hosts"+filepath.Ext(extension))
		inv, err := Parse(path, text)
		if err != nil || len(inv.order) == 0 {
			return
		}
		first := inv.order[0].name
		if view, err := inv.View(nil); err == nil {
			for _, name := range variableNames {
				v, _ := view.Var(first, name)
				_, _ = view.Resolve(first, v.Value) // only a panic or a hang would be wrong
			}
		}
		const joiner = "a-newcomer"
		if inv.Remove(first); inv.Join(joiner, "etcd") != nil || first == joiner {
			return
		}
		inv.Set(joiner, Setting{"ansible_host", "192.0.2.9"})
		edit := inv.Edit()
		if edit.Err != nil {
			if edit.ByHand == "" {
				t.Fatalf("%v, and nothing is said of what to do", edit.Err)
			}
			return
		}
		after, err := Parse(path, edit.Text)
		must(t, err)
		if after.hosts[first] != nil || after.hosts[joiner] == nil || len(after.hosts) != len(inv.hosts) {
			t.Errorf("without %q and with %s, it is\n%s", first, joiner, edit.Text)
		}
	})
}
