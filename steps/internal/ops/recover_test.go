package ops_test

import (
	"errors"
	"testing"
	"time"

	"kwiz/steps/config"
	"kwiz/steps/internal/archive"
	"kwiz/steps/internal/archive/archivetest"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/ops/backup"
	"kwiz/steps/internal/ops/restore"
	"kwiz/steps/internal/phase/encryption"
	"kwiz/steps/internal/rebuild"
	"kwiz/steps/internal/release"
)

var backupStories = []story{
	{"a backup of a day ago", 1, nil, backedUp(24 * time.Hour), ""},
	{"a backup of a week ago", 1, nil, backedUp(7 * 24 * time.Hour), "old-backup? prod"},
	{"a plain snapshot as a backup", 1, nil, func(*world) finding.List { return (&backup.File{Path: "a.db"}).Check() }, "incomplete-backup? a.db"},
	{"a backup for somebody else", 1, nil, func(*world) finding.List { return backup.Refuse("a.age", archive.ErrWrongKey) }, "wrong-identity a.age"},
	{"a backup with a wrong key for tokens", 1, nil, func(*world) finding.List {
		old := sampleHost()
		old.Files["/etc/kubernetes/pki/sa.key"] = old.Files["/etc/kubernetes/pki/ca.key"]
		return backup.CheckHosts([]archive.Host{old})
	}, "key-mismatch cp1"},
}

func backedUp(ago time.Duration) question {
	return func(w *world) finding.List {
		cfg := config.Defaults()
		cfg.Name, cfg.Backup.Recipients = "prod", []string{"age1"}
		return backup.CheckAge(cfg, w.Time.Add(-ago), w.Time)
	}
}

var recoverStories = []story{
	{"nothing is lost", 1, external(), recovering(func(r *restore.Facts) { r.Source = restore.NothingLost }), "nothing-lost? prod"},
	{"from a member", 1, external(), recovering(func(*restore.Facts) {}), "writes-lost? e1"},
	{"beside damaged data", 1, external(), recovering(func(r *restore.Facts) {
		r.Unusable = map[string]error{"e3": errors.New("the log has a wrong checksum")}
	}), "damaged-data? e3; writes-lost? e1"},
	{"beside another cluster's member", 1, external(), recovering(func(r *restore.Facts) { r.Survivors[1].Log.ClusterID++ }), "diverged e2; writes-lost? e1"},
	{"without a control plane's files", 1, external(), recovering(func(r *restore.Facts) { r.Servers = nil }), "writes-lost? e1; nothing-left cp1, cp8, cp9"},
	{"without the key of etcd's CA", 1, external(), recovering(func(r *restore.Facts) {
		old, m := sampleHost(), r.Members[2]
		delete(old.Files, "/etc/kubernetes/pki/etcd/ca.key")
		old.Member.Layout, m.Ports = string(etcdconf.Binaries), nil
		blank := rebuild.Host{Identity: etcdconf.Identity{Name: m.Name, Addresses: []string{m.Address}}, Etcd: &old}
		r.Blanks, r.Rebuild.Ring = []*restore.Blank{{Machine: m, Host: blank}}, backup.Ring([]archive.Host{old})
	}), "writes-lost? e1; cannot-sign e3"},
	{"from a snapshot of another minor", 1, external(), recovering(func(r *restore.Facts) {
		fromFile(r)
		r.Origin.Kubernetes = release.Reported("v1.20.0")
	}), "snapshot-version cp1; writes-lost? a.db"},
	{"from a snapshot with another encryption key", 1, external(), recovering(func(r *restore.Facts) {
		fromFile(r)
		r.Encryption = map[string]encryption.Config{"cp1": {}}
		r.File.Snapshot.Samples = []etcd.Stored{{Key: "/registry/secrets/default/db", Value: []byte("k8s:enc:aescbc:v1:old:data")}}
	}), "missing-encryption-key cp1; writes-lost? a.db"},
}

// recovering starts from the data of e1, unless amend says otherwise.
func recovering(amend func(*restore.Facts)) question {
	return func(w *world) finding.List {
		r := &restore.Facts{Cluster: w.Facts, Source: restore.FromMember, Members: w.machines(memberNames), Servers: w.APIServers(), External: true}
		for _, m := range r.Members[:2] {
			r.Survivors = append(r.Survivors, restore.Survivor{Machine: m, Log: etcd.Log{ClusterID: 1}})
		}
		r.Rebuild.Members = w.Etcd
		amend(r)
		return restore.Recover.Check(w.Facts, restore.RecoverOptions{}, r)
	}
}

func fromFile(r *restore.Facts) {
	r.Source, r.File = restore.FromFile, &backup.File{Path: "a.db", Snapshot: etcd.Contents{Members: r.Cluster.Etcd}}
}

func sampleHost() archive.Host {
	b, _ := archivetest.Read(panicking{})
	return b.Hosts[0]
}

type panicking struct{ testing.TB }

func (panicking) Fatal(args ...any) { panic(args) }
