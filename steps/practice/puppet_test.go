package practice

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps"
	"kwiz/steps/config"
	"kwiz/steps/op"
)

// Hosts with a Puppet agent, whose state is in these files.
const (
	puppetSettings = "/etc/puppet/settings" // as puppet-agent prints them; a host without the file has no agent
	puppetLock     = "/var/puppet/disabled.lock"
	puppetRunning  = "/var/puppet/run.lock"
	puppetCatalog  = "/var/puppet/catalog.json"
	operatorLock   = `{"disabled_message":"ask Kim"}`
)

func init() {
	probe := scripts["probe"]
	scripts["probe"] = func(c call) error { c.printIf(c.file(puppetSettings) != nil, "puppet"); return probe(c) }
	scripts["puppet-agent"] = instant(call.puppetAgent)
	scripts["puppet-lock"] = instant(call.puppetLock)
	scripts["puppet-busy"] = instant(func(c call) { c.print("%s", c.files[puppetRunning]) })
	scripts["puppet-report"] = call.nothing
	scripts["send"] = instant(func(c call) { _, _ = c.out.Write(c.files[c.args[0]]) })
}

func (c call) puppetAgent() {
	if c.files[puppetSettings] != nil {
		c.print("hostcert /var/puppet/own.pem\n%s", c.files[puppetSettings])
		c.printIf(c.files[puppetCatalog] != nil, "catalog %s", puppetCatalog)
		c.printIf(c.files[puppetLock] != nil, "disabled %s", c.files[puppetLock])
	}
}

func (c call) puppetLock() {
	switch verb, text := c.args[0], c.args[2]; {
	case verb == "disable" && c.files[puppetLock] == nil:
		c.files[puppetLock] = []byte(text)
	case verb == "enable" && string(c.files[puppetLock]) == text:
		delete(c.files, puppetLock)
	}
	c.printIf(c.files[puppetLock] != nil, "disabled %s", c.files[puppetLock])
}

func (r *rig) installPuppet() {
	for _, m := range r.machines {
		m.put(puppetSettings, []byte("noop false"))
	}
}

// disabledOn checks which hosts have their agents disabled.
func (r *rig) disabledOn(want ...string) {
	r.Helper()
	var got []string
	for _, m := range r.machines {
		if m.file(puppetLock) != nil {
			got = append(got, m.name)
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		r.Errorf("Puppet is disabled on %v, want %v", got, want)
	}
}

// requireDisabledForChanges fails the test if a host is changed while its agent is enabled, or Puppet is run while not.
func (r *rig) requireDisabledForChanges() {
	changes := strings.Fields("job hook install write place park reset reboot service recertify repoint restart-kubelet tune")
	r.intercept = func(name string, cmd remote.Command, run func() error) error {
		isLast := cmd.Name == "service" && cmd.Args[0] == "reload" // it only drops kwiz's own drop-in, after the work
		if slices.Contains(changes, cmd.Name) && !isLast {
			stdin, _ := io.ReadAll(cmd.Stdin)
			_, _ = cmd.Stdin.(io.Seeker).Seek(0, io.SeekStart)
			if enabled := r.machine(name).file(puppetLock) == nil; enabled != bytes.Contains(stdin, []byte("puppet agent")) {
				r.Errorf("%s: %s %v ran with Puppet enabled: %t", name, cmd.Name, cmd.Args, enabled)
			}
		}
		return run()
	}
}

func TestNoOperationChangesAHostBesidePuppet(t *testing.T) {
	for _, s := range allSweeps() {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			s.afresh(t, func(r *rig, request op.Request) {
				r.installPuppet()
				r.requireDisabledForChanges()
				r.run(request, event.Done)
				r.disabledOn()
			})
		})
	}
}

func TestWorkOnTheAPIAloneLeavesPuppetAlone(t *testing.T) {
	for _, operation := range steps.Operations {
		if info := operation.New().Info(); info.APIOnly || info.Lock == op.ReadOnly {
			virtually(t, Options{Workers: 2}, func(r *rig) {
				r.installPuppet()
				r.intercept = func(name string, cmd remote.Command, run func() error) error {
					if strings.HasPrefix(cmd.Name, "puppet") {
						r.Errorf("%s ran %s on %s", info.Name, cmd.Name, name)
					}
					return run()
				}
				r.run(r.sample(operation, func(choices ...string) string { return choices[min(1, len(choices)-1)] }), event.Done)
			})
		}
	}
}

func TestPuppetIsEnabledHoweverARunEnds(t *testing.T) {
	for _, ending := range []op.Request{resume, abort} {
		virtually(t, Options{Workers: 2}, func(r *rig) {
			r.installPuppet()
			r.machine("w2").put(puppetLock, []byte(operatorLock))
			r.once("cp1", "job", failWith(1, "error: timed out"))
			r.run(upgrade("v1.33.5"), event.Failed)
			r.disabledOn("w2")

			r.crashIn(upgrade("v1.33.5"), "cp2", "install")
			r.disabledOn("cp1", "cp2", "cp3", "w1", "w2")
			r.run(ending, event.Done)
			r.disabledOn("w2")
			if lock := string(r.machine("w2").file(puppetLock)); lock != operatorLock {
				r.Errorf("w2's lock is now %s", lock)
			}
		})
	}
}

func TestPuppetIsEnabledAfterACreateThatFailed(t *testing.T) {
	virtually(t, Options{Workers: 1, Bare: true, Stumble: true}, func(r *rig) {
		r.installPuppet()
		r.run(plainCreate, event.Failed)
		r.disabledOn()
	})
}

func TestAPuppetRunInProgressIsAwaited(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.installPuppet()
		w1, request := r.machine("w1"), on("node reboot", "w1")
		w1.put(puppetRunning, []byte("4711"))
		run := r.start(r.plan(request), request, engine.Unattended)
		r.await(run, func(e event.Event) bool { return e.Wait != nil && strings.Contains(e.Wait.Seen, "4711") })
		time.Sleep(time.Minute) // of the virtual clock
		r.has("cp1 cp2 cp3 w1 w2", allControlPlanes, "")
		r.disabledOn("w1")
		w1.put(puppetRunning, nil)
		r.ends(run, event.Done)
	})
}

func TestAnOperatorsCommandCanRunPuppet(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.installPuppet()
		r.configure("hooks: {beforeNode: {run: sync, on: host}, afterNode: {run: puppet agent -t, on: host}}")
		r.requireDisabledForChanges()
		r.run(on("node reboot", "w1", "--run=puppet agent -t"), event.Done)
	})
}

func TestPuppetIsDisabledOnAHostFromItsProvisionToItsDeprovision(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.installPuppet()
		r.configure(`hooks: {provision: echo 10.77.0.24, deprovision: "true"}`)
		r.requireDisabledForChanges()
		request := on("node replace", "w1", "w4")
		run := r.start(r.plan(request), request, engine.Unattended)
		enabled := r.await(run, func(e event.Event) bool { return e.Type == event.StepEnd && e.Step == "enable-puppet/w1/enable-puppet" })
		if destroyed := r.await(run, func(e event.Event) bool { return e.Step == "deprovision/w1/deprovision" }); destroyed.Seq < enabled.Seq {
			r.Error("w1 was destroyed before its agent was enabled")
		}
		r.ends(run, event.Done)
		r.disabledOn()
	})
}

func TestABrokenPuppetDoesNotHoldWorkBack(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.installPuppet()
		r.once("w1", "puppet-agent", failWith(1, "Error: Could not parse puppet.conf"))
		request := on("node reboot", "w1")
		plan := r.plan(request)
		if !slices.ContainsFunc(plan.Findings, func(f event.Finding) bool { return f.ID == "unchecked" && f.Object == "w1" }) {
			r.Errorf("the findings are %+v", plan.Findings)
		}
		r.ends(r.start(plan, request, engine.Unattended), event.Done)
	})
}

func TestAPinnedVersionIsRefused(t *testing.T) {
	const pinned = `{"resources":[{"type":"Package","title":"kubelet","parameters":{"ensure":"1.33.5-1.1"}}]}`
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.installPuppet()
		r.machine("w2").put(puppetCatalog, []byte(pinned))
		r.machine("w4").put(puppetCatalog, []byte(pinned))
		r.refuses(upgrade("v1.34.3"), "puppet-pinned:w2")
		r.refuses(add("w4"), "puppet-pinned:w4")
		r.run(upgrade("v1.33.5"), event.Done)
	})
}

func TestAnAgentThatWouldApplyNothingIsRefused(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.externalize()
		r.installPuppet()
		r.machine("e1").put(puppetSettings, []byte("noop true"))
		r.machine("cp2").put(puppetLock, []byte(operatorLock))
		r.machine("e4").put(puppetSettings, []byte("use_cached_catalog true"))
		request := add("e4", config.Etcd)
		r.refuses(request, "puppet-noop:e1", "puppet-cached:e4", "puppet-disabled:cp2")

		request = allowing(request, "puppet-noop", "puppet-cached", "puppet-disabled")
		r.refuses(request, "puppet-cached:e4")
		r.machine("e4").put(puppetSettings, []byte("noop false"))
		r.run(request, event.Done)
		for name, want := range map[string]bool{"e1": false, "cp2": false, "e2": true, "e4": true, "cp1": true} {
			if ran := len(r.machine(name).hooks) > 0; ran != want {
				r.Errorf("Puppet ran on %s: %t", name, ran)
			}
		}
		r.disabledOn("cp2")
	})
}
