package containerd

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/internal/release"
)

// A package's binaries stay as they are, since its next update would undo any change. The new ones go to localBin,
// and a drop-in has the unit start those.
const (
	localBin = "/usr/local/bin"
	dropIn   = "/etc/systemd/system/containerd.service.d/upstream-binary.conf"
	// oldSuffix names the copy of a configuration that was migrated, for its comments.
	oldSuffix = ".before-2"
)

// installation is what a host gets.
type installation struct {
	binDir   string
	files    host.Files
	packaged bool
	refused  string // why the new containerd would not work with the host's settings
}

// prepareHost downloads version v, migrates the host's settings, and has v try them. It installs nothing.
func prepareHost(ctx context.Context, s *cluster.Survey, m *cluster.Machine, v release.Version,
) (next installation, _ error) {
	h := s.Host(m)
	setup, err := h.Setup(ctx, nil, nil)
	if err != nil {
		return next, err
	}
	binary := setup.Binaries["containerd"]
	if binary == "" || setup.Containerd.Unit == "" {
		return next, errors.New("the host has no unit containerd.service")
	}
	file, config := prepare.ContainerdConfig(setup)
	defaults, err := download(ctx, s, m, v, file)
	if err != nil {
		return next, err
	}

	next = installation{binDir: path.Dir(binary), files: host.Files{}}
	if next.packaged = slices.Contains([]string{"/usr/bin", "/usr/sbin", "/bin", "/sbin"}, next.binDir); next.packaged {
		command, err := h.ContainerdCommand(ctx)
		if err != nil {
			return next, err
		}
		next.binDir, command = localBin, strings.Replace(command, binary, localBin+"/containerd", 1)
		next.files[dropIn] = []byte("# kwiz has installed an upstream release beside the package.\n" +
			"[Service]\nExecStart=\nExecStart=" + command + "\n")
	}
	effective := config
	if v.Major >= 2 && prepare.IsForContainerd1(config) {
		if effective, err = migrate(ctx, h, v, setup, defaults); err != nil {
			return next.refusedBy(err)
		}
		if next.files[file] = effective; config != nil {
			next.files[file+oldSuffix] = config
		}
	}

	whole, err := h.AskContainerd(ctx, v, host.Dump, file, effective)
	if err != nil {
		return next.refusedBy(err)
	}
	if removed := prepare.RemovedRuntimes(whole); v.Major >= 2 && len(removed) > 0 {
		next.refused = "it no longer has the runtime type " + strings.Join(removed, " and ")
		return next, nil
	}
	next.refused, err = h.TryContainerd(ctx, v, file, effective, prepare.DataDirs(whole))
	return next, err
}

// download returns the default configuration of v, which shows that the binary runs on the host.
func download(ctx context.Context, s *cluster.Survey, m *cluster.Machine, v release.Version, file string,
) (defaults []byte, err error) {
	h, mirror := s.Host(m), s.Facts.Config.Mirrors.Containerd
	if err := h.DownloadContainerd(ctx, m.Facts, mirror, v, false); err != nil {
		return nil, err
	}
	defaults, err = h.AskContainerd(ctx, v, host.ShowDefault, file, nil)
	if errors.As(err, new(*host.CommandError)) && h.DownloadContainerd(ctx, m.Facts, mirror, v, true) == nil {
		return h.AskContainerd(ctx, v, host.ShowDefault, file, nil)
	}
	return defaults, err
}

// migrate has containerd itself convert the settings.
// Its defaults are left out, unless it then reads the file otherwise.
func migrate(ctx context.Context, h host.Host, v release.Version, setup *host.Setup, defaults []byte) ([]byte, error) {
	file, old := prepare.ContainerdConfig(setup)
	migrated, err := h.AskContainerd(ctx, v, host.Migrate, file, prepare.WithoutImports(old))
	if err != nil {
		return nil, err
	}
	var texts, dumps [2][]byte
	for i, leftOut := range [][]byte{defaults, nil} {
		if texts[i], err = prepare.Migrated(setup, migrated, leftOut); err != nil {
			return nil, err
		}
		if dumps[i], err = h.AskContainerd(ctx, v, host.Dump, file, texts[i]); err != nil {
			return nil, err
		}
	}
	if prepare.SameSettings(dumps[0], dumps[1]) {
		return texts[0], nil
	}
	return texts[1], nil
}

// refusedBy takes containerd's own error for a refusal of the settings.
func (in installation) refusedBy(err error) (installation, error) {
	if failed, ran := errors.AsType[*host.CommandError](err); ran {
		in.refused = failed.Cause
		return in, nil
	}
	return in, err
}

func (in installation) check(name string, v release.Version) (fs finding.List) {
	if in.refused != "" {
		fs.Add(finding.SettingRefused, name, "containerd %s does not work with the host's settings: %s", v, in.refused)
	}
	if in.packaged {
		fs.Add(finding.ContainerdPackaged, name, "containerd comes from a package, and kwiz installs %s in %s; "+
			"updates of the package will no longer change the containerd that runs", v, localBin)
	}
	return fs
}

// edits does not show the settings, which may hold a registry's password.
func (in installation) edits(name string) (edits []event.Edit) {
	for _, file := range slices.Sorted(maps.Keys(in.files)) {
		line := "+migrated to containerd 2; the old file stays as " + path.Base(file) + oldSuffix
		if file == dropIn {
			line = "+ExecStart with " + localBin + "/containerd"
		}
		if !strings.HasSuffix(file, oldSuffix) {
			edits = append(edits,
				event.Edit{File: file + " on " + name + ", and on hosts like it", Diff: []string{line}})
		}
	}
	return edits
}
