package steps

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"kwiz/steps/config"
	"kwiz/steps/op"
)

// What a descriptor leaves out must not fail silently.
func TestEveryOperationIsFullyDescribed(t *testing.T) {
	cfg := &config.Config{Hosts: []config.Host{{Name: "cp1", Roles: []config.Role{config.ControlPlane}}}}
	names, keys := map[string]bool{}, "fghjklmoqrGK" // the wizard's own
	for _, operation := range Operations {
		r := operation.New()
		info := r.Info()
		if names[info.Name] || info.Short == "" || !strings.Contains(info.Example, "kwiz "+info.Name) {
			t.Errorf("%q needs a name of its own, a short help and an example", info.Name)
		}
		if strings.Contains(keys, info.Menu.Key) {
			t.Errorf("%s needs a key of its own, not %q", info.Name, info.Menu.Key)
		}
		names[info.Name], keys = true, keys+info.Menu.Key
		if info.Lock == 0 || info.Menu.Title == "" || info.Menu.Summary == "" || !slices.Contains(op.MenuGroups, info.Menu.Group) {
			t.Errorf("%s needs a lock, and a menu entry in one of the groups", info.Name)
		}
		var asked []op.Param
		for _, field := range r.Form(cfg) {
			asked = append(asked, r.ParamOf(field))
		}
		for _, p := range r.Params() {
			if p.Arg != "" && !slices.ContainsFunc(asked, func(o op.Param) bool { return o.Value == p.Value }) {
				t.Errorf("%s: the form does not ask for %s", info.Name, p.Arg)
			}
			if p.Session && (p.Kind == op.LocalFile || p.Kind == op.CopiedFiles || p.Kind == op.Kubeconfig) {
				t.Errorf("%s: a session could pass --%s", info.Name, p.Flag)
			}
		}
	}
}

// A value that a journal drops would be missing from a resumed run, and a command under another key would not be redacted.
func TestEveryOptionSurvivesTheJournal(t *testing.T) {
	for _, operation := range Operations {
		for i := range operation.New().Params() {
			r := operation.New()
			p := r.Params()[i]
			for _, value := range []string{"7", "7s", "true", "false"} {
				if p.Set(value) == nil && p.Text() != "" {
					break
				}
			}
			text, err := json.Marshal(r)
			back, decodeErr := op.Decode(text, Operations)
			if err != nil || decodeErr != nil || p.Text() == "" || !slices.Equal(back.Args(), r.Args()) {
				t.Errorf("%q comes back from %s as %q: %v, %v", r.Args(), text, back.Args(), err, decodeErr)
			}
			if p.Kind == op.Command && !strings.Contains(string(text), `"command":"7"`) {
				t.Errorf("%s: --%s is kept as %s", r.Name(), p.Flag, text)
			}
		}
	}
}
