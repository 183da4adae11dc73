// Package mirror downloads Kubernetes binaries to the operator's machine, for hosts that cannot download them.
package mirror

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"kwiz/steps/internal/release"
)

// checksumTimeout bounds the wait for a mirror that takes a connection and says nothing.
const checksumTimeout = 30 * time.Second

// ErrChecksum is a download that does not match the mirror's checksum.
var ErrChecksum = errors.New("wrong checksum")

// Error is a failed download. It does not name the mirror, whose URL may hold a password.
type Error struct{ error }

func (e Error) Unwrap() error { return e.error }

// Dir is where a mirror has the binaries of a version.
func Dir(base string, v release.Version, arch string) string {
	return fmt.Sprintf("%s/release/%s/bin/linux/%s", base, v, arch)
}

// File is a binary that matches its checksum.
type File struct {
	SHA256 string
	file   *os.File // it has no name, so it goes with the Cache however kwiz ends
	size   int64
}

// Open returns a new reader of the binary, independent of any other.
func (f File) Open() io.Reader { return io.NewSectionReader(f.file, 0, f.size) }

// Cache fetches each binary once, however many ask for it. The zero value is ready, and safe for concurrent use.
type Cache struct {
	entries sync.Map
	flights singleflight.Group // concurrent callers share a failure too, and do not each wait for one
}

type entry struct {
	sync.Mutex
	File
}

// Get downloads a binary from a Dir. Unless whole is set, it only downloads the checksum.
func (d *Cache) Get(ctx context.Context, dir, name string, whole bool) (File, error) {
	link := dir + "/" + name
	file, err, _ := d.flights.Do(fmt.Sprint(whole, link), func() (any, error) { return d.get(ctx, link, whole) })
	if err != nil {
		return File{}, Error{fmt.Errorf("kwiz cannot fetch %s itself: %w", name, err)}
	}
	return file.(File), nil
}

func (d *Cache) get(ctx context.Context, link string, whole bool) (_ File, err error) {
	found, _ := d.entries.LoadOrStore(link, new(entry))
	s := found.(*entry)
	s.Lock()
	defer s.Unlock()
	if s.SHA256 == "" {
		s.SHA256, err = checksum(ctx, link)
	}
	if err == nil && whole && s.file == nil {
		err = s.download(ctx, link)
	}
	return s.File, err
}

var digest = regexp.MustCompile(`^[0-9a-f]{64}\b`)

func checksum(ctx context.Context, link string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, checksumTimeout)
	defer cancel()
	var text strings.Builder
	if _, err := get(ctx, link+".sha256", &text, 1<<10); err != nil {
		return "", err
	}
	if sum := digest.FindString(strings.ToLower(text.String())); sum != "" {
		return sum, nil
	}
	return "", fmt.Errorf("%w: the mirror's .sha256 file holds no SHA-256", ErrChecksum)
}

func (f *File) download(ctx context.Context, link string) error {
	file, err := os.CreateTemp("", "kwiz-")
	if err != nil {
		return err
	}
	_ = os.Remove(file.Name())
	hash := sha256.New()
	size, err := get(ctx, link, io.MultiWriter(file, hash), 1<<30)
	if got := fmt.Sprintf("%x", hash.Sum(nil)); err == nil && got != f.SHA256 {
		err = fmt.Errorf("%w: the mirror promises %s, and sent %s", ErrChecksum, f.SHA256, got)
	}
	if err != nil {
		_ = file.Close()
		return err
	}
	f.file, f.size = file, size
	return nil
}

func get(ctx context.Context, link string, to io.Writer, limit int64) (_ int64, err error) {
	defer func() {
		if wrapper, wrapped := errors.AsType[*url.Error](err); wrapped {
			err = wrapper.Err
		}
	}()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, link, nil)
	if err != nil {
		return 0, err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("the mirror answers %s", response.Status)
	}
	return io.Copy(to, io.LimitReader(response.Body, limit))
}

// Stable reads the version in a mirror's stable.txt. It is zero if that cannot be read.
func Stable(ctx context.Context, base string) release.Version {
	ctx, cancel := context.WithTimeout(ctx, checksumTimeout)
	defer cancel()
	var text strings.Builder
	if _, err := get(ctx, base+"/release/stable.txt", &text, 1<<10); err != nil {
		return release.Version{}
	}
	v, _ := release.Parse(text.String())
	return v
}
