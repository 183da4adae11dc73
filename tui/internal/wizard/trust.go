package wizard

import (
	"maps"
	"slices"

	"kwiz/engine/remote"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/widget"
)

// trust asks about host keys that no known-hosts file has.
type trust struct {
	*Wizard
	keys   map[string]*remote.UnknownKeyError
	back   screen.Screen
	again  func()
	scroll widget.Scroll
}

// offerKeys interrupts a screen that has met unknown host keys, or else a host that needs a secret.
// Once the keys are trusted or the secret is given, it calls again.
func (w *Wizard) offerKeys(from screen.Screen, again func()) {
	w.offer(w.cluster.UnknownKeys(), w.cluster.Secrets(), from, again)
}

func (w *Wizard) offer(
	keys map[string]*remote.UnknownKeyError, secrets []*remote.SecretError, from screen.Screen, again func(),
) {
	switch {
	case w.session.Served || !w.shell.Showing(from):
	case len(keys) > 0:
		w.shell.Show(&trust{Wizard: w, keys: maps.Clone(keys), back: from, again: again})
	case len(secrets) > 0:
		w.shell.Show(&secret{Wizard: w, wanted: secrets[0], problem: secrets[0].Problem, back: from, again: again})
	}
}

func (t *trust) accept() {
	for _, host := range slices.Sorted(maps.Keys(t.keys)) {
		if err := t.keys[host].Trust(); err != nil {
			t.shell.Notify(host + ": " + err.Error())
			return
		}
		delete(t.keys, host)
	}
	t.shell.Show(t.back)
	t.again()
}

func (t *trust) Keys() screen.Keys {
	const help = "trust all of these keys from now on"
	return screen.Keys{Table: append([]screen.Key{
		{Names: screen.On("y"), Hint: "trust", Help: help, Do: t.accept, Commits: true},
		screen.On("n", "esc").Do("do not", "continue without these hosts", func() { t.shell.Show(t.back) }),
		{Names: screen.On("enter"), Refusal: "press y or n"},
		t.quitKey(),
	}, screen.Arrows("scroll", "scroll the keys", t.scroll.Move)...)}
}

func (t *trust) Draw(f screen.Frame) screen.View {
	if f.Early {
		return screen.View{Title: "Connecting", Body: centered(f, f.Spinner(f.Now)+" Connecting to the hosts…")}
	}
	page := f.Inside(f.Width)
	var keys []string
	for _, host := range slices.Sorted(maps.Keys(t.keys)) {
		key := t.keys[host]
		names := look.Dotted(slices.Compact([]string{host, key.Address})...)
		keys = append(keys, look.Hang("", f.Strong, names, page.Width)...)
		keys = append(keys, look.Hang("  ", f.Text, key.Fingerprint, page.Width)...)
	}
	const compare = "These SSH host keys are not in known_hosts. To check them, run this on each host's console:"
	question := look.Paragraphs(
		slices.Concat(page.Say(compare),
			look.Hang("  ", f.Accent, "for key in /etc/ssh/*.pub; do ssh-keygen -lf $key; done", page.Width)),
		[]string{f.Hint("y", "trust "+look.Count(len(t.keys), "key")) + "   " + f.Hint("n", "do not")},
	)
	bottom := len(question) + look.BoxRows
	return screen.View{Title: "Unknown host keys", Body: slices.Concat(
		t.scroll.Draw(f.Theme, f.Box("Fingerprints", false), keys, f.Width, f.Height-bottom),
		look.Alert("Trust them?", f.Warn).Draw(question, f.Width, bottom),
	)}
}
