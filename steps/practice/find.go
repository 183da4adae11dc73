package practice

import (
	"bytes"
	"maps"
	"path"
	"slices"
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
