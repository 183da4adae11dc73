package ops_test

import (
	"fmt"

	"kwiz/engine/remote"
	"kwiz/steps/config"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/phase/member"
	"kwiz/steps/internal/pki"
	"kwiz/steps/internal/release"
)

const etcdSettings = "/etc/default/etcd"

var memberNames = []string{"e1", "e2", "e3"}

// external moves etcd to Debian's package on e1 to e3, has the bare host e9 beside them, and then changes that.
func external(mutate ...func(*world)) func(*world) {
	return func(w *world) {
		w.Kubeadm.External, w.Etcd = true, nil
		for _, name := range memberNames {
			w.bare(name)
			w.addMember(name)
			w.install(name, "ETCD_INITIAL_ADVERTISE_PEER_URLS="+w.member(name).PeerURLs[0])
		}
		running("3.5.21")(w)
		w.bare("e9")
		offering("3.5.21-1")(w)
		w.members.Credentials = []member.Credential{{Pair: etcdconf.Pair{Certificate: "/etc/etcd/peer.crt"}, Authority: &pki.Authority{}}}
		for _, mutate := range mutate {
			mutate(w)
		}
	}
}

func (w *world) install(name, setting string) {
	m := w.Machines[name]
	m.EtcdUnit.Unit, m.EtcdUnit.Program, m.EtcdUnit.Packaged, m.EtcdActive = "etcd.service", "/usr/bin/etcd", true, true
	m.EtcdUnit.Environment, m.EtcdUnit.EnvFiles = "ETCD_DATA_DIR=/var/lib/etcd/default", []string{etcdSettings}
	m.Files[etcdSettings] = fmt.Appendln(m.Files[etcdSettings], setting)
}

func setting(name, line string) func(*world) { return func(w *world) { w.install(name, line) } }

func running(version string, names ...string) func(*world) {
	if names == nil {
		names = memberNames
	}
	return func(w *world) {
		for _, name := range names {
			w.member(name).Version, w.Machines[name].EtcdUnit.Version = release.Reported(version), release.Reported(version)
		}
	}
}

func offering(version string) func(*world) {
	return func(w *world) { w.members.Details["e9"] = host.Details{Apt: true, Candidates: []string{version}} }
}

func silent(name string) func(*world) { return func(w *world) { w.silence(name) } }
func withPuppet(w *world)             { w.Config.Puppet = &config.Puppet{Host: "master"} }
func ownedByPuppet(w *world)          { w.Machines["e1"].Puppet.Managed = []string{etcdSettings} }

func agentOnE1(change func(*host.Puppet)) func(*world) {
	return func(w *world) {
		w.Machines["e1"].Puppet.Certificate = "/var/puppet/e1.pem"
		change(&w.Machines["e1"].Puppet)
	}
}

func withoutCAKey(w *world)    { w.members.Credentials[0].Authority = nil }
func withStaleMember(w *world) { w.addMember("e7"); w.silence("e7") }

func unreadable(kind finding.Kind, object string) func(*world) {
	return func(w *world) { w.members.Unreadable.Add(kind, object, "%v", errDown) }
}

func withEventsEtcd(w *world) {
	for _, m := range w.APIServers() {
		m.Files[host.Manifests+"/kube-apiserver.yaml"] = fmt.Appendf(nil, "spec: {containers: [{name: kube-apiserver, image: 'api:v1.33.4', "+
			"args: ['--etcd-servers-overrides=/events#https://%s:2383;https://%s:2383']}]}", address("e1"), address("e3"))
	}
}

var swappingE3 = replacing("e3", "e9", false)

var externalStories = []story{
	{"a fourth", 2, external(), adding("e9"), "even-voters? etcd"},
	{"a member already", 2, external(), adding("e1"), ""},
	{"one of three", 2, external(), removing("e3"), "even-voters? etcd; fragile? etcd"},
	{"one for another", 2, external(), swappingE3, ""},
	{"under the only API server", 1, external(), swappingE3, "short-outage? prod"},
	{"an API server out of reach", 3, external(cutOff("cp2", errDown)), swappingE3, "peer-unreachable? cp2; left-behind cp2"},
	{"a node, where there is only etcd", 1, external(func(w *world) { w.EtcdOnly, w.APIProblem = true, errDown }), adding("w9"), "no-api prod"},

	{"a configured member that is none", 2, external(), only(status, finding.MissingMember), "missing-member? e9"},
	{"a host with a member of the etcd for events", 2, external(withEventsEtcd), swappingE3, "other-etcd e3; other-etcd? etcd"},
	{"a host without one", 2, external(withEventsEtcd), only(removing("e2"), finding.OtherEtcd), ""},

	{"a stale member", 2, external(withStaleMember), swappingE3, "stale-member e7"},
	{"a stale member is not in a removal's way", 2, external(withStaleMember), removing("e3"), "fragile? etcd"},
	{"a dead host whose member goes by another address", 2, external(withStaleMember, cutOff("e9", remote.ErrUnreachable)), removingDead("e9"), "stale-member e7"},
	{"a clone of a member", 2, external(setting("e9", "ETCD_INITIAL_ADVERTISE_PEER_URLS=https://192.0.2.31:2380")), adding("e9"), "wrong-host e9"},
	{"a peer URL by an alias", 2, external(func(w *world) {
		w.member("e1").PeerURLs = []string{"https://one.example:2380"}
		w.install("e1", "ETCD_INITIAL_ADVERTISE_PEER_URLS=https://one.example:2380")
	}), swappingE3, "etcd-layout e1"},
	{"a config file", 2, external(setting("e1", "ETCD_CONFIG_FILE=/etc/etcd.yml")), swappingE3, "etcd-layout e1"},
	{"a relative data directory", 2, external(setting("e3", "ETCD_DATA_DIR=data")), swappingE3, "etcd-layout e3"},

	{"the package's own cluster", 2, external(setting("e9", "")), swappingE3, "stray-etcd? e9"},
	{"another cluster's member", 2, external(setting("e9", "ETCD_INITIAL_ADVERTISE_PEER_URLS=https://192.0.2.39:2380")), swappingE3, "leftovers e9"},
	{"the peer port is taken", 2, external(func(w *world) { w.Machines["e9"].Ports = []int{22, 2380} }), swappingE3, "port-taken e9"},

	{"no apt", 2, external(func(w *world) { delete(w.members.Details, "e9") }), swappingE3, "etcd-version e9"},
	{"the next minor", 2, external(running("3.4.23")), swappingE3, ""},
	{"the last of the old minor", 2, external(running("3.4.23", "e3")), swappingE3, "etcd-minor? etcd"},
	{"an older minor", 2, external(offering("3.4.23-4")), swappingE3, "etcd-version e9"},
	{"below the floor", 2, external(offering("3.6.5-1")), swappingE3, "etcd-version e9"},
	{"above the floor, below the advice", 2, external(running("3.5.26"), offering("3.6.5-1")), swappingE3, "etcd-patch-advised? etcd"},

	{"no key of the CA", 2, external(withoutCAKey), swappingE3, "no-etcd-ca e9"},
	{"no key, but a certificate", 2, external(withoutCAKey, func(w *world) { w.Machines["e9"].Files["/etc/etcd/peer.crt"] = []byte("x") }), swappingE3, ""},
	{"Puppet's certificates, and no agent", 2, external(withoutCAKey, func(w *world) { w.members.Credentials[0].Puppet = true }), swappingE3, "no-puppet e9"},
	{"Puppet's files, and no section", 2, external(ownedByPuppet), swappingE3, "puppet-owned e1"},
	{"Puppet's files, and no agent", 2, external(ownedByPuppet, withPuppet), swappingE3, "no-puppet e9"},
	{"Puppet restarts one of two", 2, external(ownedByPuppet, withPuppet), removing("e3"), "short-outage? etcd; even-voters? etcd; fragile? etcd"},
	{"an agent that is disabled", 2, external(withPuppet, agentOnE1(func(p *host.Puppet) { p.Disabled.ByOperator = true })), swappingE3, "puppet-disabled e1"},
	{"an agent in noop mode", 2, external(withPuppet, agentOnE1(func(p *host.Puppet) { p.Noop = true })), swappingE3, "puppet-noop e1"},
	{"an agent that uses its cache", 2, external(withPuppet, agentOnE1(func(p *host.Puppet) { p.UseCachedCatalog = true })), swappingE3, "puppet-cached e1"},
	{"Hiera cannot be read", 2, external(withPuppet, unreadable(finding.BadHiera, "prod")), swappingE3, "hiera prod"},
	{"Hiera's host is unknown", 2, external(withPuppet, unreadable(finding.UnknownHostKey, "master")), swappingE3, "unknown-host-key master"},
}
