package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"filippo.io/age"
	"filippo.io/age/armor"
)

// HeadSize is how much of a file's start IsBackup needs.
const HeadSize = 512

const (
	ageMagic          = "age-encryption.org/"
	tarMagic, magicAt = "ustar", 257
	trailerSize       = 1024 // the two blocks of zeros that end a tar file
)

// IsBackup tells a backup from a plain snapshot, by the start of the file.
func IsBackup(head []byte) bool {
	return isEncrypted(head) || isArmored(head) || isTar(head)
}

func isEncrypted(head []byte) bool { return bytes.HasPrefix(head, []byte(ageMagic)) }
func isArmored(head []byte) bool   { return bytes.HasPrefix(head, []byte(armor.Header)) }
func isTar(head []byte) bool {
	return len(head) > magicAt && bytes.HasPrefix(head[magicAt:], []byte(tarMagic))
}

// The errors for a key that is missing or wrong.
var (
	ErrEncrypted = errors.New("the backup is encrypted")
	ErrWrongKey  = errors.New("the backup is not encrypted to this identity")
)

var errTruncated = errors.New("the backup is truncated")

// Read reads a whole backup, and copies its snapshot. Nothing that it has copied may be used after an error.
func Read(in io.Reader, identities []age.Identity, snapshot io.Writer) (*Backup, error) {
	plain, err := decrypt(in, identities)
	if err != nil {
		return nil, err
	}
	r := &reader{in: &counter{Reader: plain}, files: Files{}, sums: map[string]string{}}
	if err := r.readEntries(snapshot); err != nil {
		return nil, err
	}
	if err := r.checkSums(); err != nil {
		return nil, err
	}
	return r.backup()
}

// Describe reads only the description of a backup that is not encrypted, and verifies nothing.
func Describe(in io.Reader) (*Backup, error) {
	entries := tar.NewReader(in)
	if _, err := entries.Next(); err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(entries, maxInMemory))
	if err != nil {
		return nil, err
	}
	return parseDescription(text)
}

func decrypt(in io.Reader, identities []age.Identity) (io.Reader, error) {
	buffered := bufio.NewReaderSize(in, 64<<10)
	head, _ := buffered.Peek(HeadSize) // a failed read fails again
	switch {
	case isTar(head):
		return buffered, nil
	case !IsBackup(head):
		return nil, errors.New("the file is not a backup; if it is compressed, unpack it first")
	case len(identities) == 0:
		return nil, ErrEncrypted
	}
	if in = buffered; isArmored(head) {
		in = armor.NewReader(buffered)
	}
	plain, err := age.Decrypt(in, identities...)
	if errors.As(err, new(*age.NoIdentityMatchError)) {
		return nil, ErrWrongKey
	}
	return plain, damaged(err)
}

func damaged(err error) error {
	switch {
	case err == nil || errors.As(err, new(*fs.PathError)):
		return err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errTruncated
	}
	return fmt.Errorf("the backup is damaged or truncated: %w", err)
}

type counter struct {
	io.Reader
	count int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.count += int64(n)
	return n, err
}

type reader struct {
	in       *counter
	files    Files             // by entry
	sums     map[string]string // of what was read
	inMemory int64
}

func (r *reader) readEntries(snapshot io.Writer) error {
	entries := tar.NewReader(r.in)
	for range maxEntries {
		before := r.in.count
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return r.readTrailer(before)
		} else if err != nil {
			return damaged(err)
		}
		if err := r.readEntry(header, entries, snapshot); err != nil {
			return err
		}
	}
	return fmt.Errorf("the backup has more than %d entries", maxEntries)
}

// readTrailer reads to the very end, where age authenticates the last of the data.
func (r *reader) readTrailer(from int64) error {
	rest, err := io.ReadAll(io.LimitReader(r.in, MaxFile))
	switch {
	case err != nil:
		return damaged(err)
	case r.in.count-from < trailerSize:
		return errTruncated
	case len(bytes.Trim(rest, "\x00")) > 0:
		return errors.New("the backup is damaged: other data follows its end")
	}
	return nil
}

func (r *reader) readEntry(header *tar.Header, content io.Reader, snapshot io.Writer) error {
	name := path.Clean(header.Name)
	switch {
	case path.IsAbs(name) || slices.Contains(strings.Split(header.Name, "/"), ".."):
		return fmt.Errorf("the backup has a path that leads outside it: %q", header.Name)
	case header.Typeflag == tar.TypeDir: // of a backup that was unpacked, and packed again
		return nil
	case header.Typeflag != tar.TypeReg:
		return fmt.Errorf("the backup has a link or a device: %q", header.Name)
	case r.sums[name] != "":
		return fmt.Errorf("the backup has %q twice", name)
	}
	var kept bytes.Buffer
	to := io.Writer(&kept)
	if name == snapshotEntry {
		if to = snapshot; header.Size > maxSnapshot {
			return fmt.Errorf("the backup's snapshot is larger than %d GiB", maxSnapshot>>30)
		}
	} else if r.inMemory += min(header.Size, maxSnapshot); r.inMemory > maxInMemory {
		return fmt.Errorf("the backup's files are larger than %d MiB", maxInMemory>>20)
	}
	sum := sha256.New()
	if _, err := io.Copy(io.MultiWriter(to, sum), content); err != nil {
		return damaged(err)
	}
	r.sums[name] = hex.EncodeToString(sum.Sum(nil))
	r.files[name] = File{kept.Bytes(), header.Mode & 0o777, cmp.Or(header.Uname, "root"), cmp.Or(header.Gname, "root")}
	return nil
}

func (r *reader) checkSums() error {
	for _, name := range []string{descriptionEntry, snapshotEntry, sumsEntry} {
		if r.sums[name] == "" {
			return fmt.Errorf("the file has no %s: it is truncated, or not a backup", name)
		}
	}
	listed := map[string]string{sumsEntry: r.sums[sumsEntry]}
	for line := range strings.Lines(string(r.files[sumsEntry].Content)) {
		sum, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "  ")
		if name = path.Clean(name); r.sums[name] == "" {
			return fmt.Errorf("the backup was altered: %q is missing", name)
		}
		listed[name] = sum
	}
	for _, name := range slices.Sorted(maps.Keys(r.sums)) {
		if listed[name] != r.sums[name] {
			return fmt.Errorf("the backup was altered: %q does not match %s", name, sumsEntry)
		}
	}
	return nil
}

func (r *reader) backup() (*Backup, error) {
	b, err := parseDescription(r.files[descriptionEntry].Content)
	if err != nil {
		return nil, err
	}
	b.Kubeadm = r.files[kubeadmEntry].Content
	for i, h := range b.Hosts {
		b.Hosts[i].Files = Files{}
		for name, file := range r.files {
			if own, isOwn := strings.CutPrefix(name, entryOf(h.Name, "")+"/"); isOwn {
				b.Hosts[i].Files["/"+own] = file
			}
		}
	}
	return b, nil
}

func parseDescription(text []byte) (*Backup, error) {
	b := new(Backup)
	err := json.Unmarshal(text, b)
	switch {
	case b.Format > Format:
		return nil, fmt.Errorf("the backup has format %d, which needs a newer kwiz", b.Format)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", descriptionEntry, err)
	case b.Format < 1:
		return nil, fmt.Errorf("%s names no format", descriptionEntry)
	}
	for _, h := range b.Hosts {
		if err := h.checkPaths(); err != nil {
			return nil, fmt.Errorf("%s: %w", descriptionEntry, err)
		}
	}
	return b, nil
}

func (h Host) checkPaths() error {
	m := cmp.Or(h.Member, new(Member))
	if !fs.ValidPath(h.Name) || strings.Contains(h.Name+m.Unit, "/") || h.Name == "." {
		return fmt.Errorf("%q is not a valid host", h.Name)
	}
	named := slices.Concat([]string{h.KubeletPath, m.Binary, m.DataDir, m.WALDir}, m.UnitFiles, m.EnvFiles, m.Needs)
	for _, file := range named {
		if file != "" && (!path.IsAbs(file) || path.Clean(file) != file) {
			return fmt.Errorf("%q is not a clean, absolute path", file)
		}
	}
	return nil
}
