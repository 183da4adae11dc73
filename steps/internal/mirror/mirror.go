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
func (f File) Open() *io.SectionReader { return io.NewSectionReader(f.file, 0, f.size) }

// Cache fetches each binary once, however many ask for it. The zero value is ready, and safe for concurrent use.
type Cache struct {
	files   sync.Map           // by URL
	flights singleflight.Group // concurrent callers share a failure too, and do not each wait for one
}

// Get downloads a binary from a Dir. Unless whole is set, it only downloads the checksum.
func (c *Cache) Get(ctx context.Context, dir, name string, whole bool) (File, error) {
	link := dir + "/" + name
	file, err := c.once(link+".sha256", func() (File, error) { return checksum(ctx, link) })
	if err == nil && whole {
		file, err = c.once(link, func() (File, error) { return download(ctx, link, file.SHA256) })
	}
	if err != nil {
		return File{}, Error{fmt.Errorf("kwiz cannot download %s itself: %w", name, err)}
	}
	return file, nil
}

// once calls fetch, unless that has succeeded for the link before.
func (c *Cache) once(link string, fetch func() (File, error)) (File, error) {
	file, err, _ := c.flights.Do(link, func() (any, error) {
		if file, cached := c.files.Load(link); cached {
			return file, nil
		}
		file, err := fetch()
		if err == nil {
			c.files.Store(link, file)
		}
		return file, err
	})
	return file.(File), err
}

var digest = regexp.MustCompile(`^[0-9a-f]{64}\b`)

func checksum(ctx context.Context, link string) (File, error) {
	text, err := getText(ctx, link+".sha256")
	sum := digest.FindString(strings.ToLower(text))
	if err == nil && sum == "" {
		err = fmt.Errorf("%w: the mirror's .sha256 file contains no SHA-256", ErrChecksum)
	}
	return File{SHA256: sum}, err
}

func download(ctx context.Context, link, sum string) (File, error) {
	file, err := os.CreateTemp("", "kwiz-")
	if err != nil {
		return File{}, err
	}
	_ = os.Remove(file.Name())
	hash := sha256.New()
	size, err := get(ctx, link, io.MultiWriter(file, hash), 1<<30)
	if got := fmt.Sprintf("%x", hash.Sum(nil)); err == nil && got != sum {
		err = fmt.Errorf("%w: the mirror lists %s, but sent %s", ErrChecksum, sum, got)
	}
	if err != nil {
		_ = file.Close()
		return File{}, err
	}
	return File{sum, file, size}, nil
}

// getText reads a small file. Its timeout is for a mirror that takes a connection and says nothing.
func getText(ctx context.Context, link string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	var text strings.Builder
	_, err := get(ctx, link, &text, 1<<10)
	return text.String(), err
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
func Stable(ctx context.Context, base string) (v release.Version) {
	if text, err := getText(ctx, base+"/release/stable.txt"); err == nil {
		v, _ = release.Parse(text)
	}
	return v
}
