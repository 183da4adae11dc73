package archive_test

import (
	"archive/tar"
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"filippo.io/age/armor"
	"golang.org/x/crypto/ssh"
	"pgregory.net/rapid"

	"kwiz/steps/internal/archive"
	"kwiz/steps/internal/archive/archivetest"
)

const secret = "the private part"

func small() *archive.Backup {
	files := archive.Files{"/etc/kubernetes/pki/ca.key": {Content: []byte(secret), Mode: 0o640, User: "etcd", Group: "root"}}
	return &archive.Backup{
		Format: archive.Format, Cluster: "prod", Time: time.Unix(1_800_000_000, 0).UTC(), Kubeadm: []byte("kind: x\n"),
		Hosts: []archive.Host{{Name: "cp1", ControlPlane: true, Files: files}},
	}
}

func written(t testing.TB, recipients ...age.Recipient) []byte {
	var out bytes.Buffer
	if err := archive.Write(&out, small(), recipients, archivetest.Snapshot([]byte("snapshot"))); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func read(file []byte, identities ...age.Identity) (*archive.Backup, error) {
	var snapshot strings.Builder
	b, err := archive.Read(bytes.NewReader(file), identities, &snapshot)
	if err == nil && (snapshot.String() != "snapshot" || !reflect.DeepEqual(b, small())) {
		return b, errChanged
	}
	return b, err
}

var errChanged = errors.New("it was read, and is not what was written")

func TestFormat1StillOpens(t *testing.T) {
	b, snapshot := archivetest.Read(t)
	cp2, _ := b.Host("cp2")
	if b.Kubernetes != "v1.34.3" || b.Endpoint != "10.77.0.11:6443" || len(b.Nodes) != 6 || len(snapshot)%512 != 32 ||
		!cp2.Member.Stacked || cp2.Addresses[0] != "10.77.0.12" || cp2.Files["/etc/kubernetes/pki/encryption.yaml"].Mode != 0o600 {
		t.Errorf("got %s at %s, %d nodes, and %+v", b.Kubernetes, b.Endpoint, len(b.Nodes), cp2.Member)
	}
}

func TestOnlyARecipientOpensABackup(t *testing.T) {
	own, _ := age.GenerateX25519Identity()
	other, _ := age.GenerateX25519Identity()
	public, private, _ := ed25519.GenerateKey(nil)
	sshPublic, _ := ssh.NewPublicKey(public)
	locked, _ := ssh.MarshalPrivateKeyWithPassphrase(private, "", []byte("open sesame"))
	recipients, err := archive.ParseRecipients(own.Recipient().String(), string(ssh.MarshalAuthorizedKey(sshPublic)))
	if err != nil {
		t.Fatal(err)
	}
	file := written(t, recipients...)
	var armored bytes.Buffer
	encoder := armor.NewWriter(&armored)
	_, _ = encoder.Write(file)
	_ = encoder.Close()

	for _, key := range [][2]string{{"# made today\r\n" + own.String() + "\r\n", ""}, {string(pem.EncodeToMemory(locked)), "open sesame"}} {
		identities, err := archive.ParseIdentities(key[0], key[1])
		_, binary := read(file, identities...)
		if _, text := read(armored.Bytes(), identities...); errors.Join(err, binary, text) != nil {
			t.Errorf("%.20s: %v", key[0], errors.Join(err, binary, text))
		}
	}
	_, without := read(file)
	_, wrong := read(file, other)
	_, unasked := archive.ParseIdentities(string(pem.EncodeToMemory(locked)), "")
	if !errors.Is(without, archive.ErrEncrypted) || !errors.Is(wrong, archive.ErrWrongKey) || !errors.Is(unasked, archive.ErrPassphrase) || bytes.Contains(file, []byte(secret)) {
		t.Errorf("got %v, %v and %v", without, wrong, unasked)
	}
	if _, err := archive.ParseRecipients(own.String()); err == nil || strings.Contains(err.Error(), own.String()[20:]) {
		t.Errorf("a private key as a recipient: %v", err)
	}
}

func TestNoTruncatedBackupIsRead(t *testing.T) {
	key, _ := age.GenerateX25519Identity()
	for _, file := range [][]byte{written(t), written(t, key.Recipient())} {
		for size := 0; size < len(file); size += 1 + size%2*30 { // every block's end, and much between
			if _, err := read(file[:size-size%32], key); err == nil || errors.Is(err, errChanged) {
				t.Fatalf("%d of %d bytes: %v", size, len(file), err)
			}
		}
	}
}

func TestNoAlteredByteGoesUnnoticed(t *testing.T) {
	key, _ := age.GenerateX25519Identity()
	files := [][]byte{written(t), written(t, key.Recipient())}
	rapid.Check(t, func(t *rapid.T) {
		which := rapid.IntRange(0, 1).Draw(t, "encrypted")
		file := bytes.Clone(files[which])
		at := rapid.IntRange(0, len(file)-1).Draw(t, "at")
		isPadding := which == 0 && file[at] == 0
		file[at] ^= rapid.ByteRange(1, 255).Draw(t, "by")
		if _, err := read(file, key); errors.Is(err, errChanged) || err == nil && !isPadding && at%512 < 148 {
			t.Fatalf("byte %d: %v", at, err)
		}
	})
}

func TestAHostileEntryIsRefused(t *testing.T) {
	for want, header := range map[string]tar.Header{
		"leads outside":  {Name: "hosts/cp1/../../../etc/cron.d/x"},
		"outside it":     {Name: "/etc/cron.d/x"},
		"link":           {Name: "hosts/cp1/etc/x", Typeflag: tar.TypeSymlink, Linkname: "/root"},
		"twice":          {Name: "./snapshot.db"},
		"does not match": {Name: "hosts/cp1/etc/cron.d/x"},
		"larger than":    {Name: "hosts/cp1/big", Size: 1 << 40},
	} {
		file := written(t)
		out := bytes.NewBuffer(file[:len(file)-1024])
		more := tar.NewWriter(out)
		if err := more.WriteHeader(&header); err != nil {
			t.Fatal(err)
		}
		_ = more.Close() // it fails for the entry that has no content
		if _, err := read(out.Bytes()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", header.Name, err)
		}
	}
	for want, change := range map[string]func(*archive.Backup){
		"newer kwiz":       func(b *archive.Backup) { b.Format++ },
		"not a valid host": func(b *archive.Backup) { b.Hosts[0].Name = "a/b" },
		"absolute path":    func(b *archive.Backup) { b.Hosts[0].Member = &archive.Member{DataDir: "/var/../etc"} },
	} {
		b, out := small(), new(bytes.Buffer)
		change(b)
		_ = archive.Write(out, b, nil, archivetest.Snapshot(nil)) // Read would miss the checksums
		if _, err := archive.Read(out, nil, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestTarAloneOpensABackupAndPacksItAgain(t *testing.T) {
	tools := exec.CommandContext(t.Context(), "sh", "-ec", "tar x; sha256sum --quiet -c SHA256SUMS >&2; tar c .")
	tools.Dir, tools.Stdin, tools.Stderr = t.TempDir(), bytes.NewReader(written(t)), os.Stderr
	again, err := tools.Output()
	if err != nil {
		t.Fatal(err)
	}
	if b, err := read(again); b == nil || string(b.Hosts[0].Files["/etc/kubernetes/pki/ca.key"].Content) != secret {
		t.Errorf("%+v: %v", b, err) // only the owners may differ
	}
}

func TestAFailedSnapshotLeavesNoBackup(t *testing.T) {
	var out bytes.Buffer
	failure := errors.New("wrong checksum")
	err := archive.Write(&out, small(), nil, func(begin func(int64) (io.Writer, error)) error {
		return errors.Join(archivetest.Snapshot([]byte("snapshot"))(begin), failure)
	})
	if _, unread := read(out.Bytes()); !errors.Is(err, failure) || unread == nil {
		t.Errorf("writing: %v; reading: %v", err, unread)
	}
}

func TestAPastedIdentityIsRead(t *testing.T) {
	key, _ := age.GenerateX25519Identity()
	got, err := archive.ParseIdentities("  # for prod \r\n \r\n  "+key.String()+" \r\n", "")
	if err != nil || len(got) != 1 || fmt.Sprint(got[0]) != key.String() {
		t.Errorf("got %d identities: %v", len(got), err)
	}
}
