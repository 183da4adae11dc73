package etcdconf

import (
	"cmp"
	"maps"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Identity is a host's names and addresses. Those that are unknown are empty.
type Identity struct {
	Name           string // in the configuration
	Hostname, FQDN string
	Addresses      []string // IP addresses, and names that stand for one
}

// Is reports whether word is one of the host's names or addresses.
func (id Identity) Is(word string) bool {
	word = strings.ToLower(strings.Trim(word, "[]."))
	if ip, err := netip.ParseAddr(word); err == nil {
		return slices.ContainsFunc(id.Addresses, func(a string) bool { own, _ := netip.ParseAddr(a); return own == ip })
	}
	// A host that cannot be asked for its domain is known by its first label.
	if first, _, _ := strings.Cut(word, "."); id.FQDN == "" && first != "" && first == id.Name {
		return true
	}
	own := append([]string{id.Name, id.Hostname, id.FQDN}, id.Addresses...)
	return word != "" && slices.ContainsFunc(own, func(name string) bool { return strings.EqualFold(name, word) })
}

// words matches a name or an address, in a URL or a list, say.
var words = regexp.MustCompile(`\[[0-9A-Fa-f:]+\]|^[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:]*$|[\w.-]+`)

// In reports whether text, such as an entry of a list of members, names the host.
func (id Identity) In(text string) bool {
	return slices.ContainsFunc(words.FindAllString(text, -1), id.Is)
}

// Renaming maps one host's names and addresses to another's.
type Renaming map[string]string

// Between pairs each name with the other host's of its kind, and each address with the nearest.
func Between(from, to Identity) Renaming {
	r := Renaming{}
	for _, address := range from.Addresses {
		if ip, err := netip.ParseAddr(address); err == nil {
			r[ip.String()] = nearest(ip, to.Addresses)
		}
	}
	// If one word is several kinds of name, the last assignment wins.
	r[from.Name], r[from.FQDN], r[from.Hostname] = to.Name, to.FQDN, to.Hostname
	if strings.Contains(from.Hostname, ".") {
		r[from.Hostname] = to.FQDN
	}
	maps.DeleteFunc(r, func(old, fresh string) bool { return old == "" || fresh == "" })
	return r
}

func nearest(to netip.Addr, addresses []string) string {
	for bits := to.BitLen(); bits >= 0; bits-- {
		for _, address := range addresses {
			if ip, err := netip.ParseAddr(address); err == nil && netip.PrefixFrom(to, bits).Contains(ip) {
				return ip.String()
			}
		}
	}
	return ""
}

// Words renames every whole name and address in text.
func (r Renaming) Words(text string) string {
	return words.ReplaceAllStringFunc(text, func(word string) string {
		bare := strings.Trim(word, "[]")
		usual := strings.ToLower(bare)
		if ip, err := netip.ParseAddr(bare); err == nil {
			usual = ip.String()
		}
		return strings.Replace(word, bare, cmp.Or(r[bare], r[usual], bare), 1)
	})
}

// Path renames a whole path, or else the host in a file's name, as in member-e1.pem.
func (r Renaming) Path(file string) string {
	if whole, known := r[file]; known {
		return whole
	}
	dir, base := path.Split(file)
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }
	for _, old := range slices.SortedFunc(maps.Keys(r), longestFirst) {
		within := regexp.MustCompile(`(^|[-_.])` + regexp.QuoteMeta(old) + `($|[-_.])`)
		if old != "etcd" && within.MatchString(base) { // on a host called etcd, the files would have that name anyway
			return dir + within.ReplaceAllString(base, "${1}"+r[old]+"${2}")
		}
	}
	return file
}

var places = regexp.MustCompile(`\w+://(\[[0-9A-Fa-f:]+\]|[\w.-]+)|` +
	`\b\d+\.\d+\.\d+\.\d+\b|\b[0-9A-Fa-f]+:[0-9A-Fa-f]*:[0-9A-Fa-f:]+|(/[\w.@-]+)+`)

// Text renames the host in a file of settings: in URLs, addresses and paths, and nowhere else.
func (r Renaming) Text(text string) string {
	return places.ReplaceAllStringFunc(text, func(place string) string {
		if strings.HasPrefix(place, "/") {
			return r.Path(place)
		}
		return r.Words(place)
	})
}
