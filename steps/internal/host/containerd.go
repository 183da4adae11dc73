package host

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"kwiz/steps/internal/release"
)

func (h Host) containerdDownloads(v release.Version) string { return h.downloads(v) + "-containerd" }

// DownloadContainerd unpacks a release, and installs nothing. The static build is for a host with an older glibc.
func (h Host) DownloadContainerd(ctx context.Context, f *Facts, mirror string, v release.Version, static bool) error {
	name := "containerd"
	if static {
		name = "containerd-static"
	}
	public, whole := splitSecret(mirror + "/" + v.String())
	archive := fmt.Sprintf("%s-%s-linux-%s.tar.gz", name, strings.TrimPrefix(v.String(), "v"), f.Arch)
	return h.do(ctx, "archive", whole, public, archive, archive+".sha256sum", h.containerdDownloads(v),
		"*/containerd", "*/ctr", "*/containerd-shim*")
}

// DiscardContainerd deletes the download.
func (h Host) DiscardContainerd(ctx context.Context, v release.Version) error {
	return h.Remove(ctx, h.containerdDownloads(v))
}

// ContainerdCommand is the command line in containerd's unit.
func (h Host) ContainerdCommand(ctx context.Context) (string, error) {
	out, err := h.ask(ctx, "containerd", "command")
	return strings.TrimSpace(out), err
}

// ConfigAction is something that containerd does with a configuration.
type ConfigAction string

// The actions.
const (
	ShowDefault ConfigAction = "default"
	Migrate     ConfigAction = "migrate"
	Dump        ConfigAction = "dump" // with all defaults and imports
)

// AskContainerd has the downloaded containerd work on a configuration, as if that were the host's file.
func (h Host) AskContainerd(ctx context.Context, v release.Version, action ConfigAction, file string, config []byte,
) ([]byte, error) {
	out, err := h.askAbout(ctx, "containerd", config, h.containerdDownloads(v), file, "config", string(action))
	return []byte(out), err
}

// TryContainerd starts the downloaded containerd beside the host's, with empty directories in place of dataDirs.
// It returns why that does not serve the CRI, or nothing.
func (h Host) TryContainerd(ctx context.Context, v release.Version, file string, config []byte, dataDirs []string,
) (refused string, _ error) {
	r, err := h.reportOn(ctx, "containerd", config,
		append([]string{h.containerdDownloads(v), file, "start"}, dataDirs...)...)
	switch {
	case err != nil:
		return "", err
	case !r.has("tried"):
		return "", errCutShort
	case r.has("refused"):
		return cmp.Or(r.text("refused"), "the CRI plugin is not loaded"), nil
	}
	return "", nil
}

// InstallContainerd puts the downloaded binaries in a directory, and other files in their places. It restarts nothing.
// RuntimeTrial is pending from then on, and keeps what they replace.
func (h Host) InstallContainerd(ctx context.Context, v release.Version, binDir string, files Files) error {
	dir, args := h.containerdDownloads(v), []string{"in", RuntimeTrial.File("backup")}
	binaries, err := h.List(ctx, dir)
	if err = cmp.Or(err, h.MarkPending(ctx, RuntimeTrial)); err != nil {
		return err
	}
	for _, name := range binaries {
		args = append(args, path.Join(dir, name), path.Join(binDir, name))
	}
	// The settings come last, since only the new binary reads them.
	for _, name := range slices.Sorted(maps.Keys(files)) {
		staged, mode := RuntimeTrial.File("new"+name), 0o600
		if path.Ext(name) == ".conf" { // systemd warns of a unit's file that not all can read
			mode = 0o644
		}
		if err := h.Write(ctx, staged, files[name], mode); err != nil {
			return err
		}
		args = append(args, staged, name)
	}
	return h.do(ctx, "swap", nil, args...)
}

// RestoreContainerd undoes InstallContainerd.
func (h Host) RestoreContainerd(ctx context.Context) error {
	return h.do(ctx, "swap", nil, "back", RuntimeTrial.File("backup"))
}
