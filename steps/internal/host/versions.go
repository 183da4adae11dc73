package host

import (
	"strings"
	"sync"
)

// Versions remembers the versions of a host's binaries, by a stamp that changes
// with the file. Starting all three is most of what a probe costs. A nil one remembers nothing.
type Versions struct{ byStamp sync.Map }

// known lists STAMP=VERSION, for probe.sh.
func (v *Versions) known() (pairs []string) {
	if v != nil {
		v.byStamp.Range(func(stamp, version any) bool {
			pairs = append(pairs, stamp.(string)+"="+version.(string))
			return true
		})
	}
	return pairs
}

// learn reads a probe's answer.
func (v *Versions) learn(answer string) {
	for line := range strings.Lines(answer) {
		if pair, found := strings.CutPrefix(line, "stamp "); found && v != nil {
			stamp, version, _ := strings.Cut(strings.TrimSpace(pair), "=")
			v.byStamp.Store(stamp, version)
		}
	}
}
