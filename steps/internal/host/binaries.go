package host

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"regexp"
	"strings"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/mirror"
	"kwiz/steps/internal/release"
)

// Binary is one of Kubernetes' binaries on a node.
type Binary string

// The binaries.
const (
	Kubeadm Binary = "kubeadm"
	Kubelet Binary = "kubelet"
	Kubectl Binary = "kubectl"
)

// Installed is a binary as it was found.
type Installed struct {
	Path    string
	Version release.Version // zero if it would not run
	Manager Manager         // if a package owns it
	Package string
}

// Binary is how the binary is installed, if it is. After a QuickSurvey that is unknown, and to ask is a bug.
func (f *Facts) Binary(p Binary) Installed {
	if f.binariesUnread {
		panic("the host's binaries were not read")
	}
	return f.Binaries[p]
}

// Path is where the binary is, or else where it belongs.
func (f *Facts) Path(p Binary) string {
	return cmp.Or(f.Binary(p).Path, path.Join(cmp.Or(f.BinDir, UsualBinDir), string(p)))
}

// UsualBinDir is where plain binaries go, unless the peers have theirs elsewhere.
const UsualBinDir = "/usr/local/bin"

// binDirFile tells probe.sh of another directory, which need not be on the PATH.
const binDirFile = "/var/lib/kwiz/bin-dir"

// PlainDir is the directory of the host's kubelet or kubeadm, if that is in no package.
func (f *Facts) PlainDir() string {
	for _, p := range []Binary{Kubelet, Kubeadm} {
		if installed := f.Binary(p); installed.Path != "" && installed.Manager == "" {
			return path.Dir(installed.Path)
		}
	}
	return ""
}

// Writable returns those of the directories that can be written to, or made.
func (h Host) Writable(ctx context.Context, dirs ...string) ([]string, error) {
	r, err := h.report(ctx, "writable", dirs...)
	return r["writable"], err
}

// Lacks lists those of the binaries, or of all three, that are not installed at version v.
func (f *Facts) Lacks(v release.Version, binaries ...Binary) []Binary {
	if binaries == nil {
		binaries = []Binary{Kubeadm, Kubelet, Kubectl}
	}
	var lacking []Binary
	for _, p := range binaries {
		if f.Binary(p).Version != v {
			lacking = append(lacking, p)
		}
	}
	return lacking
}

// Depth says how far a download goes.
type Depth string

// The depths. Only Keep leaves anything on the host.
const (
	Ask    Depth = "ask"    // does the mirror offer the binaries?
	Verify Depth = "verify" // do they match their checksums?
	Keep   Depth = "keep"   // keep them for Install
)

// ErrChecksum is a download that does not match its checksum.
var ErrChecksum = mirror.ErrChecksum

// Is lets errors.Is recognise download.sh's status for a wrong checksum, and a refused signature.
func (e *CommandError) Is(target error) bool {
	if target == ErrSignature {
		return refusedSignature.MatchString(e.Cause) || signatureEffect.MatchString(e.Cause)
	}
	return target == ErrChecksum && e.Status == 65
}

// Download fetches those of the binaries, or of all three, that the host lacks at version v, and checks their SHA-256.
func (h Host) Download(
	ctx context.Context, depth Depth, f *Facts, base string, v release.Version, binaries ...Binary,
) error {
	public, whole := splitSecret(mirror.Dir(base, v, f.Arch))
	args := []string{string(depth), public, h.downloads(v)}
	for _, p := range f.Lacks(v, binaries...) {
		args = append(args, string(p))
	}
	return h.eachLine(ctx, "download", whole, args, func(line string) {
		item := event.Item{State: event.Downloading}
		if _, err := fmt.Sscanf(line, "progress %s %d %d", &item.Name, &item.Bytes, &item.Total); err != nil {
			engine.Logf(ctx, "%s", line)
			return
		}
		if item.Done = item.Bytes == item.Total; item.Done {
			item.State = event.Downloaded
		}
		if item.IsFile() {
			engine.Report(ctx, item)
		}
	})
}

var notFound = regexp.MustCompile(`(?i)error:? 404`)

// Cutoff reports whether a Download failed because the host cannot reach the mirror, not because a file is missing.
func Cutoff(err error) bool {
	failed, ran := errors.AsType[*CommandError](err)
	return ran && strings.HasPrefix(failed.Cause, "cannot download from") && !notFound.MatchString(failed.Cause)
}

// Receive takes the place of a Download, with a binary that kwiz has fetched.
func (h Host) Receive(ctx context.Context, v release.Version, p Binary, file mirror.File) error {
	content := file.Open()
	progress := engine.NewTransfer(ctx, string(p), event.Downloading, content.Size())
	err := h.stream(ctx, "receive", io.TeeReader(content, progress), path.Join(h.downloads(v), string(p)), file.SHA256)
	if err == nil {
		progress.Finish(event.Downloaded)
	}
	return err
}

// splitSecret gives a URL in two forms: without its credentials, and whole with any quote escaped.
func splitSecret(link string) (public string, whole []byte) {
	u, err := url.Parse(link)
	if err != nil {
		return "the mirror", []byte(link)
	}
	whole = []byte(u.String())
	u.User = nil
	return u.String(), whole
}

// Install moves downloaded binaries into place.
func (h Host) Install(ctx context.Context, f *Facts, v release.Version, binaries []Binary) error {
	if f.BinDir != "" && f.BinDir != UsualBinDir {
		if err := h.Write(ctx, binDirFile, []byte(f.BinDir+"\n"), 0o644); err != nil {
			return err
		}
	}
	var args []string
	for _, p := range binaries {
		args = append(args, path.Join(h.downloads(v), string(p)), f.Path(p))
	}
	return h.do(ctx, "install", nil, args...)
}

// PullImages gets the images that kubeadm v wants for config, unless the host has them all.
func (h Host) PullImages(ctx context.Context, f *Facts, v release.Version, config []byte) error {
	return h.do(ctx, "images", config, h.BinaryAt(f, v, Kubeadm))
}

// PullImage gets one of the images of config, unless the host has it. kubeadm pulls as the kubelet does, by the
// runtime's mirrors and credentials, but only all images together. So where that fails, HaveImage gets a try.
func (h Host) PullImage(ctx context.Context, f *Facts, config []byte, image string) error {
	viaKubeadm := h.do(ctx, "images", config, f.Path(Kubeadm), image)
	if err := h.HaveImage(ctx, image); err != nil {
		return cmp.Or(viaKubeadm, err)
	}
	return nil
}

// BinaryAt is the path of a binary of version v: the installed one, or else the download.
func (h Host) BinaryAt(f *Facts, v release.Version, p Binary) string {
	if f.Lacks(v, p) == nil {
		return f.Path(p)
	}
	return path.Join(h.downloads(v), string(p))
}

func (h Host) downloads(v release.Version) string {
	return path.Join(cmp.Or(h.Scratch, "/var/lib/kwiz/downloads"), v.String())
}

// NewScratch names a directory for downloads that must not touch those of a run.
func NewScratch() string { return "/var/cache/kwiz-" + rand.Text() }

// DiscardScratch deletes what was downloaded to the Scratch directory.
func (h Host) DiscardScratch(ctx context.Context) error { return h.do(ctx, "discard", nil, h.Scratch) }

// HaveImage pulls an image, unless the runtime has it.
func (h Host) HaveImage(ctx context.Context, image string) error {
	return h.do(ctx, "image", nil, image)
}

// PullAhead is HaveImage for an image that the kubelet would pull later. It leaves that to the kubelet
// where only the kubelet would use the runtime's mirrors.
func (h Host) PullAhead(ctx context.Context, image string) error {
	return h.do(ctx, "image", nil, image, "ahead")
}

// Latest asks the mirror for the newest patch of v's minor. It is zero if there is none.
func (h Host) Latest(ctx context.Context, f *Facts, mirror string, v release.Version) (release.Version, error) {
	latest, err := h.newest(ctx, f, mirror, fmt.Sprintf("%d.%d", v.Major, v.Minor))
	if latest.Major != v.Major || latest.Minor != v.Minor {
		return release.Version{}, err
	}
	return latest, err
}

// Stable asks the mirror for its newest release. It is zero if the mirror does not say.
func (h Host) Stable(ctx context.Context, f *Facts, mirror string) (release.Version, error) {
	return h.newest(ctx, f, mirror, "")
}

func (h Host) newest(ctx context.Context, f *Facts, mirror, minor string) (release.Version, error) {
	_, whole := splitSecret(mirror)
	out := answer{limit: 1 << 10}
	err := h.run(ctx, "latest", bytes.NewReader(whole), &out, []string{f.Arch, minor})
	v, _ := release.Parse(out.text.String())
	return v, err
}
