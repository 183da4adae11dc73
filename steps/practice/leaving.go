package practice

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
)

// withdraw stops the kubelet and the API server, and starts them again. No practice host has a floating address.
func (c call) withdraw() error {
	switch action := c.args[0]; action {
	case "find":
	case "undo":
		if c.file(host.Withdrawn) == nil {
			return nil
		}
		c.world.locked(func() { c.kubelet = c.programs[binDir+"kubelet"]; c.remove(host.Withdrawn) })
		if c.staticPod(kubeadm.APIServer).Exists() {
			c.startAPIServer()
		}
		c.later(3, c.report)
	default:
		c.world.locked(func() {
			if !c.kubelet.IsZero() {
				c.kubelet, c.files[host.Withdrawn] = release.Version{}, []byte("start kubelet\n")
			}
		})
		if action != "pods" {
			c.stopAPIServer()
		}
	}
	return nil
}

var credential = regexp.MustCompile(`(?m)BEGIN ((RSA |EC )?PRIVATE KEY|CERTIFICATE)|EncryptionConfig|^contexts:`)

func (c call) credentials() {
	if c.args[0] == "delete" {
		c.remove(c.args[1:]...)
		return
	}
	for _, name := range slices.Sorted(slices.Values(c.paths(path.Dir(c.args[1])))) {
		if rest, isAside := strings.CutPrefix(name, c.args[1]+".removed"); isAside {
			stamp, _, _ := strings.Cut(rest, "/")
			c.print("data %s.removed%s", c.args[1], stamp)
		}
	}
	for _, asked := range c.args[2:] {
		for _, name := range c.paths(asked) {
			if name == asked || credential.Match(c.files[name]) {
				c.printFile(name)
			}
		}
	}
}
