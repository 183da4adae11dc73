package host

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"strings"

	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/release"
)

// MoveDataAside takes a stopped member's data out of the way.
func (h Host) MoveDataAside(ctx context.Context, s etcdconf.Setup) error {
	if s.DataDir() == "" {
		return fmt.Errorf("etcd on %s has no absolute data-dir", h.Name)
	}
	return h.do(ctx, "aside", nil, s.DataDir(), s.Get("wal-dir"))
}

// SetAside is MoveDataAside for a directory that no member is set up with any more.
func (h Host) SetAside(ctx context.Context, dir string) error {
	return h.do(ctx, "aside", nil, dir, "")
}

// RestoreTool finds a binary of v's minor that restores snapshots, or nothing.
func (h Host) RestoreTool(ctx context.Context, s etcdconf.Setup, v release.Version) (string, error) {
	return h.findEtcd(ctx, "tool", s, v)
}

// EtcdBinary finds etcd itself of v's minor, or nothing.
func (h Host) EtcdBinary(ctx context.Context, s etcdconf.Setup, v release.Version) (string, error) {
	return h.findEtcd(ctx, "server", s, v)
}

func (h Host) findEtcd(ctx context.Context, kind string, s etcdconf.Setup, v release.Version) (string, error) {
	minor := fmt.Sprintf("%d.%d", v.Major, v.Minor)
	out, err := h.ask(ctx, "etcd-tool", minor, h.etcdDownloads(v), path.Dir(s.Program), s.Image, kind)
	return strings.TrimSpace(out), err
}

// StopPods parks static pods, stops the kubelet, and ends those of the pods' processes that have word in an argument.
func (h Host) StopPods(ctx context.Context, word string, components ...string) error {
	if err := h.Park(ctx, components...); err != nil {
		return err
	}
	return h.do(ctx, "stop-pods", nil, append([]string{word}, components...)...)
}

// Restore is how far the restore of a snapshot has come on a host. The zero value is none.
type Restore struct {
	Hash      string
	Committed bool // this snapshot's data may be in place
	Swapped   bool // the old data may have been moved aside, for this snapshot or an earlier one
}

// StageRestore makes a member's data from a snapshot, beside the data in use.
func (h Host) StageRestore(
	ctx context.Context, s etcdconf.Setup, snapshot io.Reader, hash, tool string, flags ...string,
) error {
	args := append([]string{"stage", s.DataDir(), hash, cmp.Or(s.User, "root"), tool}, flags...)
	return h.stream(ctx, "etcd-restore", snapshot, args...)
}

// SwapInRestore puts the staged data in the place of a stopped member's, unless it has done so before.
func (h Host) SwapInRestore(ctx context.Context, s etcdconf.Setup, hash string) error {
	if staged, err := h.Exists(ctx, s.DataDir()+"/kwiz-restore/member"); err != nil || !staged {
		return err
	}
	if err := h.do(ctx, "etcd-restore", nil, "commit", s.DataDir(), hash); err != nil {
		return err
	}
	if err := h.MoveDataAside(ctx, s); err != nil {
		return err
	}
	return h.do(ctx, "etcd-restore", nil, "swap", s.DataDir(), s.Get("wal-dir"))
}

// ClearRestore forgets a restore, and deletes what is still staged.
func (h Host) ClearRestore(ctx context.Context, s etcdconf.Setup) error {
	return h.do(ctx, "etcd-restore", nil, "clear", s.DataDir())
}
