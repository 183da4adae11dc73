package wizard

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"kwiz/steps"
	"kwiz/steps/config"
	"kwiz/steps/op"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/form"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
)

// Adoption is a request to write a configuration from a running cluster.
type Adoption struct {
	From       string // [USER@]HOST[:PORT]; empty to ask for it
	SSH        config.SSH
	Name       string // empty for the cluster's own
	Path       string
	Overwrite  bool
	Invocation []string // the words that start kwiz with that file
}

// Seed is a cluster of which one host is known.
type Seed interface {
	Cluster
	Discover(context.Context) (steps.Discovery, error)
	Close()
}

// Adopter is the session of an operator who has no configuration yet, and its first screen: the form for SSH.
type Adopter struct {
	*Wizard
	base    Adoption
	open    func(Adoption) (Seed, error)
	seeds   []Seed
	written *steps.Discovery

	form               form.Form
	host, key, bastion *form.Text
}

// Adopt asks where the cluster is, unless the request says.
func Adopt(ctx context.Context, shell *screen.Shell, r Adoption, open func(Adoption) (Seed, error)) *Adopter {
	shell.Cluster = "new cluster"
	a := &Adopter{
		Wizard: &Wizard{ctx: ctx, shell: shell}, base: r, open: open,
		host:    form.NewText(r.From, "ops@192.0.2.11, or a name from ~/.ssh/config"),
		key:     form.NewText(r.SSH.Key, "those of your agent, and in ~/.ssh"),
		bastion: form.NewText(r.SSH.Bastion, "none"),
	}
	a.form.Rows = []form.Row{
		{Label: "Control plane", Field: a.host, Help: "[USER@]HOST[:PORT]: root, or a user with sudo"},
		{Label: "SSH key", Field: a.key, Help: "a private key file"},
		{Label: "Bastion", Field: a.bastion, Help: "[USER@]HOST[:PORT] to jump through"},
	}
	shell.Show(a)
	if r.From != "" {
		a.submit()
	}
	return a
}

// Close closes the connections, and returns what is to stay in the scrollback.
func (a *Adopter) Close(p describe.Page) (rows []string, written bool) {
	for _, seed := range a.seeds {
		seed.Close()
	}
	if a.written == nil {
		return p.Say("Nothing was written. Start again with kwiz init, or try kwiz demo."), false
	}
	return p.Adopted(*a.written, a.base.Path, a.base.Invocation), true
}

func (a *Adopter) request() Adoption {
	r := a.base
	r.From, r.SSH.Key, r.SSH.Bastion = a.host.Text(), a.key.Text(), a.bastion.Text()
	return r
}

func (a *Adopter) submit() {
	r := a.request()
	if r.From == "" {
		a.form.Focus(a.host)
		a.shell.Notify("still needed: a control plane")
		return
	}
	seed, err := a.open(r)
	if err != nil {
		a.shell.Notify(err.Error())
		return
	}
	a.cluster, a.seeds = seed, append(a.seeds, seed)
	found := &discovery{Adopter: a, seed: seed, from: r.From}
	a.shell.Show(found)
	found.reload()
}

// Keys are those of the form.
func (a *Adopter) Keys() screen.Keys {
	keys := a.form.Keys()
	keys.Table = slices.Concat(
		[]screen.Key{screen.On("enter").Do("discover", "look for the cluster; nothing changes on it", a.submit)},
		keys.Table,
		[]screen.Key{screen.On("esc", "ctrl+c").Do("quit", "leave kwiz", a.shell.Quit)},
	)
	return keys
}

var logo = []string{
	"█  ▄▀  █     █  ▀  ▀▀▀▀█",
	"█▄▀    █  ▄  █  █    ▄▀ ",
	"█ ▀▄   ▀▄▀ ▀▄▀  █  ▄█▄▄▄",
}

// Draw greets, as far as there is room, and sets the form below.
func (a *Adopter) Draw(f screen.Frame) screen.View {
	const widest = 80
	width := min(f.Width, widest)
	page := f.Inside(width)
	centred := func(rows ...string) []string {
		for i, row := range rows {
			rows[i] = strings.Repeat(" ", max(0, width-look.Width(row))/2) + row
		}
		return rows
	}
	var mark []string
	for _, row := range logo {
		mark = append(mark, f.Accent.Render(row))
	}
	greeting := centred(f.Strong.Render("Name one control plane, and kwiz finds the rest."),
		f.Dim.Render("It only reads, and asks before it writes a file."))
	asking := a.form.Draw(f.Theme, f.Box("Connect to a cluster", true), width, len(a.form.Rows)+look.BoxRows)

	r := a.request()
	box, below := f.Box("Other ways to start", false), look.Columns([][]string{
		{f.Accent.Render("kwiz -i hosts.ini"), f.Dim.Render("work from an Ansible inventory")},
		{f.Accent.Render("kwiz -c FILE"), f.Dim.Render("use a configuration elsewhere")},
		{f.Accent.Render("kwiz demo"), f.Dim.Render("practise on a simulated cluster")},
	})
	height := len(below) + look.BoxRows
	if r.From != "" {
		box, below = f.Box("As a command", false), look.Hang(f.Dim.Render("$")+" ", f.Text, r.command(), page.Width)
	}
	rows := look.Paragraphs(greeting, append(asking, box.Draw(below, width, height)...))
	if len(rows)+len(mark)+1 <= f.Height {
		rows = look.Paragraphs(centred(mark...), rows)
	}
	for i, row := range rows {
		rows[i] = strings.Repeat(" ", (f.Width-width)/2) + row
	}
	return screen.View{Title: "Welcome", Body: append(make([]string, max(0, f.Height-len(rows))/2), rows...)}
}

func (r Adoption) command() string {
	words := append(slices.Clone(r.Invocation), "init", "--from", r.From)
	for _, flag := range [][2]string{
		{"--user", r.SSH.User},
		{"--port", strings.TrimPrefix(strconv.Itoa(r.SSH.Port), "0")},
		{"--key", r.SSH.Key},
		{"--known-hosts", r.SSH.KnownHosts},
		{"--bastion", r.SSH.Bastion},
		{"--proxy-command", r.SSH.ProxyCommand},
		{"--ssh-config", r.SSH.Config},
		{"--sudo-password-command", r.SSH.SudoPasswordCommand},
		{"--name", r.Name},
	} {
		words = append(words, op.FlagArgs(flag[0], flag[1])...)
	}
	return shellescape.QuoteCommand(append(words, "--yes"))
}
