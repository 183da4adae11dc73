package host

import (
	"context"
	"path"
	"strconv"
	"strings"
)

// Listing is a host's names, and some of its files.
type Listing struct {
	Hostname, FQDN string
	Files          map[string]Stat
}

// Stat is what ls -l says of a file.
type Stat struct {
	Size, Mode  int64
	User, Group string
}

// Stat lists the files that match the patterns. One that ends in a slash stands for all that is below a directory.
func (h Host) Stat(ctx context.Context, patterns ...string) (Listing, error) {
	r, err := h.report(ctx, "stat", patterns...)
	if err != nil {
		return Listing{}, err
	} else if !r.has("listed") {
		return Listing{}, errCutShort
	}
	l := Listing{Hostname: r.text("hostname"), FQDN: r.text("fqdn"), Files: map[string]Stat{}}
	for _, line := range r["stat"] {
		if words := strings.SplitN(line, " ", 5); len(words) == 5 {
			size, _ := strconv.ParseInt(words[0], 10, 64)
			mode, _ := strconv.ParseInt(words[1], 8, 64)
			l.Files[path.Clean(words[4])] = Stat{size, mode & 0o777, words[2], words[3]}
		}
	}
	return l, nil
}
