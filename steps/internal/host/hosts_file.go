package host

import (
	"net/netip"
	"slices"
	"strings"
)

// HostsFile is where a host has its own addresses for names.
const HostsFile = "/etc/hosts"

// HostsEntry is a name in the HostsFile. The zero value is none.
type HostsEntry struct{ Address, Name string }

// HostsEntryIn finds a name in the text of the file.
func HostsEntryIn(hosts []byte, name string) HostsEntry {
	if _, err := netip.ParseAddr(name); err == nil {
		return HostsEntry{}
	}
	for line := range strings.Lines(string(hosts)) {
		line, _, _ = strings.Cut(line, "#")
		if words := strings.Fields(line); len(words) > 1 && slices.Contains(words[1:], name) {
			return HostsEntry{words[0], name}
		}
	}
	return HostsEntry{}
}
