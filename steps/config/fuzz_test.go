package config

import (
	"strings"
	"testing"
)

// FuzzFile holds that any file gives either errors fit for a terminal, or
// hosts that are valid and can be handed to the editor.
func FuzzFile(f *testing.F) {
	f.Add(contents(f, sample))
	f.Add(oneHost + scripts + "puppet: {hiera: e, keys: [a::b]}")
	for _, layout := range layouts {
		_, text := split(layout)
		f.Add(text)
	}
	for text := range mistakes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		doc, err := parse("f", text)
		if err != nil {
			for line := range strings.SplitSeq(err.Error(), "\n") {
				if !strings.HasPrefix(line, "f:") || !Printable(strings.ReplaceAll(line, "\ufffd", "")) {
					t.Fatalf("badly formed error %q", line)
				}
			}
			return
		}
		for _, h := range doc.config.Hosts {
			must(t, CheckName(h.Name))
			must(t, CheckAddress(h.Address))
		}
		for _, edit := range []func(*document){
			func(doc *document) { doc.add(newHost.WithDefaults(), newHost.WithDefaults()) },
			func(doc *document) { doc.remove(0) },
			func(doc *document) { doc.correct(0, Host{Address: "moved", Roles: roles}, roles) },
		} {
			doc, _ := parse("f", text)
			edit(doc)
			if edited, err := doc.result(); err == nil {
				equal(t, load(t, edited).Hosts, doc.config.Hosts)
			}
		}
	})
}
