package practice

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
)

const installingFile = "/var/lib/kwiz/installing"

// packages simulates a repository for each minor, with the versions that the mirror has.
func (c call) packages() error {
	action, manager, dir, v, names := c.args[0], c.args[1], c.args[2], release.Reported(c.args[5]), c.args[6:]
	if action == "install" {
		c.put(installingFile, []byte{})
	}
	if !slices.Contains(onMirror, v) || !strings.Contains(string(c.stdin), fmt.Sprintf("/v1.%d/", v.Minor)) {
		return exit{100, fmt.Sprintf("E: Version '%s-*' for '%s' was not found", c.args[5], names[0])}
	}
	for _, name := range names {
		switch action {
		case string(host.Keep):
			c.world.locked(func() {
				c.programs[path.Join(dir, name)] = v
				if name == "kubeadm" { // it is also unpacked, to list the images
					c.programs[c.args[3]] = v
				}
			})
			c.say("Get: " + name + " " + c.args[5])
		case "install":
			c.world.locked(func() {
				c.programs[binDir+name], c.owners[binDir+name] = v, manager+":"+name
				delete(c.files, installingFile)
			})
			c.say("Setting up " + name + " (" + c.args[5] + ")")
		}
	}
	return nil
}

func (c call) discard() { c.remove(c.args...) }

// receive treats a binary's content as the version that it reports.
func (c call) receive() error {
	if fmt.Sprintf("%x", sha256.Sum256(c.stdin)) != c.args[1] {
		return fmt.Errorf("%s arrived incomplete", path.Base(c.args[0]))
	}
	c.world.locked(func() { c.programs[c.args[0]] = release.Reported(string(c.stdin)) })
	c.say(path.Base(c.args[0]) + ": sent by kwiz, SHA-256 verified")
	return nil
}

func (c call) download() error {
	depth, url, dir, names := host.Depth(c.args[0]), c.args[1], c.args[2], c.args[3:]
	v := release.Reported(path.Base(dir))
	if !slices.Contains(onMirror, v) {
		return fmt.Errorf("cannot download from %s: The requested URL returned error: 404", url)
	}
	if depth != host.Keep {
		return nil
	}
	for _, name := range names {
		c.world.pause(c.ctx, 3)
		c.world.locked(func() { c.programs[path.Join(dir, name)] = v })
		c.say(name + ": SHA-256 verified")
	}
	return nil
}

func (c call) latest() {
	for _, v := range slices.Backward(onMirror) {
		if c.args[1] == "" || strings.HasPrefix(v.String(), "v"+c.args[1]+".") {
			c.print("%s", v)
			break
		}
	}
}

func (c call) install() error {
	for pair := range slices.Chunk(c.args, 2) {
		var downloaded release.Version
		if c.world.locked(func() { downloaded = c.programs[pair[0]] }); downloaded.IsZero() {
			return fmt.Errorf("mv: cannot stat '%s': No such file or directory", pair[0])
		}
		c.world.locked(func() { c.programs[pair[1]] = downloaded; delete(c.programs, pair[0]) })
		c.say("installed " + pair[1])
	}
	return nil
}

func (c call) images() error {
	wanted, err := kubeadm.ParseClusterConfig(c.stdin)
	for _, component := range components {
		c.say("[config/images] Pulled " + image(component, wanted))
	}
	return err
}

// image has only etcd's images, the only ones that kwiz pulls by name.
func (c call) image() error {
	for _, tag := range etcdTags {
		if strings.HasSuffix(c.args[0], "/etcd:"+tag) {
			c.say("Image is up to date for " + c.args[0])
			return nil
		}
	}
	return fmt.Errorf("failed to pull image %s", c.args[0])
}
