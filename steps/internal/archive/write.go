package archive

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash"
	"io"
	"maps"
	"slices"

	"filippo.io/age"
)

// Snapshot sends etcd's snapshot to the writer that begin returns for its size.
type Snapshot func(begin func(size int64) (io.Writer, error)) error

// Write streams a backup, and encrypts it if there are recipients. The checksums come last,
// so a backup that ends in an error has none, and Read refuses it.
func Write(out io.Writer, b *Backup, recipients []age.Recipient, snapshot Snapshot) error {
	if len(recipients) == 0 {
		return writeTar(out, b, snapshot)
	}
	encrypted, err := age.Encrypt(out, recipients...)
	if err != nil {
		return err
	}
	if err := writeTar(encrypted, b, snapshot); err != nil {
		return err
	}
	return encrypted.Close()
}

func writeTar(out io.Writer, b *Backup, snapshot Snapshot) error {
	w := &writer{tar: tar.NewWriter(out), backup: b, sums: map[string]hash.Hash{}}
	description, err := json.MarshalIndent(b, "", "  ")
	if err != nil {
		return err
	}
	if err := w.add(descriptionEntry, private(append(description, '\n'))); err != nil {
		return err
	}
	files := Files{}
	if b.Kubeadm != nil {
		files[kubeadmEntry] = private(b.Kubeadm)
	}
	for _, h := range b.Hosts {
		for name, file := range h.Files {
			files[entryOf(h.Name, name)] = file
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := w.add(name, files[name]); err != nil {
			return err
		}
	}
	begin := func(size int64) (io.Writer, error) { return w.begin(snapshotEntry, private(nil), size) }
	if err := snapshot(begin); err != nil {
		return err
	}

	var sums bytes.Buffer
	for _, name := range slices.Sorted(maps.Keys(w.sums)) {
		fmt.Fprintf(&sums, "%x  %s\n", w.sums[name].Sum(nil), name)
	}
	if err := w.add(sumsEntry, private(sums.Bytes())); err != nil {
		return err
	}
	return w.tar.Close()
}

func private(content []byte) File {
	return File{Content: content, Mode: 0o600, User: "root", Group: "root"}
}

type writer struct {
	tar    *tar.Writer
	backup *Backup
	sums   map[string]hash.Hash
}

func (w *writer) begin(name string, file File, size int64) (io.Writer, error) {
	w.sums[name] = sha256.New()
	return io.MultiWriter(w.tar, w.sums[name]), w.tar.WriteHeader(&tar.Header{
		Name: name, Size: size, Mode: file.Mode, Uname: file.User, Gname: file.Group, ModTime: w.backup.Time,
	})
}

func (w *writer) add(name string, file File) error {
	entry, err := w.begin(name, file, int64(len(file.Content)))
	if err == nil {
		_, err = entry.Write(file.Content)
	}
	return err
}
