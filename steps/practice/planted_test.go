package practice

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"kwiz/engine"
	"kwiz/engine/event"
)

func TestAHookCannotPrintWhatKwizKnowsToBeSecret(t *testing.T) {
	t.Setenv("API_TOKEN", "Planted-inherited")
	t.Setenv("FROM_A_HOST", "Planted-proxy")
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.locked(func() {
			r.machine("cp1").files[proxyFile] = []byte("Environment=HTTPS_PROXY=http://ops:Planted%%2Dproxy@p.invalid")
		})
		r.configure(`hooks: {before: 'echo "$API_TOKEN and $FROM_A_HOST"; exit 1'}`)
		request := on("node reboot", "w1")
		run := r.start(r.plan(request), request, engine.Unattended)
		output := r.ends(run, event.Failed).Failure.Output
		if !slices.Equal(output, []string{"[redacted] and [redacted]"}) {
			r.Errorf("the hook is recorded to have printed %q", output)
		}
		record, _ := json.Marshal(slices.Collect(run.Journal().After(0)))
		if strings.Contains(string(record), "Planted") {
			r.Errorf("a secret is in %s", record)
		}
	})
}

func TestANameThatLooksLikeATokenIsRecordedWhole(t *testing.T) {
	for _, name := range []string{"node01.internalservices", "node01.internalservices.example"} {
		virtually(t, Options{Workers: 2}, func(r *rig) {
			request := with(add("w4"), name)
			r.locked(func() { r.machine("w4").name = name })
			r.do(request)

			request = on("drain", name)
			run := r.start(r.plan(request), request, engine.Unattended)
			r.ends(run, event.Done)
			record, _ := json.Marshal(slices.Collect(run.Journal().After(0)))
			text := string(record)
			if strings.Contains(text, event.Redacted) || !strings.Contains(text, `"object":"`+name+`"`) {
				r.Errorf("the record is %s", text)
			}
		})
	}
}
