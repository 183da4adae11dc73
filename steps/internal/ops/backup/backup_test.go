package backup

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/archive"
	"kwiz/steps/internal/archive/archivetest"
	"kwiz/steps/internal/lists"
)

const certs = "/etc/kubernetes/pki/"

func open(t *testing.T, content []byte) *File {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "file"), content, 0o600); err != nil {
		t.Fatal(err)
	}
	f, err := Open(filepath.Join(dir, "file"), nil, dir)
	if left, _ := os.ReadDir(dir); err != nil || len(left) != 1 {
		t.Fatalf("%v, and %v are left", err, left)
	}
	return f
}

func ids(findings []event.Finding) string {
	return strings.Join(lists.Map(findings, func(f event.Finding) string { return f.ID + " " + f.Object }), "; ")
}

func TestARealBackupVerifies(t *testing.T) {
	f := open(t, archivetest.Tar(t))
	if o := f.Origin(); f.Check() != nil || o.Kubernetes.String() != "v1.34.3" || len(o.Nodes) != 6 || !o.Nodes[0].ControlPlane || o.Nodes[5].Addresses[0] != "10.77.0.23" {
		t.Errorf("got %q and %+v", ids(f.Check()), o.Kubernetes)
	}
	if got := f.SecretTest(); got != "decrypted /registry/secrets/default/precious with the aescbc key first" {
		t.Error(got)
	}
}

func TestAPlainSnapshotTellsItsAgeAndNeedsTheAPIServersKeys(t *testing.T) {
	b, snapshot := archivetest.Read(t)
	f, keys := open(t, snapshot), EncryptionOf(b.Hosts[0])
	if o := f.Origin(); b.Time.Sub(o.Time).Abs() > 15*time.Second || !o.Kubernetes.IsZero() || f.Origin(keys).Endpoint != b.Endpoint {
		t.Errorf("taken at %s, of %s; the backup at %s", o.Time, o.Kubernetes, b.Time)
	}
	if err := f.Unreadable(EncryptionOf(archive.Host{})); err == nil || f.Unreadable(keys) != nil || !strings.Contains(err.Error(), "aescbc key first is missing") {
		t.Errorf("without keys: %v", err)
	}
}

func TestVerifyFindsWhatWouldNotBringTheClusterBack(t *testing.T) {
	replace := func(name, with string) func(archive.Files) {
		return func(files archive.Files) { files[certs+name] = files[certs+with] }
	}
	for _, c := range []struct {
		want   string
		change func(archive.Files)
	}{
		{"key-mismatch cp2", replace("apiserver.key", "etcd/peer.key")},
		{"key-mismatch cp2", replace("sa.key", "ca.key")},
		{"key-mismatch cp2; missing-encryption-key cp2", func(files archive.Files) { delete(files, certs+"encryption.yaml") }},
		{"key-mismatch cp2", replace("ca.crt", "etcd/ca.crt")},
		{"missing-encryption-key cp2", func(files archive.Files) {
			files[certs+"encryption.yaml"] = archive.File{Content: []byte("{kind: EncryptionConfiguration, resources: [{resources: [secrets, configmaps], " +
				"providers: [{aescbc: {keys: [{name: first, secret: YW5vdGhlciBzZWNyZXQhIQ==}]}}, {identity: {}}]}]}")}
		}},
	} {
		b, snapshot := archivetest.Read(t)
		c.change(b.Hosts[1].Files)
		var file bytes.Buffer
		if err := archive.Write(&file, b, nil, archivetest.Snapshot(snapshot)); err != nil {
			t.Fatal(err)
		}
		if got := ids(open(t, file.Bytes()).Check()); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func directoryWith(t *testing.T, names ...string) *config.Config {
	cfg := config.Defaults()
	cfg.Name, cfg.Backup.Directory = "prod", t.TempDir()
	for _, name := range names {
		if err := os.WriteFile(filepath.Join(cfg.Backup.Directory, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return cfg
}

func TestPruneKeepsTheLatestAndAllThatIsNotItsOwn(t *testing.T) {
	stay := []string{"notes.txt", "prod-2-20200101-000000.000.tar", "prod-20200103-000000.000.tar", "prod-29990101-000000.000.tar.age", "prod-manual.tar.age"}
	cfg := directoryWith(t, append(stay, "prod-20200101-000000.000.tar.age", "prod-20200102-000000.000.tar")...)
	if err := prune(cfg, 1).Do(t.Context()); err != nil {
		t.Fatal(err)
	}
	entries, _ := os.ReadDir(cfg.Backup.Directory)
	if left := lists.Map(entries, os.DirEntry.Name); !slices.Equal(left, stay) {
		t.Errorf("%q are left", left)
	}
}

func TestCheckWarnsOfAnOldBackupOnlyWhereBackupsAreConfigured(t *testing.T) {
	now, streamed := time.Date(2020, 1, 4, 0, 0, 0, 0, time.UTC), config.Defaults()
	streamed.Backup.Recipients = []string{"a key"}
	for i, c := range []struct {
		cfg     *config.Config
		lastRun time.Time
		warns   bool
	}{
		{config.Defaults(), time.Time{}, false},
		{directoryWith(t), now, true},
		{directoryWith(t, "prod-20200101-000000.000.tar", "prod-29990101-000000.000.tar"), now, true},
		{directoryWith(t, "prod-20200103-000000.000.tar.age"), time.Time{}, false},
		{streamed, time.Time{}, true},
		{streamed, now.Add(-49 * time.Hour), true},
		{streamed, now.Add(-time.Hour), false},
	} {
		if got := CheckAge(c.cfg, c.lastRun, now); (got != nil) != c.warns {
			t.Errorf("case %d: %v", i, got)
		}
	}
}
