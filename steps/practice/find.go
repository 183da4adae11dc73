package practice

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strings"
)

func (c call) findFiles() {
	names := slices.AppendSeq(slices.Collect(maps.Keys(c.files)), maps.Keys(c.programs))
	for _, pattern := range c.args {
		for _, name := range names {
			content, isFile := c.files[name]
			switch matches, _ := path.Match(pattern, name); {
			case !matches || path.Clean(name) != name:
			case !isFile || bytes.HasPrefix(content, []byte("\x7fELF")):
				c.print("binary %s", name)
			default:
				c.printFile(name)
			}
		}
	}
	c.print("searched")
}

func (c call) stat() {
	c.print("hostname %s\nfqdn %[1]s", c.name)
	for _, pattern := range c.args {
		for _, name := range slices.Sorted(maps.Keys(c.files)) {
			matches, _ := path.Match(pattern, name)
			if (matches || strings.HasSuffix(pattern, "/") && below(name, pattern)) && path.Clean(name) == name {
				c.print("stat %d 600 root root %s", len(c.files[name]), name)
			}
		}
	}
	c.print("listed")
}
