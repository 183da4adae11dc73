package ops_test

import (
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/ops/backup"
	"kwiz/steps/internal/ops/defrag"
	"kwiz/steps/internal/ops/etcdupgrade"
	"kwiz/steps/internal/ops/restore"
	"kwiz/steps/internal/ops/snapshot"
	"kwiz/steps/internal/release"
)

func saving(overAnother bool) question {
	return func(w *world) finding.List {
		return snapshot.Snapshot.Check(w.Facts, snapshot.Options{File: "a.db"}, snapshot.Facts{Exists: overAnother})
	}
}

func (w *world) checkRestore(snapshot etcd.Contents, hosts []string, nodes ...string) finding.List {
	r := &restore.Facts{Cluster: w.Facts, Source: restore.FromFile, Members: w.machines(hosts), Servers: w.APIServers()}
	r.File = &backup.File{Path: "a.db", Snapshot: snapshot}
	for _, m := range r.Members {
		r.Rebuild.Members = append(r.Rebuild.Members, etcd.Member{PeerURLs: m.Etcd().PeerURLs()})
	}
	r.Origin.Nodes = lists.Map(nodes, func(name string) kube.Node { return kube.Node{Name: name} })
	return restore.Restore.Check(w.Facts, restore.Options{File: "a.db"}, r)
}

// restoring gives the hosts a snapshot that has one member, and the CA if that is not empty.
func restoring(version, member, ca string, names ...string) question {
	return func(w *world) finding.List {
		return w.checkRestore(etcd.Contents{
			Hash: "abc", Version: release.Reported(version), KubernetesCA: []byte(ca),
			Members: etcd.Members{{Name: member, PeerURLs: []string{"https://" + address(member) + ":2380"}}},
		}, names)
	}
}

func restoringNodes(nodes ...string) question {
	return func(w *world) finding.List {
		return w.checkRestore(etcd.Contents{Members: w.Etcd}, memberNames, nodes...)
	}
}

func rollingTo(version string) question {
	return func(w *world) finding.List {
		u := etcdupgrade.Facts{Target: release.Reported(version), Behind: w.MemberHosts()}
		return etcdupgrade.Upgrade.Check(w.Facts, etcdupgrade.Options{}, u)
	}
}

func rollingAgainstAPin(w *world) finding.List {
	u := etcdupgrade.Facts{Target: release.Reported("3.5.32"), Behind: w.MemberHosts()}
	u.Catalogs.ByHost = map[string]host.Catalog{"e2": {{Type: "Package", Title: "etcd-server", Parameters: map[string]any{"ensure": "3.5.21-1"}}}}
	return etcdupgrade.Upgrade.Check(w.Facts, etcdupgrade.Options{}, u)
}

func rollingWith(amend func(*etcdupgrade.Facts)) question {
	return func(w *world) finding.List {
		u := etcdupgrade.Facts{Target: release.Reported("3.6.5"), Behind: w.MemberHosts()}
		amend(&u)
		return etcdupgrade.Upgrade.Check(w.Facts, etcdupgrade.Options{}, u)
	}
}

func defragmenting(w *world) finding.List {
	return defrag.Defrag.Check(w.Facts, struct{}{}, w.Etcd[:1])
}

func withoutEtcd(w *world) { w.Etcd, w.EtcdProblem = nil, errDown }

func withCA(w *world) {
	w.Admin, _ = kube.ParseKubeconfig([]byte(`{current-context: x, contexts: [{name: x, context: {cluster: c, user: u}}],
  clusters: [{name: c, cluster: {certificate-authority-data: b3Vycw==}}], users: [{name: u, user: {}}]}`)) // "ours"
}

func withStaticMembers(w *world) {
	for _, m := range w.APIServers() {
		m.Files[host.Manifests+"/etcd.yaml"] = []byte("spec: {containers: [{name: etcd, image: 'etcd:3.5.21-0', args: [--data-dir=/var/lib/etcd]}]}")
	}
}

var restoringOurs = restoring("3.5.0", "e1", "", memberNames...)

var etcdStories = []story{
	{"a snapshot", 3, nil, saving(false), ""},
	{"a snapshot of an unhealthy cluster", 3, silent("cp2"), saving(false), "etcd-unhealthy? cp2"},
	{"a snapshot over another file", 3, nil, saving(true), "file-exists a.db"},
	{"a snapshot of nothing", 3, withoutEtcd, saving(false), "no-etcd prod"},

	{"a damaged file", 1, nil, func(*world) finding.List { return backup.Refuse("a.db", errDown) }, "bad-snapshot a.db"},
	{"a restore needs no etcd", 1, external(withoutEtcd), restoringOurs, "writes-lost? a.db"},
	{"a restore needs members", 1, nil, restoring("3.5.0", "e1", ""), "no-etcd prod"},
	{"other members' snapshot", 1, external(), restoring("3.5.0", "e7", "", memberNames...), "foreign-snapshot a.db; writes-lost? a.db"},
	{"other members, but this CA", 1, external(withCA), restoring("3.5.0", "e7", "ours", memberNames...), "writes-lost? a.db"},
	{"these members, but another CA", 1, external(withCA), restoring("3.5.0", "e1", "theirs", memberNames...), "foreign-snapshot a.db; writes-lost? a.db"},
	{"a snapshot of these nodes", 1, external(), restoringNodes("cp1", "w1", "w2"), "writes-lost? a.db"},
	{"a snapshot of other nodes", 1, external(), restoringNodes("cp0", "cp1", "w1"), "writes-lost? a.db; nodes-return? cp0; nodes-forgotten? w2"},
	{"the same without an API", 1, external(func(w *world) { w.Nodes = nil }), restoringNodes("cp0", "cp1", "cp8", "w1"), "writes-lost? a.db; nodes-return? cp0, cp8; nodes-forgotten? w2"},
	{"a newer snapshot", 1, external(), restoring("3.6.0", "e1", "", memberNames...), "etcd-version e1, e2, e3; writes-lost? a.db"},
	{"a restore without a host", 1, external(cutOff("e3", errDown)), restoring("3.5.0", "e1", "", "e1", "e2"), "peer-unreachable? e3; left-behind e3; writes-lost? a.db"},
	{"a restore beside a member", 1, external(), restoring("3.5.0", "e1", "", "e1", "e2"), "left-behind e3; writes-lost? a.db"},
	{"a restore beside a member that is not configured", 1, external(func(w *world) { w.unlist("e3") }), restoring("3.5.0", "e1", "", "e1", "e2"), "left-behind e3; writes-lost? a.db"},
	{"a restore over another", 1, external(func(w *world) {
		w.Machines["e2"].Restore = host.Restore{Hash: "def", Committed: true, Swapped: true}
	}), restoringOurs, "unfinished? e2; writes-lost? a.db"},

	{"a patch", 1, external(), rollingTo("3.5.32"), ""},
	{"a patch back", 1, external(), rollingTo("3.5.20"), "downgrade e1, e2, e3"},
	{"a minor", 1, external(running("3.5.32")), rollingTo("3.6.5"), ""},
	{"keys in the v2 store", 1, external(running("3.5.32")), rollingWith(func(u *etcdupgrade.Facts) {
		u.V2.Keys = []string{"/coreos.com"}
	}), "etcd-v2-data etcd"},
	{"a v2 store that cannot be read", 1, external(running("3.5.32")), rollingWith(func(u *etcdupgrade.Facts) {
		u.V2.Problem = errDown
	}), "etcd-v2-data etcd"},
	{"a version in the vault", 1, external(running("3.5.32")), rollingWith(func(u *etcdupgrade.Facts) {
		u.Inventory.Pin.Variable, u.Inventory.Problem = "etcd_version", errDown
	}), "inventory-version? etcd_version"},
	{"a minor from below its floor", 1, external(running("3.5.32", "e1", "e2")), rollingTo("3.6.5"), "etcd-version v3.6.5"},
	{"to 3.5 with users", 1, external(running("3.4.23"), func(w *world) { w.member("e1").Auth = true }), rollingTo("3.5.21"), "etcd-version etcd"},
	{"an upgrade with a member down", 1, external(silent("e2")), rollingTo("3.5.32"), "quorum e1; quorum e3"},
	{"where an earlier upgrade left a restart", 1, external(running("3.5.32", "e2"), silent("e2")), rollingTo("3.5.32"), ""},
	{"a member on no configured host", 1, external(func(w *world) { w.unlist("e2") }), rollingTo("3.5.32"), "not-configured e2"},
	{"an upgrade under Puppet", 1, external(ownedByPuppet), rollingTo("3.5.32"), "puppet-owned e1"},
	{"an upgrade that Puppet would undo", 1, external(), rollingAgainstAPin, "puppet-pinned e2"},
	{"stacked members", 3, withStaticMembers, rollingTo("3.5.32"), "etcd-pinned? prod"},

	{"a defragmentation ends an alarm", 3, func(w *world) { w.member("cp1").Alarms = []string{"NOSPACE"} }, defragmenting, "etcd-alarm? cp1"},
	{"a defragmentation with a member down", 3, silent("cp2"), defragmenting, "quorum cp1; etcd-unhealthy? cp2"},
	{"a defragmentation of one of two", 2, nil, defragmenting, "short-outage? etcd"},
}
