package lab

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Mirror serves the Kubernetes programs at /release/VERSION/bin/linux/amd64/NAME.
// WrongChecksumMirror serves the same programs, each with a .sha256 that does not match.
const (
	Mirror              = "http://" + mirrorAddress
	WrongChecksumMirror = Mirror + "/" + wrongChecksumDir
)

const (
	mirrorAddress    = hubAddress + ":8080"
	wrongChecksumDir = "wrong-checksum"
)

// buildMirror makes each release's part of the mirror.
func (l *Lab) buildMirror(layout Layout) error {
	for _, version := range layout.Releases() {
		if err := l.cached("mirror-"+version, fmt.Sprint(nodePrograms), func(dir string) error {
			for _, name := range nodePrograms {
				program, path := l.Program(version, name), mirrorPath(version, name)
				sum, err := checksum(program)
				if err := errors.Join(err,
					publish(program, filepath.Join(dir, path), sum),
					publish(program, filepath.Join(dir, wrongChecksumDir, path), strings.Repeat("0", len(sum))),
				); err != nil {
					return err
				}
			}
			return writeFile(filepath.Join(dir, "release", "stable-"+minor(version)+".txt"), version)
		}); err != nil {
			return err
		}
	}
	return nil
}

func mirrorPath(version, name string) string {
	return filepath.Join("release", version, "bin/linux/amd64", name)
}

func publish(program, path, sum string) error {
	return errors.Join(link(program, path), writeFile(path+".sha256", sum+"\n"))
}

func (l *Lab) startMirror(ctx context.Context, layout Layout) error {
	dir := l.live("mirror")
	if err := writeFile(filepath.Join(dir, "release", "stable.txt"), layout.Last()); err != nil {
		return err
	}
	for _, version := range layout.Releases() {
		if err := run(ctx, "cp", "--archive", "--link", "--no-target-directory", l.cache("mirror-"+version), dir); err != nil {
			return err
		}
	}
	return l.launch("mirror", hub, l.standin(), "serve", mirrorAddress, dir)
}

// Substitute has the mirror serve other content as one of a release's binaries, with a checksum that matches.
// The real binary is then at that URL with ".real" added.
func (l *Lab) Substitute(version, name, content string) (restore func() error, _ error) {
	path := l.live("mirror", mirrorPath(version, name))
	restore = func() error {
		return errors.Join(os.Rename(path+".real", path), os.Rename(path+".real.sha256", path+".sha256"))
	}
	// The files are hard links into the cache, and must not be written to.
	if err := errors.Join(os.Rename(path, path+".real"), os.Rename(path+".sha256", path+".real.sha256")); err != nil {
		return nil, err
	}
	return restore, errors.Join(writeFile(path, content), writeFile(path+".sha256", digest(content)+"\n"))
}

// BrokenMirror has the checksums right, and sends only the beginning of each program.
const BrokenMirror = "http://" + brokenMirrorAddress

const brokenMirrorAddress = hubAddress + ":8083"

// ServeBrokenMirror does so until stop is called. After that beginning it hangs up or, if it stalls, stays silent.
func (l *Lab) ServeBrokenMirror(stalls bool) (stop func() error, _ error) {
	listener, err := l.Listen(brokenMirrorAddress)
	if err != nil {
		return nil, err
	}
	files := http.FileServer(http.Dir(l.live("mirror")))
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !slices.Contains(nodePrograms, filepath.Base(r.URL.Path)) {
			files.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Length", "50000000")
		if _, _ = w.Write(make([]byte, 1<<20)); stalls {
			<-r.Context().Done()
		}
	})}
	go func() { _ = server.Serve(listener) }()
	return server.Close, nil
}
