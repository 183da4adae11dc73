package wizard

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"kwiz/engine/event"
	"kwiz/steps/op"
	"kwiz/tui/internal/form"
	"kwiz/tui/internal/look"
)

// widgetFor chooses how to ask for a Param, by what it names. It may adapt the field's help.
func (d *details) widgetFor(p op.Param, f *op.Field) (form.Field, reader) {
	if on, isSwitch := p.Value.(*bool); isSwitch {
		widget := &form.Switch{Text: f.Hint, On: *on}
		return widget, func(op.Request) ([]string, error) { return []string{strconv.FormatBool(widget.On)}, nil }
	}
	text := form.NewText(p.Text(), f.Hint)
	read := func(op.Request) ([]string, error) { return split(p, text.Text()), nil }
	switch p.Kind {
	case op.Nodes, op.CordonedNodes, op.LeavingHosts:
		return d.pickNodes(p)
	case op.Roles:
		return d.chooseRoles(p)
	case op.NewHosts:
		return text, d.readNewHosts(p, text)
	case op.Address:
		return text, d.readAddress(text, f.Hint)
	case op.NodeSelector, op.PodSelector:
		if f.Missing == "" {
			return text, readSelector(text, f.Hint)
		}
	case op.KubernetesVersion, op.EtcdVersion:
		return text, d.readVersion(p.Kind, text, read)
	case op.NewSnapshot, op.NewBackup, op.SavedSnapshot, op.LocalFile, op.Kubeconfig:
		return text, d.readFile(p, text, f)
	case op.Command:
		for _, name := range slices.Sorted(maps.Keys(d.cluster.Config().Commands)) {
			text.Placeholder = f.Hint + "; ↓ lists the configured commands"
			text.Suggestions = append(text.Suggestions, form.Option{Name: name})
		}
	}
	return text, read
}

// split takes spaces or commas between the items of a list.
func split(p op.Param, text string) []string {
	if p.IsList() {
		return strings.FieldsFunc(text, func(c rune) bool { return c == ',' || unicode.IsSpace(c) })
	}
	return nonEmpty(text)
}

func nonEmpty(text string) []string {
	if text == "" {
		return nil
	}
	return []string{text}
}

// everything is what the operator types to give a selector up. No label selector is spelled so.
const everything = "*"

// readSelector is for a selector that narrows a request.
// Once it has held any text, empty no longer means all: a slip of a key must not widen the request.
func readSelector(text *form.Text, all string) reader {
	used := false
	return func(op.Request) ([]string, error) {
		if !text.Empty() {
			used, text.Placeholder = true, "a selector, or "+everything+" for all"
		}
		switch {
		case text.Text() == everything:
			return nil, nil
		case text.Text() == "" && used:
			return nil, missingField{text, "a label selector, or " + everything + " for " + all}
		}
		return nonEmpty(text.Text()), nil
	}
}

// readVersion shows the version that is to be upgraded, and for Kubernetes suggests the mirror's, once these are known.
func (d *details) readVersion(kind op.Kind, text *form.Text, read reader) reader {
	if kind == op.KubernetesVersion {
		d.startQuery(&d.mirror, func(ctx context.Context) func() {
			versions := d.cluster.Upgrades(ctx)
			return func() {
				for _, v := range versions {
					text.Suggestions = append(text.Suggestions, form.Option{Name: v})
				}
			}
		})
	}
	return func(r op.Request) ([]string, error) {
		if now := d.versionNow(kind); now != "" {
			text.Placeholder = "now " + now
		}
		return read(r)
	}
}

func (d *details) versionNow(kind op.Kind) string {
	if kind == op.KubernetesVersion {
		return d.status.Version
	}
	var versions []string
	for _, m := range d.status.Etcd {
		if m.Version != "" && !slices.Contains(versions, m.Version) {
			versions = append(versions, m.Version)
		}
	}
	return strings.Join(versions, " and ")
}

// readFile does what a shell would for a path that starts with ~/, unless the file is the server's.
func (d *details) readFile(p op.Param, text *form.Text, f *op.Field) reader {
	if d.session.Served {
		f.Help = "a name in the server's snapshot directory"
	}
	if p.Kind == op.SavedSnapshot {
		for _, saved := range d.cluster.Snapshots() {
			text.Placeholder = "type a file, or ↓ for one that kwiz saved"
			option := form.Option{Name: saved.File, Label: look.Age(time.Since(saved.Time)) + " ago"}
			occasion := cmp.Or(saved.Occasion, filepath.Base(saved.File))
			option.Cells = []string{event.Plain(saved.Kubernetes), event.Plain(occasion)}
			text.Suggestions = append(text.Suggestions, option)
		}
	}
	return func(op.Request) ([]string, error) {
		file := text.Text()
		if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(file, "~/") && !d.session.Served {
			file = filepath.Join(home, file[1:])
		}
		return nonEmpty(file), nil
	}
}
