package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

const neededGiB = 16

// tools are the programs that the lab runs, and where each comes from.
var tools = []struct{ name, source string }{
	{"apt-get", "a Debian machine"},
	{"bash", "Debian's bash"},
	{"debootstrap", "Debian's debootstrap"},
	{"go", "the Go toolchain"},
	{"hardlink", "Debian's util-linux"},
	{"ip", "Debian's iproute2"},
	{"micromamba", "conda-forge"},
	{"nsenter", "Debian's util-linux"},
	{"ssh", "Debian's openssh-client"},
	{"ssh-keygen", "Debian's openssh-client"},
	{"unshare", "Debian's util-linux"},
}

// checkMachine names, all at once, everything that the machine lacks.
func (l *Lab) checkMachine() error {
	var needs []string
	if runtime.GOARCH != "amd64" {
		needs = append(needs, "an amd64 processor")
	}
	if os.Geteuid() != 0 {
		needs = append(needs, "root")
	}
	if _, err := ownHierarchies(); err != nil {
		needs = append(needs, fmt.Sprintf("cgroup v1 (%v): boot with systemd.unified_cgroup_hierarchy=0", err))
	}
	for _, tool := range tools {
		if _, err := exec.LookPath(tool.name); err != nil {
			needs = append(needs, fmt.Sprintf("%s on $PATH, from %s", tool.name, tool.source))
		}
	}
	if free := freeGiB(l.dir); free < neededGiB {
		needs = append(needs, fmt.Sprintf("%d GiB free under %s, which has %d: make room or set $KWIZ_LAB_DIR", neededGiB, l.dir, free))
	}
	if len(needs) > 0 {
		return fmt.Errorf("this machine cannot run the lab, which needs:\n  - %s", strings.Join(needs, "\n  - "))
	}
	return nil
}

// freeGiB is the room on the file system that holds, or will hold, dir.
func freeGiB(dir string) uint64 {
	var fs unix.Statfs_t
	if unix.Statfs(dir, &fs) != nil && dir != "/" {
		return freeGiB(filepath.Dir(dir))
	}
	return fs.Bavail * uint64(fs.Bsize) >> 30
}
