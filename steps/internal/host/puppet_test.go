package host

import (
	"fmt"
	"strings"
	"testing"

	"kwiz/steps/internal/release"
)

const (
	disabledLock = "/var/puppet/disabled.lock"
	lastReport   = "/var/puppet/report.yaml"
	operatorLock = `{"disabled_message":"ask Kim"}`
)

var agent = Puppet{disabledLock: disabledLock, lastReport: lastReport}

// stubPuppet has the agent print its paths, and more settings.
func stubPuppet(more ...string) func(*sandbox) {
	return func(s *sandbox) {
		settings := append([]string{
			"hostcert = ./var/puppet/own.pem", "agent_disabled_lockfile = ." + disabledLock,
			"resourcefile = ./var/puppet/resources.txt", "client_datadir = ./var/puppet",
		}, more...)
		s.quietStub("/tools/puppet", "printf '%s\\n' '"+strings.Join(settings, "' '")+"'")
	}
}

var puppetCases = []scriptCase{
	{
		scripts: "puppet-agent probe", name: "a host without Puppet", realOnly: true,
		call: func(c *caller) {
			found, surveyErr := c.Survey(c.ctx)
			p, err := c.Puppet(c.ctx)
			c.note(surveyErr, found.HasPuppet, p.Installed(), err)
		},
		want: "false | false",
	},
	{
		scripts: "puppet-agent probe", name: "settings and an operator's message", realOnly: true,
		before: tree{disabledLock: operatorLock}, arrange: stubPuppet("noop = true", "use_cached_catalog = false"),
		call: func(c *caller) {
			found, surveyErr := c.Survey(c.ctx)
			p, err := c.Puppet(c.ctx)
			c.note(surveyErr, found.HasPuppet, p.Installed(), p.Noop, p.UseCachedCatalog, p.Disabled, err)
		},
		want: "true | true | true | false | {false true ask Kim}",
	},
	{
		scripts: "puppet-agent", name: "files are known by path and in any case", realOnly: true, arrange: stubPuppet(),
		before: tree{
			"/var/puppet/resources.txt":   "file[/srv/etcd/e1.pem]\nconcat_file[/srv/etcd.env]\nfile[etcd-config]\nservice[/srv/etcd]\n",
			"/var/puppet/catalog/e1.json": `{"resources":[{"type":"File","title":"etcd-config","parameters":{"path":"/srv/default/etcd"}}]}`,
		},
		call: func(c *caller) {
			p, err := c.Puppet(c.ctx)
			catalog, catalogErr := c.PuppetCatalog(c.ctx, p)
			c.note(err, catalogErr, len(catalog))
			for _, file := range []string{"/srv/etcd/E1.pem", "/srv/etcd.env", "/srv/default/etcd", "/srv/etcd"} {
				c.note(p.Manages(file))
			}
		},
		want: "1 | true | true | true | false",
	},
	{
		scripts: "puppet-lock", name: "disable, twice", realOnly: true,
		call: func(c *caller) {
			c.note(c.DisablePuppet(c.ctx, agent))
			c.note(c.DisablePuppet(c.ctx, agent))
		},
		want: "{true false } | {true false }", changes: tree{disabledLock: kwizLock},
	},
	{
		scripts: "puppet-lock", name: "enable, twice", realOnly: true, before: tree{disabledLock: kwizLock},
		call: func(c *caller) {
			c.note(c.EnablePuppet(c.ctx, agent), c.EnablePuppet(c.ctx, agent))
			c.note(c.PuppetDisabled(c.ctx, agent))
		},
		want: "{false false }", changes: tree{disabledLock: deleted},
	},
	{
		scripts: "puppet-lock", name: "an operator's lock stays, even an empty one", realOnly: true,
		before: tree{disabledLock: ""},
		call: func(c *caller) {
			c.note(c.DisablePuppet(c.ctx, agent))
			c.note(c.EnablePuppet(c.ctx, agent))
		},
		want: "{false true reason not specified}",
	},
	{
		scripts: "puppet-busy", name: "only a living Puppet holds the lock", realOnly: true,
		before: tree{"/var/busy": "10", "/var/stale": "11", "/var/reused": "12", "/var/empty": ""},
		call: func(c *caller) {
			for _, file := range []string{"/var/busy", "/var/stale", "/var/reused", "/var/empty", "/var/missing"} {
				c.note(c.PuppetIdle(c.ctx, Puppet{runLock: file}) == nil)
			}
		},
		want: "false | true | true | true | true",
		arrange: func(s *sandbox) {
			s.process(10, 1, "puppet agent: applying configuration")
			s.process(12, 1, "sshd")
		},
	},
	{
		scripts: "puppet-report", name: "an earlier run's report does not count", realOnly: true,
		before: tree{lastReport: runReport("status: failed")},
		call:   func(c *caller) { c.note(c.RunPuppet(c.ctx, agent, "exit 2")) },
	},
}

// runReport has the layout of Puppet's last_run_report.yaml.
func runReport(lines ...string) string {
	return "--- !ruby/object:Puppet::Transaction::Report\ntransaction_uuid: 1d2c\n" + strings.Join(lines, "\n") + "\n"
}

func pendingChange(resource string) string {
	return fmt.Sprintf("resource_statuses:\n  %s:\n    resource: %[1]s\n    events:\n    - audited: false\n      status: noop", resource)
}

func TestARunThatAppliedNothingIsNoSuccess(t *testing.T) {
	for report, want := range map[string]string{
		"noop: true":                                                    "noop mode",
		"cached_catalog_status: on_failure":                             "sent no catalog",
		"cached_catalog_status: explicitly_requested":                   "did not ask for a new one",
		"status: failed":                                                "failed, according to its report",
		pendingChange("File[/etc/default/etcd]"):                        "from changing File[/etc/default/etcd]",
		pendingChange("File[/etc/motd]"):                                "",
		"status: changed\nnoop: false\ncached_catalog_status: not_used": "",
	} {
		s := newStubbedHost(t)
		s.put("/var/puppet/next.yaml", runReport(report))
		if err := s.host.RunPuppet(t.Context(), agent, "mv var/puppet/next.yaml ."+lastReport); want == "" {
			must(t, err)
		} else {
			failsWith(t, err, want)
		}
	}
}

func TestWhatPinsAVersion(t *testing.T) {
	type parameters = map[string]any
	pkg := func(ensure any) resource { return resource{"Package", "kubelet", parameters{"ensure": ensure}} }
	file := func(p parameters) resource { return resource{"File", "/usr/bin/kubelet", p} }
	for _, c := range []struct {
		resource
		pins bool
	}{
		{pkg("1.33.4-1.1"), true},
		{pkg("1.34.30-1.1"), true},
		{pkg("1.33.*"), true},
		{pkg(">=1.33.0 <1.34.0"), true},
		{pkg("absent"), true},
		{pkg("1.34.3-1.1"), false},
		{pkg("1:1.34.3"), false},
		{pkg("1.34.*"), false},
		{pkg(">=1.33"), false},
		{pkg("installed"), false},
		{pkg(nil), false},
		{resource{"Package", "node agent", parameters{"name": "kubelet", "ensure": "1.33.4"}}, true},
		{resource{"Package", "kubelet", parameters{"ensure": "1.33.4", "noop": true}}, false},
		{resource{"Package", "kubelet-tools", parameters{"ensure": "1.33.4"}}, false},
		{file(parameters{"source": "https://mirror.example/v1.33.4/kubelet"}), true},
		{file(parameters{"source": []any{"puppet:///modules/k8s/kubelet"}}), true},
		{file(parameters{"ensure": "link", "target": "/opt/k8s/1.33.4/kubelet"}), true},
		{file(parameters{"ensure": "/opt/k8s/1.33.4/kubelet"}), true},
		{file(parameters{"source": "https://mirror.example/v1.34.3/kubelet"}), false},
		{file(parameters{"source": "puppet:///modules/k8s/kubelet", "replace": false}), false},
		{file(parameters{"ensure": "file", "mode": "0755"}), false},
	} {
		pins := Catalog{c.resource}.Pins(release.Reported("v1.34.3"), []string{"kubelet"}, []string{"/usr/bin/kubelet"})
		equal(t, fmt.Sprint(c.resource), pins != nil, c.pins)
	}
}
