package practice

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"kwiz/steps/internal/release"
)

var (
	firstContainerd = release.Version{Major: 1, Minor: 7, Patch: 28}
	newContainerd   = release.Version{Major: 2, Minor: 1, Patch: 5} // the one on the mirror
)

func runtimeName(v release.Version) string {
	return "containerd://" + strings.TrimPrefix(v.String(), "v")
}

// archive has only containerd. A binary's content is its version.
func (c call) archive() error {
	url, name, sums, dir := c.args[0], c.args[1], c.args[2], c.args[3]
	if !strings.HasPrefix(name, "containerd-") || release.Reported(path.Base(url)) != newContainerd {
		return fmt.Errorf("cannot download from %s: %s", url, sums)
	}
	c.put(dir+"/containerd", []byte(newContainerd.String()))
	c.say(name + ": SHA-256 verified")
	return nil
}

// containerd takes any settings, and migrates only their version.
func (c call) containerd() error {
	switch {
	case c.args[0] == "command":
		c.print("/usr/bin/containerd")
	case !c.exists(c.args[0] + "/containerd"):
		return exit{127, "containerd: not found"}
	case c.args[2] == "start":
		c.world.pause(c.ctx, 2)
		c.print("tried")
	case c.args[3] == "dump":
		c.print("%s", c.stdin)
	default:
		c.print("version = 3")
	}
	return nil
}

func (c call) swap() {
	list, copies := c.args[1]+"/list", c.args[1]+"/files"
	swapped := strings.Fields(string(c.files[list]))
	if c.args[0] == "back" {
		for _, name := range swapped {
			if c.remove(name); c.files[copies+name] != nil {
				c.files[name] = c.files[copies+name]
			}
		}
		return
	}
	for pair := range slices.Chunk(c.args[2:], 2) {
		from, to := pair[0], pair[1]
		if !slices.Contains(swapped, to) {
			if c.files[list] = fmt.Appendln(bytes.Clone(c.files[list]), to); c.files[to] != nil {
				c.files[copies+to] = c.files[to]
			}
		}
		c.files[to] = c.files[from]
	}
}

// restartContainerd runs the upstream binary, if there is one. The world's lock must be held.
func (c call) restartContainerd() {
	c.bare.stopped = c.bare.uninstalled
	if installed := c.files[binDir+"containerd"]; installed != nil || !c.runtime.IsZero() {
		c.runtime = cmp.Or(release.Reported(string(installed)), firstContainerd)
		c.later(3, c.report)
	}
}
