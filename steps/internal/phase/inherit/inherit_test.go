package inherit

import (
	"fmt"
	"strings"
	"testing"

	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/phase/drift"
)

// world has cp1, cp2, w1 and w2 at 192.0.2.11, .12, .21 and .22.
type world struct {
	*cluster.Facts
	peers map[string]*peer
}

func machine(name string) *cluster.Machine {
	address := "192.0.2." + strings.NewReplacer("cp", "1", "w", "2").Replace(name)
	h := config.Host{Name: name, Address: address, NodeIPs: []string{address}, Roles: []config.Role{config.Worker}}
	if strings.HasPrefix(name, "cp") {
		h.Roles = []config.Role{config.ControlPlane}
	}
	return &cluster.Machine{Host: h, Facts: &host.Facts{State: host.State{Addresses: h.NodeIPs, Files: host.Files{}}}}
}

func newWorld() world {
	w := world{&cluster.Facts{Config: new(config.Config)}, map[string]*peer{}}
	for _, name := range []string{"cp1", "cp2", "w1", "w2"} {
		w.peers[name] = &peer{Machine: machine(name), edits: new(drift.Node), files: map[string]host.Found{}}
		w.Nodes = append(w.Nodes, kube.Node{Name: name, Addresses: w.peers[name].NodeIPs})
	}
	return w
}

// start gives each peer's kubelet the flags, in which ADDRESS and NAME stand for its own.
func (w world) start(flags string, names ...string) {
	for _, name := range names {
		own := strings.NewReplacer("ADDRESS", w.peers[name].Address, "NAME", name).Replace(flags)
		w.peers[name].flags = parseFlags(strings.Split("kubelet|"+own, "|"))
	}
}

// run has a component on each peer run with a flag, or without it, and not as kubeadm would have it.
func (w world) run(component, flag, live string, outcome drift.Outcome, names ...string) {
	for _, name := range names {
		change := drift.Change{Path: drift.Path{"spec", "containers", component, "command", flag}, Outcome: outcome}
		if live == "" {
			change.Stock = []any{flag + "=new"}
		} else {
			change.Live = []any{flag + "=" + strings.ReplaceAll(live, "ADDRESS", w.peers[name].Address)}
		}
		file := &drift.File{Path: host.Manifests + "/" + component + ".yaml", Program: component}
		file.Changes = drift.Changes{change}
		w.peers[name].edits.Files = append(w.peers[name].edits.Files, file)
	}
}

// inherited is all that the review shows, and then the findings.
func (w world) inherited(joining string, names ...string) string {
	var like []*peer
	for _, name := range names {
		like = append(like, w.peers[name])
	}
	m := machine(joining)
	in := settingsOf(w.Facts, m, like, nil)
	in.Files.Copies = in.patterns
	var lines []string
	for _, file := range in.Preview() {
		for _, line := range file.Shown {
			lines = append(lines, strings.Replace(line, "+as on ", file.Path+" of ", 1))
		}
	}
	var fs finding.List
	in.Check(&fs, m)
	for _, f := range fs {
		lines = append(lines, f.ID)
	}
	return strings.Join(lines, "; ")
}

func TestAWorker(t *testing.T) {
	const logins, drop = "/var/lib/kubelet/config.json", "/etc/kubelet.d/"
	have := func(w world, file, content string, names ...string) {
		for _, name := range names {
			w.peers[name].files[file] = host.Found{Content: []byte(content)}
		}
	}
	for name, c := range map[string]struct {
		arrange func(world)
		want    string
	}{
		"stock": {func(w world) { w.start("--config=/c|--node-ip=ADDRESS|--hostname-override=NAME", "w1", "w2") }, ""},
		"flags in every spelling": {
			func(w world) { w.start("--cloud-provider|external|--protect-kernel-defaults|-v=2", "w1", "w2") },
			"+--cloud-provider=external; +--protect-kernel-defaults=true; +--v=2",
		},
		"its own address":      {func(w world) { w.start("--address=ADDRESS", "w1", "w2") }, "+--address=192.0.2.29"},
		"one peer's flag":      {func(w world) { w.start("--max-pods=9", "w2") }, "not-inherited"},
		"a peer's own label":   {func(w world) { w.start("--node-labels=born=w1", "w1", "w2") }, "not-inherited"},
		"a value with a space": {func(w world) { w.start("--system-reserved=cpu=1, memory=1Gi", "w1", "w2") }, "not-inherited"},
		"a file that a flag names": {
			func(w world) { w.start("--resolv-conf=/etc/pods/resolv.conf", "w1", "w2") },
			"+--resolv-conf=/etc/pods/resolv.conf; /etc/pods/resolv.conf of w1",
		},
		"logins":             {func(w world) { have(w, logins, "a", "w1", "w2") }, logins + " of w1"},
		"logins that differ": {func(w world) { have(w, logins, "a", "w1"); have(w, logins, "b", "w2") }, "not-inherited"},
		"another host's configured settings": {func(w world) {
			w.start("--config-dir="+drop, "w1", "w2")
			have(w, drop+host.OwnDropIn, "a", "w1", "w2")
		}, ""},
		"the operator's drop-in": {func(w world) {
			w.start("--config-dir="+drop, "w1", "w2")
			have(w, drop+"10-mine.conf", "a", "w1", "w2")
		}, "+--config-dir=" + drop + "; " + drop + "10-mine.conf of w1; /etc/kubelet.d of w1"},
		"the endpoint's name": {func(w world) {
			entry := host.HostsEntryIn([]byte("# 192.0.2.1 api\n192.0.2.100 lb api # ours"), "api")
			w.peers["w1"].hosts, w.peers["w2"].hosts = entry, entry
		}, "+192.0.2.100 api"},
		"a static pod, with its settings": {func(w world) {
			for _, name := range []string{"w1", "w2"} {
				w.peers[name].Files[host.Manifests+"/agent.yaml"] = fmt.Append(nil, "spec: {containers: [{name: agent, ",
					"volumeMounts: [{name: v, mountPath: /v}]}], volumes: [{name: v, hostPath: {path: /etc/agent.conf}}]}")
			}
		}, "/etc/agent.conf of w1; " + host.Manifests + "/agent.yaml of the other nodes"},
	} {
		w := newWorld()
		if c.arrange(w); w.inherited("w9", "w1", "w2") != c.want {
			t.Errorf("%s: got %q, want %q", name, w.inherited("w9", "w1", "w2"), c.want)
		}
	}
}

func TestAControlPlane(t *testing.T) {
	both, first := []string{"cp1", "cp2"}, []string{"cp1"}
	for name, c := range map[string]struct {
		component, flag, live string
		outcome               drift.Outcome
		on                    []string
		want                  string
	}{
		"an edit":             {kubeadm.APIServer, "--audit-log-maxage", "9", drift.Kept, both, "+--audit-log-maxage=9"},
		"one peer's edit":     {kubeadm.APIServer, "--audit-log-maxage", "9", drift.Kept, first, "peers-differ"},
		"of another program":  {kubeadm.Scheduler, "--v", "4", drift.Kept, first, "not-inherited"},
		"a pending change":    {kubeadm.APIServer, "--oidc-client-id", "", drift.Pending, both, "---oidc-client-id=new; change-pending"},
		"pending on one peer": {kubeadm.APIServer, "--oidc-client-id", "", drift.Pending, first, ""},
		"where it listens": {
			kubeadm.Etcd, "--listen-metrics-urls", "http://ADDRESS:2381", drift.Kept, both, "+--listen-metrics-urls=http://192.0.2.19:2381",
		},
		"an issuer on a peer": {
			kubeadm.APIServer, "--service-account-issuer", "https://192.0.2.11", drift.Kept, both, "+--service-account-issuer=https://192.0.2.11",
		},
		"left from a recovery": {kubeadm.Etcd, "--force-new-cluster", "true", drift.Kept, both, ""},
		"etcd's directory":     {kubeadm.Etcd, "--data-dir", "/data", drift.Kept, both, "not-inherited"},
	} {
		w := newWorld()
		w.run(c.component, c.flag, c.live, c.outcome, c.on...)
		if got := w.inherited("cp9", both...); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
		if got := w.inherited("w9", both...); got != "" {
			t.Errorf("%s: a worker gets %q", name, got)
		}
	}
}
