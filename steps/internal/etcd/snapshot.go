package etcd

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"

	"kwiz/steps/internal/release"
)

// Contents is what a snapshot holds.
type Contents struct {
	Size         int64
	Hash         string // the SHA-256 that ends the file, in hex
	Revision     int64
	Keys         int             // those not deleted
	Version      release.Version // the cluster's, whose patch is always 0; zero if absent
	Members      Members         // by name; only ID, Name and PeerURLs
	KubernetesCA []byte          // PEM; nil unless Kubernetes keeps it there unencrypted

	// Kubernetes' objects as they are stored, and so perhaps encrypted.
	Nodes, NodeLeases []Stored // by name
	KubeadmConfig     Stored
	Samples           []Stored // for each way in which data is stored, a Secret and another encrypted object
}

// Stored is a key of etcd, and its value.
type Stored struct {
	Key   string
	Value []byte
}

// Name is the object's.
func (s Stored) Name() string { return path.Base(s.Key) }

// IsSecret reports whether the object is a Secret.
func (s Stored) IsSecret() bool { return s.is("secrets", 2) }

// is goes by the end of the key, since its start is the API servers' --etcd-prefix. A group has a dot in its name.
func (s Stored) is(resource string, depth int) bool {
	parts := strings.Split(s.Key, "/")
	at := len(parts) - depth - 1
	return at > 0 && parts[at] == resource && !strings.Contains(parts[at-1], ".")
}

// Inspect verifies and reads a snapshot, leaving the file as it is.
func Inspect(path string) (Contents, error) {
	// Opening a pipe would otherwise wait for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return Contents{}, err
	}
	c, err := InspectFile(file)
	if err != nil {
		return Contents{}, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

// InspectFile is Inspect for an open file, which need not have a name. It closes the file.
func InspectFile(file *os.File) (c Contents, err error) {
	defer func() { _ = file.Close() }()
	if err = c.readChecksum(file); err == nil {
		err = c.readDatabase(file)
	}
	return c, err
}

func (c *Contents) readChecksum(file *os.File) error {
	const boltMagic, magicAt, sector = 0xED0CDAED, 16, 512
	info, err := file.Stat()
	if err != nil {
		return err
	}
	c.Size = info.Size()
	switch {
	case info.IsDir():
		return errors.New("the path is a directory, not a snapshot")
	case !info.Mode().IsRegular():
		return errors.New("the path is a pipe or a device: save the snapshot as a file first")
	case c.Size == 0:
		return errors.New("the file is empty")
	}
	head := make([]byte, magicAt+4)
	if _, err := file.ReadAt(head, 0); err != nil || binary.NativeEndian.Uint32(head[magicAt:]) != boltMagic {
		return errors.New("the file is not an etcd snapshot; if it is compressed, unpack it first")
	}
	if c.Size%sector == 0 {
		return errors.New(
			"the file does not end with a checksum: it is a copy of member/snap/db, or a truncated snapshot")
	}
	if err := Verify(file, c.Size); err != nil {
		return fmt.Errorf("the snapshot is damaged or truncated: %w", err)
	}
	hash := make([]byte, sha256.Size)
	_, err = file.ReadAt(hash, c.Size-sha256.Size)
	c.Hash = hex.EncodeToString(hash)
	return err
}

// readDatabase expects damage: a member puts a good checksum on whatever its disk holds.
func (c *Contents) readDatabase(file *os.File) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = errDamaged
		}
	}()
	db, err := bbolt.Open(file.Name(), 0, &bbolt.Options{
		ReadOnly: true,
		Timeout:  time.Second, // for another program's lock
		OpenFile: func(string, int, os.FileMode) (*os.File, error) { return file, nil },
	})
	if err != nil {
		return fmt.Errorf("the snapshot's database cannot be opened: %w", err)
	}
	defer func() { _ = db.Close() }()
	return db.View(func(tx *bbolt.Tx) error {
		if !isTree(file, tx.Cursor().Bucket()) {
			return errDamaged
		}
		if tx.Bucket([]byte("key")) == nil || tx.Bucket([]byte("meta")) == nil {
			return errors.New("the file is a database, but not an etcd database")
		}
		for name, read := range map[string]func(*bbolt.Bucket) error{
			"key": c.readKeys, "meta": c.readCompaction, "cluster": c.readVersion, "members": c.readMembers,
		} {
			if bucket := tx.Bucket([]byte(name)); bucket != nil && (!isTree(file, bucket) || read(bucket) != nil) {
				return errDamaged
			}
		}
		return nil
	})
}

var (
	errChecksum = errors.New("the snapshot does not match its own checksum")
	errDamaged  = errors.New("the checksum is right, but the database inside is damaged")

	pemCertificate = regexp.MustCompile(`-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----\n?`)
)

// readKeys goes back through the revisions, so it meets each key's latest first.
func (c *Contents) readKeys(revisions *bbolt.Bucket) error {
	const revisionSize = 17 // a deletion's has one more byte
	seen := map[string]bool{}
	cursor := revisions.Cursor()
	c.Revision = max(c.Revision, 1) // where a new cluster starts
	for revision, value := cursor.Last(); revision != nil; revision, value = cursor.Prev() {
		c.raiseRevision(revision)
		var kv mvccpb.KeyValue
		if err := proto.Unmarshal(value, &kv); err != nil {
			return err
		}
		if seen[string(kv.Key)] {
			continue
		}
		seen[string(kv.Key)] = true
		// A restore that bumps the revision leaves an entry without a key.
		if len(revision) > revisionSize || len(kv.Key) == 0 {
			continue
		}
		c.Keys++
		c.note(Stored{string(kv.Key), kv.Value})
	}
	slices.SortFunc(c.Nodes, func(n, o Stored) int { return cmp.Compare(n.Key, o.Key) })
	return nil
}

// encryptedWith matches the start of a value that Kubernetes has encrypted, up to the name of the key.
var encryptedWith = regexp.MustCompile(`^k8s:enc:([^:]{1,256}:){3}`)

// note keeps what tells of Kubernetes.
func (c *Contents) note(s Stored) {
	const maxSamples = 100
	switch {
	case s.is("minions", 1):
		c.Nodes = append(c.Nodes, s)
	case s.is("leases", 2) && strings.Contains(s.Key, "/kube-node-lease/"):
		c.NodeLeases = append(c.NodeLeases, s)
	case strings.HasSuffix(s.Key, KubeadmKey):
		c.KubeadmConfig = s
	case c.KubernetesCA == nil && strings.HasSuffix(s.Key, "/configmaps/kube-system/kube-root-ca.crt"):
		text := bytes.ReplaceAll(s.Value, []byte(`\n`), []byte("\n")) // as JSON has it; protobuf keeps it whole
		c.KubernetesCA = slices.Concat(pemCertificate.FindAll(text, -1)...)
	}
	way := encryptedWith.Find(s.Value)
	isAlike := func(o Stored) bool {
		return o.IsSecret() == s.IsSecret() && bytes.Equal(encryptedWith.Find(o.Value), way)
	}
	if (way != nil || s.IsSecret()) && len(c.Samples) < maxSamples && !slices.ContainsFunc(c.Samples, isAlike) {
		c.Samples = append(c.Samples, s)
	}
}

// KubeadmKey ends the key of kubeadm-config. Data without it is not that of a kubeadm cluster.
const KubeadmKey = "/configmaps/kube-system/kubeadm-config"

// readCompaction matters when compaction took the latest revisions, which were deletions.
func (c *Contents) readCompaction(meta *bbolt.Bucket) error {
	if revision := meta.Get([]byte("finishedCompactRev")); revision != nil {
		c.raiseRevision(revision)
	}
	return nil
}

func (c *Contents) raiseRevision(revision []byte) {
	c.Revision = max(c.Revision, int64(binary.BigEndian.Uint64(revision)))
}

func (c *Contents) readVersion(cluster *bbolt.Bucket) error {
	c.Version = release.Reported(string(cluster.Get([]byte("clusterVersion"))))
	return nil
}

func (c *Contents) readMembers(members *bbolt.Bucket) error {
	err := members.ForEach(func(_, value []byte) error {
		var m struct {
			ID       uint64
			Name     string
			PeerURLs []string
		}
		err := json.Unmarshal(value, &m)
		c.Members = append(c.Members, Member{ID: m.ID, Name: m.Name, PeerURLs: m.PeerURLs})
		return err
	})
	slices.SortStableFunc(c.Members, func(m, o Member) int { return cmp.Compare(m.Name, o.Name) })
	return err
}

// isTree reports whether a bucket's pages are free of loops, which bbolt would follow until memory ran out.
func isTree(file *os.File, bucket *bbolt.Bucket) bool {
	const branch, leaf, headerSize, elementSize = 1, 2, 16, 16
	if bucket.Root() == 0 { // its one page is inside its parent's
		return bucket.Stats().InlineBucketInuse > 0
	}
	pageSize := int64(bucket.Tx().DB().Info().PageSize)
	header, seen := make([]byte, headerSize), map[int64]bool{}
	for pages := []int64{int64(bucket.Root())}; len(pages) > 0; pages = pages[1:] {
		at := pages[0] * pageSize
		if _, err := file.ReadAt(header, at); err != nil || seen[at] {
			return false
		}
		seen[at] = true
		kind, count := binary.NativeEndian.Uint16(header[8:]), int(binary.NativeEndian.Uint16(header[10:]))
		if kind == leaf {
			continue
		}
		elements := make([]byte, count*elementSize)
		if _, err := file.ReadAt(elements, at+headerSize); err != nil || kind != branch || count == 0 {
			return false
		}
		for element := range slices.Chunk(elements, elementSize) {
			pages = append(pages, int64(binary.NativeEndian.Uint64(element[8:])))
		}
	}
	return true
}

// Verify checks the SHA-256 that ends a snapshot, which etcd's client does not.
func Verify(snapshot io.ReaderAt, size int64) error {
	if size <= sha256.Size {
		return fmt.Errorf("the snapshot has only %d bytes", size)
	}
	hash, want := sha256.New(), make([]byte, sha256.Size)
	if _, err := io.Copy(hash, io.NewSectionReader(snapshot, 0, size-sha256.Size)); err != nil {
		return err
	}
	if _, err := snapshot.ReadAt(want, size-sha256.Size); err != nil {
		return err
	}
	if !bytes.Equal(hash.Sum(nil), want) {
		return errChecksum
	}
	return nil
}
