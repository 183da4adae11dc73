package prepare

import (
	"fmt"
	"strconv"
	"strings"
)

// reservedPorts keeps outgoing connections off the NodePorts.
const reservedPorts = "net/ipv4/ip_local_reserved_ports"

// joinPorts is the union of lists such as 8080,30000-32767, spelt as the kernel prints it.
func joinPorts(portLists ...string) string {
	const last = 65535
	reserved := make([]bool, last+2)
	for item := range strings.SplitSeq(strings.Join(portLists, ","), ",") {
		first, end, isRange := strings.Cut(strings.TrimSpace(item), "-")
		if !isRange {
			end = first
		}
		from, err := strconv.Atoi(first)
		to, _ := strconv.Atoi(end)
		for port := from; err == nil && port <= min(to, last); port++ {
			reserved[port] = true
		}
	}
	var items []string
	for port := 0; port <= last; port++ {
		if !reserved[port] {
			continue
		}
		from := port
		for reserved[port+1] {
			port++
		}
		if port == from {
			items = append(items, strconv.Itoa(port))
		} else {
			items = append(items, fmt.Sprintf("%d-%d", from, port))
		}
	}
	return strings.Join(items, ",")
}
