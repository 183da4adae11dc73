package etcd

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.etcd.io/bbolt"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.uber.org/zap"

	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/release"
)

// specimen is a real one-member etcd to take snapshots of.
type specimen struct {
	*testing.T
	server *embed.Etcd
	client *clientv3.Client
}

func newSpecimen(t *testing.T) specimen {
	anyPort := []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	config := embed.NewConfig()
	config.Name, config.Dir, config.InitialCluster = "e1", t.TempDir(), "e1=http://127.0.0.1:0"
	config.ListenPeerUrls, config.AdvertisePeerUrls, config.ListenClientUrls, config.AdvertiseClientUrls = anyPort, anyPort, anyPort, anyPort
	config.TickMs, config.ElectionMs, config.UnsafeNoFsync = 10, 50, true
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	s := specimen{T: t}
	var err error
	s.server, err = embed.StartEtcd(config)
	s.check(err)
	t.Cleanup(s.server.Close)
	<-s.server.Server.ReadyNotify()
	s.client = v3client.New(s.server.Server)
	t.Cleanup(func() { _ = s.client.Close() })
	return s
}

func (s specimen) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s specimen) do(ops ...clientv3.Op) (revision int64) {
	done, err := s.client.Txn(s.Context()).Then(ops...).Commit()
	s.check(err)
	return done.Header.Revision
}

func (s specimen) snapshot() []byte {
	stream, err := s.client.Snapshot(s.Context())
	s.check(err)
	data, err := io.ReadAll(stream)
	s.check(err)
	return data
}

func (s specimen) file(data []byte) string {
	path := filepath.Join(s.TempDir(), "snapshot.db")
	s.check(os.WriteFile(path, data, 0o400))
	return path
}

func (s specimen) inspect() Contents {
	s.Helper()
	b, err := Inspect(s.file(s.snapshot()))
	s.check(err)
	return b
}

func withChecksum(database []byte) []byte {
	sum := sha256.Sum256(database)
	return slices.Concat(database, sum[:])
}

func TestInspectReadsARealSnapshot(t *testing.T) {
	const (
		key = "/registry/configmaps/kube-system/kube-root-ca.crt"
		ca  = "-----BEGIN CERTIFICATE-----\nbmV3\n-----END CERTIFICATE-----\n"
	)
	s := newSpecimen(t)
	if b := s.inspect(); b.Revision != 1 || b.Keys != 0 || b.KubernetesCA != nil {
		t.Errorf("a new cluster: %+v", b)
	}
	s.do(clientv3.OpPut(key, strings.Replace(ca, "bmV3", "b2xk", 1)), clientv3.OpPut("gone", "x"), clientv3.OpPut("back", "x"))
	s.do(clientv3.OpDelete("gone"), clientv3.OpDelete("back"))
	revision := s.do(clientv3.OpPut(key, "k8s\x00\x12\x06ca.crt\x12\xff"+ca+ca+"\x1a\x00"), clientv3.OpPut("back", "y"))

	data := s.snapshot()
	path := s.file(data)
	got, err := Inspect(path)
	s.check(err)
	// etcd settles its version a moment after it is ready.
	if got.Version != (release.Version{Major: 3, Minor: 7}) && !got.Version.IsZero() {
		t.Errorf("version %s", got.Version)
	}
	want := Contents{
		Size: int64(len(data)), Hash: hex.EncodeToString(data[len(data)-32:]), Revision: revision, Keys: 2, Version: got.Version,
		Members:      Members{{ID: uint64(s.server.Server.MemberID()), Name: "e1", PeerURLs: []string{"http://127.0.0.1:0"}}},
		KubernetesCA: []byte(ca + ca),
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	if after, err := os.ReadFile(path); err != nil || !bytes.Equal(after, data) {
		t.Errorf("the file changed: %v", err)
	}

	for value, want := range map[string]string{fmt.Sprintf(`{"data":{"ca.crt":%q}}`, ca): ca, "k8s:enc:aescbc:v1:key1:\x8f\x02": ""} {
		s.do(clientv3.OpPut(key, value))
		if got := s.inspect().KubernetesCA; string(got) != want {
			t.Errorf("the CA in %q: %q", value, got)
		}
	}
	s.do(clientv3.OpPut(key, ca))
	revision = s.do(clientv3.OpDelete(key))
	if b := s.inspect(); b.KubernetesCA != nil || b.Keys != 1 || b.Revision != revision {
		t.Errorf("after a deletion at %d: %+v", revision, b)
	}
	_, err = s.client.Compact(t.Context(), revision, clientv3.WithCompactPhysical())
	s.check(err)
	if b := s.inspect(); b.Keys != 1 || b.Revision != revision {
		t.Errorf("after compaction at %d: %+v", revision, b)
	}
}

func TestInspectListsTheNodesThatWereNotDeleted(t *testing.T) {
	s := newSpecimen(t)
	for _, key := range []string{"minions/cp1", "minions/w1", "minions/w2", "example.com/minions/other"} {
		s.do(clientv3.OpPut("/registry/"+key, "x"))
	}
	s.do(clientv3.OpDelete("/registry/minions/w1"), clientv3.OpPut("/registry/minions/w2", "y"))
	if got := lists.Map(s.inspect().Nodes, Stored.Name); !slices.Equal(got, []string{"cp1", "w2"}) {
		t.Errorf("the nodes are %v", got)
	}
}

// handMade is a snapshot with one key in each of these buckets.
func (s specimen) handMade(buckets map[string][2]string) string {
	db, err := bbolt.Open(filepath.Join(s.TempDir(), "db"), 0o600, &bbolt.Options{NoSync: true})
	s.check(err)
	defer func() { _ = db.Close() }()
	s.check(db.Update(func(tx *bbolt.Tx) error {
		for name, entry := range buckets {
			bucket, err := tx.CreateBucket([]byte(name))
			s.check(err)
			s.check(bucket.Put([]byte(entry[0]), []byte(entry[1])))
		}
		return nil
	}))
	data, err := os.ReadFile(db.Path())
	s.check(err)
	return s.file(withChecksum(data))
}

func TestInspectReadsAnOlderEtcdsVersionAndCompactedRevision(t *testing.T) {
	s := specimen{T: t}
	revision := func(n uint64) string {
		return string(binary.BigEndian.AppendUint64(nil, n)) + "_\x00\x00\x00\x00\x00\x00\x00\x00"
	}
	b, err := Inspect(s.handMade(map[string][2]string{
		"key": {revision(5), "\x0a\x01k"}, "meta": {"finishedCompactRev", revision(9)}, "cluster": {"clusterVersion", "3.4.0"},
	}))
	if err != nil || b.Revision != 9 || b.Keys != 1 || b.Version != (release.Version{Major: 3, Minor: 4}) {
		t.Errorf("got %+v, %v", b, err)
	}
}

func TestInspectSaysWhatIsWrongWithAFile(t *testing.T) {
	s := newSpecimen(t)
	for i := range 40 { // enough for branch pages
		s.do(clientv3.OpPut(fmt.Sprint(i), strings.Repeat("v", 1000)))
	}
	good, page := s.snapshot(), os.Getpagesize()
	database := good[:len(good)-sha256.Size]
	altered, looped := bytes.Clone(good), bytes.Clone(database)
	altered[len(good)/2]++
	for id := 2; id < len(looped)/page; id++ {
		if p := looped[id*page:]; binary.NativeEndian.Uint16(p[8:]) == 1 {
			binary.NativeEndian.PutUint64(p[24:], uint64(id)) // a branch becomes its own first child
		}
	}
	pipe := filepath.Join(t.TempDir(), "pipe")
	s.check(syscall.Mkfifo(pipe, 0o600))
	foreign := s.handMade(map[string][2]string{"photos": {"a", "b"}})
	copied := filepath.Join(s.server.Config().Dir, "member/snap/db")

	for _, c := range [][2]string{
		{pipe + ".gone", "no such file"},
		{t.TempDir(), "a directory"},
		{pipe, "a pipe"},
		{s.file(nil), "empty"},
		{s.file([]byte("hi")), "not an etcd snapshot"},
		{s.file(withChecksum(make([]byte, 4*page))), "not an etcd snapshot"},
		{copied, "a copy of member/snap/db"},
		{s.file(good[:len(good)-1000]), "truncated"},
		{s.file(altered), "does not match its own checksum"},
		{foreign, "not an etcd database"},
		{s.file(withChecksum(database[:512])), "cannot be opened"},
		{s.file(withChecksum(database[:2*page])), "damaged"},
		{s.file(withChecksum(looped)), "damaged"},
	} {
		b, err := Inspect(c[0])
		if _, problem, _ := strings.Cut(fmt.Sprint(err), c[0]); !strings.Contains(problem, c[1]) || b.Size != 0 {
			t.Errorf("got %v, want the path and %q", err, c[1])
		}
	}

	t.Run("damage under a good checksum", func(t *testing.T) {
		random, refused := rand.New(rand.NewPCG(1, 1)), 0
		for range 200 {
			damaged := bytes.Clone(database)
			for range 4 {
				damaged[random.IntN(len(damaged)/page)*page+random.IntN(64)] = byte(random.Uint32())
			}
			if _, err := Inspect(s.file(withChecksum(damaged))); err != nil {
				refused++
			}
		}
		if refused == 0 {
			t.Error("no damage was noticed")
		}
	})
}
