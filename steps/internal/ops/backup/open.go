package backup

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"
	"time"

	"filippo.io/age"

	"kwiz/steps/internal/archive"
	"kwiz/steps/internal/blueprint"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/encryption"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
)

// File is a backup or a plain snapshot, whose every byte has been verified.
type File struct {
	Path     string
	Snapshot etcd.Contents
	Backup   *archive.Backup // nil for a plain snapshot

	identities []age.Identity
	modified   time.Time
}

// Open verifies a file. A backup's database is opened in a file without a name, in the directory scratch.
func Open(path string, identities []age.Identity, scratch string) (*File, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a pipe would otherwise wait for a writer
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	head := make([]byte, archive.HeadSize)
	size, _ := file.ReadAt(head, 0) // Inspect says what is wrong with a file that cannot be read
	if archive.IsBackup(head[:size]) {
		return Read(path, file, identities, scratch)
	}
	f := &File{Path: path}
	if info, err := file.Stat(); err == nil {
		f.modified = info.ModTime()
	}
	f.Snapshot, err = etcd.InspectFile(file)
	return f, err
}

// Read is Open for a backup that comes as a stream.
func Read(name string, in io.Reader, identities []age.Identity, scratch string) (*File, error) {
	if err := os.MkdirAll(scratch, 0o700); err != nil {
		return nil, err
	}
	database, err := os.CreateTemp(scratch, ".database-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = database.Close() }()
	if err := os.Remove(database.Name()); err != nil { // so that not even a kill leaves the Secrets behind
		return nil, err
	}
	f := &File{Path: name, identities: identities}
	if f.Backup, err = archive.Read(in, identities, database); err != nil {
		return nil, err
	}
	f.Snapshot, err = etcd.InspectFile(database)
	return f, err
}

// Refuse is the finding of a file that Open does not take.
func Refuse(path string, problem error) (fs finding.List) {
	isProblem := func(err error) bool { return errors.Is(problem, err) }
	if slices.ContainsFunc([]error{archive.ErrEncrypted, archive.ErrWrongKey, archive.ErrPassphrase}, isProblem) {
		fs.Add(finding.WrongIdentity, path, "%v", problem)
	} else {
		fs.Add(finding.BadSnapshot, path, "%v", problem)
	}
	return fs
}

// CopySnapshot reads the file again, and writes its snapshot to out.
func (f *File) CopySnapshot(out io.Writer) error {
	file, err := os.Open(f.Path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if f.Backup == nil {
		_, err = io.Copy(out, file)
	} else {
		_, err = archive.Read(file, f.identities, out)
	}
	return err
}

// Origin is when, and of what, a file was made.
type Origin struct {
	Time       time.Time
	Occasion   string
	Kubernetes release.Version
	Endpoint   string
	Nodes      []kube.Node // of one that cannot be decrypted, only the name
}

// Origin reads the snapshot's objects with the backup's keys, or else with those of the API servers.
// The description stands in for what neither can decrypt.
func (f *File) Origin(current ...encryption.Config) Origin {
	b := cmp.Or(f.Backup, new(archive.Backup))
	configs := slices.Concat(current, lists.Map(b.Hosts, EncryptionOf), []encryption.Config{{}})
	plain := func(s etcd.Stored) []byte {
		for _, c := range configs {
			if value, err := c.Decrypt(s); err == nil {
				return value
			}
		}
		return nil
	}
	o := Origin{Time: b.Time, Occasion: b.Occasion, Kubernetes: release.Reported(b.Kubernetes), Endpoint: b.Endpoint}
	settings := kube.StoredSetting(plain(f.Snapshot.KubeadmConfig), kube.KubeadmConfig)
	if c, err := kubeadm.ParseClusterConfig(settings); err == nil {
		o.Kubernetes, o.Endpoint = c.Version, cmp.Or(c.Endpoint, b.Endpoint)
	}
	for _, stored := range f.Snapshot.Nodes {
		node := kube.StoredNode(plain(stored))
		node.Name = stored.Name()
		o.Nodes = append(o.Nodes, node)
	}
	var heartbeat time.Time // it is a better guide than the file's own time, which changes with every copy
	for _, lease := range f.Snapshot.NodeLeases {
		if renewed := kube.StoredHeartbeat(plain(lease)); renewed.After(heartbeat) {
			heartbeat = renewed
		}
	}
	o.Time = cmp.Or(o.Time, step.SnapshotTime(f.Path), heartbeat, f.modified)
	return o
}

// EncryptionOf is the configuration of a host's API server. Without one that can be read, it has no keys.
func EncryptionOf(h archive.Host) encryption.Config {
	c, _ := encryption.Parse(h.Files[encryptionFile(h)].Content)
	return c
}

func encryptionFile(h archive.Host) string {
	return prepare.HostFile(h.Files[host.ManifestOf(kubeadm.APIServer)].Content, blueprint.EncryptionFlag)
}

// Unreadable says why an API server with this configuration could not read the snapshot. It is nil if it could.
func (f *File) Unreadable(c encryption.Config) error {
	for _, sample := range f.Snapshot.Samples {
		if _, err := c.Decrypt(sample); err != nil && !errors.Is(err, encryption.ErrKMS) {
			return fmt.Errorf("%w, so %s cannot be read", err, sample.Key)
		}
	}
	return nil
}
