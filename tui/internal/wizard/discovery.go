package wizard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"kwiz/engine/event"
	"kwiz/steps"
	"kwiz/steps/config"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/widget"
)

// discovery shows the cluster behind a host, and the file that it would become.
type discovery struct {
	*Adopter
	seed       Seed
	from       string
	looking    query
	found      steps.Discovery
	err        error
	fileExists bool          // the file exists, and the operator has not yet said whether to replace it
	shown      bool          // what was found has been on the screen
	name       *widget.Input // while the operator is asked for one
	focus      int
	scrolls    [3]widget.Scroll
}

func (d *discovery) reload() {
	d.shown, d.name = false, nil
	d.startQuery(&d.looking, func(ctx context.Context) func() {
		found, err := d.seed.Discover(ctx)
		return func() {
			d.found, d.err = found, err
			if found.Config != nil {
				found.Config.Name = cmp.Or(d.base.Name, found.Config.Name)
				d.shell.Cluster, d.shell.Endpoint = found.Config.Name, found.Endpoint
			}
			if found.NeedsName() && d.base.Name == "" {
				d.name = widget.NewInput("")
			}
			d.offerKeys(d, d.reload)
		}
	})
}

func (d *discovery) write(overwrite bool) {
	err := d.found.Write(d.base.Path, overwrite)
	d.fileExists = errors.Is(err, fs.ErrExist)
	switch {
	case err == nil:
		d.written = &d.found
		d.shell.Quit()
	case !d.fileExists:
		d.shell.Notify(err.Error())
	}
}

func (d *discovery) file() string { return event.Plain(filepath.Base(d.base.Path)) }

func (d *discovery) nameKeys() screen.Keys {
	keep := screen.On("enter").Do("continue", "use this name", func() {
		d.base.Name = d.name.Text()
		d.found.Config.Name, d.shell.Cluster, d.name = d.base.Name, d.base.Name, nil
	})
	if config.CheckAddress(d.name.Text()) != nil {
		keep.Refusal = "type a name of letters, digits, '-', '_' and '.', such as prod"
	}
	back := backKey("name another host", func() { d.shell.Show(d.Adopter) })
	return screen.Keys{Type: d.name.Type, Table: []screen.Key{keep, back, d.quitKey()}}
}

func (d *discovery) drawNameQuestion(f screen.Frame, behind []string) []string {
	page := f.Inside(min(f.Width, 64))
	why := page.Say(`This cluster has kubeadm's default name, "kubernetes". ` +
		"Give it a name that distinguishes it from your other clusters. kwiz shows the name on every screen, " +
		"and changes nothing in the cluster.")
	input := f.Accent.Bold(true).Render("❯ ") + d.name.Draw(f.Theme, "such as prod", true, page.Width-2)
	box := f.Box("Name the cluster", true)
	box.Foot = f.Hint("enter", "continue")
	return f.Dialog(behind, box, append(why, "", input))
}

func (d *discovery) Keys() screen.Keys {
	if d.name != nil {
		return d.nameKeys()
	}
	if d.fileExists {
		replace := func() { d.write(true) }
		return screen.Keys{Table: []screen.Key{
			{Names: screen.On("y"), Hint: "replace", Help: "replace the file", Do: replace, Commits: true},
			screen.On("n", "esc").Do("keep", "keep the file as it is", func() { d.fileExists = false }),
			{Names: screen.On("enter"), Refusal: "press y or n"},
			d.quitKey(),
		}}
	}
	hint := "write " + look.Shorten(d.file(), 20)
	write := screen.On("enter").Do(hint, "write the configuration", func() { d.write(d.base.Overwrite) })
	again := screen.On("r").Do("again", "look again", d.reload)
	switch {
	case d.looking.open():
		write.Refusal, again.Refusal = "kwiz is still reading", "kwiz is still reading"
	case d.found.Config == nil:
		write.Refusal = "no cluster was found: esc goes back"
	default:
		write.Commits = true
	}
	back := backKey("name another host", func() { d.looking.drop(); d.shell.Show(d.Adopter) })
	tab := screen.On("tab", "shift+tab").Move("pane", "go to the next pane", func(by int) {
		panes := 2 + min(1, len(d.found.Findings))
		d.focus = (d.focus + by + panes) % panes
	})
	tab.Refusal = write.Refusal
	arrows := screen.Arrows("scroll", "scroll the pane", d.scrolls[d.focus].Move)
	return screen.Keys{Table: append([]screen.Key{write, back, again, d.quitKey(), tab}, arrows...)}
}

func (d *discovery) Draw(f screen.Frame) screen.View {
	view, page := screen.View{Title: "Discovery"}, f.Inside(f.Width)
	trouble := func(rows []string) []string {
		return d.scrolls[d.focus].Draw(f.Theme, look.Alert("No cluster was found", f.Bad), rows, f.Width, f.Height)
	}
	switch {
	case d.looking.open() || f.Early && !d.shown:
		what := "Looking for the cluster of " + look.Shorten(event.Plain(d.from), f.Width/3)
		view.Body = centered(f, busy(f, &d.looking, what), f.Dim.Render("its nodes, etcd's members, and SSH to each"))
	case d.err != nil:
		view.Body = trouble(page.Trouble(d.err.Error()))
	case d.found.Config == nil:
		view.Body = trouble(page.Findings(d.found.Findings))
	default:
		hosts := len(d.found.Config.Hosts)
		view.Vitals = f.Gauges([]event.Gauge{{Name: "SSH", Healthy: hosts - len(d.found.Problems), Total: hosts}})
		view.Body, d.shown = d.drawPanes(f), true
	}
	if d.name != nil {
		view.Body = d.drawNameQuestion(f, view.Body)
	}
	if d.fileExists && !f.Early {
		rows := []string{
			"", " " + f.Strong.Render(look.Shorten(d.file(), f.Width/2)) + " exists already. ",
			"", " " + f.Hint("y", "replace it") + "   " + f.Hint("n", "keep it") + " ", "",
		}
		view.Body = f.Dialog(view.Body, look.Alert("Replace it?", f.Warn), rows)
	}
	return view
}

func (d *discovery) drawPanes(f screen.Frame) []string {
	page, found := f.Inside(f.Width), d.found
	pane := func(index int, title, note string, rows []string, height int) []string {
		box := f.Box(title, index == d.focus)
		box.Note = f.Dim.Render(note)
		return d.scrolls[index].Draw(f.Theme, box, rows, f.Width, height)
	}
	var file, findings []string
	for line := range strings.Lines(found.Text()) {
		setting, remark, remarked := strings.Cut(event.Plain(strings.TrimRight(line, "\n")), "# ")
		if remarked {
			setting += f.Dim.Render("# " + remark)
		}
		file = append(file, setting)
	}
	if rows := page.Findings(found.Findings); len(rows) > 0 {
		note := describe.FindingCount(found.Findings)
		findings = pane(2, "Findings", note, rows, look.BoxRows+min(len(rows), f.Height/4))
	}
	table, rest := page.Discovered(found), f.Height-len(findings)
	top := min(len(table)+look.BoxRows, rest*3/5)
	return slices.Concat(
		pane(0, fmt.Sprintf("Hosts (%d)", len(found.Config.Hosts)), describe.Shape(found), table, top),
		pane(1, d.file(), "not written yet", file, rest-top),
		findings,
	)
}
