package pki

import (
	"crypto/x509"
	"net/netip"
	"slices"
	"strings"
)

// Names lists the DNS names that c is for, and then the IP addresses.
func Names(c *x509.Certificate) []string {
	names := slices.Clone(c.DNSNames)
	for _, ip := range c.IPAddresses {
		names = append(names, ip.String())
	}
	return names
}

// Union lists each name and address once, in the order given, and spelt as Names spells it.
func Union(lists ...[]string) (names []string) {
	for _, name := range slices.Concat(lists...) {
		if address, err := netip.ParseAddr(strings.Trim(name, "[]")); err == nil {
			name = address.WithZone("").Unmap().String()
		}
		if name = strings.ToLower(strings.TrimSuffix(name, ".")); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// Beyond lists the wanted names that are not among those had. A wildcard stands only for itself.
func Beyond(had, wanted []string) []string {
	had = Union(had)
	return Union(had, wanted)[len(had):]
}
