package host

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/systemd"
)

const dataDir = "/var/lib/etcd"

func member(flags string) etcdconf.Setup {
	return etcdconf.FromService(systemd.Service{Program: "etcd", Command: "etcd --data-dir " + dataDir + " " + flags}, nil)
}

// keptAside is the contents of a file in each of the folders that were moved aside.
func (s *sandbox) keptAside(dir, file string) (contents string) {
	found, _ := filepath.Glob(s.path(dir + ".removed-*/" + file))
	for _, file := range found {
		contents += s.content(strings.TrimPrefix(file, s.root))
	}
	return contents
}

func TestProbeReadsEtcdsUnit(t *testing.T) {
	const unit = "/etc/systemd/system/etcd.service"
	s := newSandbox(t, "uname")
	s.put(unit, "[Service]")
	s.put(unit+".d/zz-kwiz-hold.conf", "[Unit]")
	s.put("/etc/etcd.env", "ETCD_NAME=e1\nMORE=--data-dir /srv/etcd\n")
	s.stub("/opt/etcd", `printf 'etcd Version: 3.5.21\nGo Version: go1.23.7\n'`)
	s.stub("/tools/systemctl", strings.ReplaceAll(`[ "$2" = etcd.service ] && cat <<'END'
ExecStart={ path=ROOT/opt/etcd ; argv[]=ROOT/opt/etcd $MORE ; ignore_errors=no ; pid=0 }
Environment=ETCD_NAME=default "ETCD_INITIAL_CLUSTER=a=b, c=d"
EnvironmentFiles=ROOT/etc/etcd.env (ignore_errors=yes)
User=etcd
Id=etcd.service
ActiveState=failed
FragmentPath=ROOT`+unit+`
DropInPaths=ROOT`+unit+`.d/zz-kwiz-hold.conf
END`, "ROOT", s.root))

	f := s.probe()
	e := f.Etcd()
	equal(t, "the member", fmt.Sprintln(e.Layout, e.Unit, e.User, e.Program, e.Version, e.Name(), e.DataDir(), e.List("initial-cluster"), f.EtcdFailed),
		"binaries etcd.service etcd /opt/etcd v3.5.21 e1 /srv/etcd [a=b c=d] true\n")
	equal(t, "its files, without kwiz's own", fmt.Sprint(e.UnitFiles, e.EnvFiles, e.Files[0].Text), "["+unit+"] [/etc/etcd.env][Service]")
}

func TestDataIsMovedAsideAndNeverOverwritten(t *testing.T) {
	s := newSandbox(t)
	s.stub("/tools/date", "echo now")
	for _, life := range []string{"first ", "second"} {
		s.put(dataDir+"/member/snap/db", life)
		s.put("/var/wal/0.wal", life)
		for range 2 {
			must(t, s.host.MoveDataAside(t.Context(), member("--wal-dir /var/wal")))
		}
		equal(t, "left", s.list(dataDir)+s.list("/var/wal"), "")
	}
	equal(t, "databases", s.keptAside(dataDir, "snap/db"), "first second")
	equal(t, "logs", s.keptAside("/var/wal", "0.wal"), "first second")
	failsWith(t, s.host.MoveDataAside(t.Context(), member("--data-dir here")), "no absolute data-dir")
}

func TestDataNeverLeavesItsFileSystem(t *testing.T) {
	s := newSandbox(t, "readlink")
	s.stub("/tools/date", "echo now")
	s.stub("/tools/mountpoint", `[ "$2" = .`+dataDir+` ]`)
	s.put(dataDir+"/member/db", "on a disk of its own")
	must(t, s.host.SetAside(t.Context(), dataDir))
	equal(t, "in the mount point", s.content(dataDir+"/removed-now/db"), "on a disk of its own")

	s.put("/var/disk/etcd/member/db", "behind a link")
	must(t, os.Symlink(s.path("/var/disk/etcd"), s.path("/var/lib/link")))
	must(t, s.host.SetAside(t.Context(), "/var/lib/link"))
	equal(t, "beside the link's target", s.content("/var/disk/etcd.removed-now/db"), "behind a link")
}

func etcdArchive(t *testing.T) []byte {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	for _, name := range []string{"etcd", "etcdctl", "etcdutl", "README.md", "Documentation/etcd"} {
		must(t, files.WriteHeader(&tar.Header{Name: "etcd-v3.5.21-linux-amd64/" + name, Mode: 0o755}))
	}
	must(t, errors.Join(files.Close(), zipped.Close()))
	return archive.Bytes()
}

func TestEtcdIsUnpackedOnlyWithItsOwnChecksum(t *testing.T) {
	const name = "etcd-v3.5.21-linux-amd64.tar.gz"
	v, archive := release.Reported("3.5.21"), etcdArchive(t)
	for sums, want := range map[string]string{
		fmt.Sprintf("%064x  other.zip\n%x  %s\n", 0, sha256.Sum256(archive), name): "etcd etcdctl etcdutl",
		fmt.Sprintf("%x  other.zip\n%064x  %s\n", sha256.Sum256(archive), 0, name): "",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = w.Write(map[string][]byte{"SHA256SUMS": []byte(sums), name: archive}[path.Base(r.URL.Path)])
		}))
		t.Cleanup(server.Close)
		s := newSandbox(t, "curl", "sha256sum", "tar", "gzip")
		err := s.host.DownloadEtcd(t.Context(), &Facts{Arch: "amd64"}, server.URL, v)
		if want != "" {
			must(t, err)
		}
		equal(t, "a wrong checksum", errors.Is(err, ErrChecksum), want == "")
		equal(t, "unpacked", s.list(s.host.etcdDownloads(v)), want)
	}
}

// withRestoreTool has old data, and a tool that takes any snapshot but "damaged".
func withRestoreTool(t *testing.T) *sandbox {
	s := newSandbox(t, "uname", "stat")
	s.stub("/tools/chown", "")
	s.stub("/tools/sync", "")
	s.stub("/tools/etcdutl", `! grep damaged "$3" && mkdir -p "$5/member/wal" && cat "$3" >"$5/member/db" && echo new >"$5/member/wal/0.wal"`)
	s.put(dataDir+"/member/db", "old")
	return s
}

func (s *sandbox) stage(snapshot string) error {
	return s.host.StageRestore(s.t.Context(), member(""), strings.NewReader(snapshot), "hash-"+snapshot, "/tools/etcdutl")
}

func TestARestoreSwapsOnceAndKeepsTheOldData(t *testing.T) {
	s, setup := withRestoreTool(t), member("--wal-dir /var/wal")
	s.put("/var/wal/0.wal", "old")
	must(t, s.stage("saved"))
	equal(t, "in use while staged", s.content(dataDir+"/member/db"), "old")
	equal(t, "staged", s.probe().Restore, Restore{Hash: "hash-saved"})
	for range 2 {
		must(t, s.host.SwapInRestore(t.Context(), setup, "hash-saved"))
		equal(t, "in use", s.content(dataDir+"/member/db")+" "+s.content("/var/wal/0.wal"), "saved new\n")
		equal(t, "kept", s.keptAside(dataDir, "db")+" "+s.keptAside("/var/wal", "0.wal"), "old old")
	}
	equal(t, "committed", s.probe().Restore.Committed, true)
	must(t, s.host.ClearRestore(t.Context(), setup))
	equal(t, "cleared", s.probe().Restore, Restore{})
	equal(t, "left", s.list(dataDir), "member")
}

func TestASnapshotThatTheToolRefusesLeavesNothing(t *testing.T) {
	s := withRestoreTool(t)
	failsWith(t, s.stage("damaged"), "damaged")
	must(t, s.host.SwapInRestore(t.Context(), member(""), "hash-damaged"))
	equal(t, "left", s.list(dataDir)+" "+s.content(dataDir+"/member/db"), "member old")
	equal(t, "the state", s.probe().Restore, Restore{})
}

func TestOneSnapshotsDataNeverPassesForAnothers(t *testing.T) {
	s := withRestoreTool(t)
	must(t, s.stage("a"))
	must(t, s.host.SwapInRestore(t.Context(), member(""), "hash-a"))
	must(t, s.stage("b"))
	equal(t, "the staged snapshot", s.probe().Restore, Restore{Hash: "hash-b", Swapped: true})
}
