package blueprint

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"kwiz/steps/internal/lists"
)

// Family is a version of IP.
type Family string

// The families.
const (
	IPv4 Family = "IPv4"
	IPv6 Family = "IPv6"
)

// FamilyOf returns an address's family, or nothing if the text is not an IP address.
func FamilyOf(address string) Family {
	switch ip, _ := netip.ParseAddr(address); {
	case ip.Is4():
		return IPv4
	case ip.Is6():
		return IPv6
	}
	return ""
}

// Subnets is a range of addresses, or one of each family with the leading one first.
type Subnets []netip.Prefix

// Use is what a range is for: the prefix lengths that kubeadm takes for it, and kwiz's default.
type Use map[Family]struct {
	widest, narrowest int
	standard          string
}

// The two uses. Each node takes a subnet of the narrowest length out of the pods' range.
var (
	Pods     = Use{IPv4: {8, 24, "10.244.0.0/16"}, IPv6: {48, 64, "fd00:10:244::/56"}}
	Services = Use{IPv4: {12, 28, "10.96.0.0/12"}, IPv6: {108, 124, "fd00:10:96::/112"}}
)

// Parse reads ranges with a comma between them.
func (u Use) Parse(text string) (subnets Subnets, _ error) {
	blank := func(item string) bool { return strings.TrimSpace(item) == "" }
	if text != "" && slices.ContainsFunc(strings.Split(text, ","), blank) {
		return nil, errors.New("one of the CIDRs is empty")
	}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		subnet, err := netip.ParsePrefix(word)
		if err != nil || subnet.Addr().Is4In6() || !subnet.Addr().IsGlobalUnicast() {
			return nil, fmt.Errorf("%.60q is not a CIDR such as %s", word, u[IPv4].standard)
		}
		switch family := FamilyOf(subnet.Addr().String()); {
		case subnet != subnet.Masked():
			return nil, fmt.Errorf("%s is not the start of a CIDR; did you mean %s?", subnet, subnet.Masked())
		case subnet.Bits() < u[family].widest || subnet.Bits() > u[family].narrowest:
			return nil, fmt.Errorf("%s must be between a /%d and a /%d", subnet, u[family].widest, u[family].narrowest)
		case slices.Contains(subnets.Families(), family):
			return nil, errors.New("give at most one IPv4 and one IPv6 CIDR")
		}
		subnets = append(subnets, subnet)
	}
	return subnets, nil
}

// Or returns the given ranges, or else the default range of each family.
func (u Use) Or(given Subnets, families []Family) Subnets {
	if given != nil {
		return given
	}
	return lists.Map(families, func(family Family) netip.Prefix { return netip.MustParsePrefix(u[family].standard) })
}

// Families lists the family of each range.
func (s Subnets) Families() []Family {
	return lists.Map(s, func(subnet netip.Prefix) Family { return FamilyOf(subnet.Addr().String()) })
}

// Nodes is how many nodes can get a pod subnet from these ranges.
func (s Subnets) Nodes() int {
	most := 1 << 16
	for i, family := range s.Families() {
		most = min(most, 1<<(Pods[family].narrowest-s[i].Bits()))
	}
	return most
}

// Contain reports whether an address is in one of the ranges.
func (s Subnets) Contain(address string) bool {
	ip, _ := netip.ParseAddr(address)
	return slices.ContainsFunc(s, func(subnet netip.Prefix) bool { return subnet.Contains(ip) })
}

func (s Subnets) String() string { return strings.Join(lists.Map(s, netip.Prefix.String), ",") }

// Families lists the IP families of the spec's ranges, if it has any.
func (s Spec) Families() []Family {
	if s.Services != nil {
		return s.Services.Families()
	}
	return s.Pods.Families()
}

// CheckSubnets says why the pods' and the services' ranges do not go together.
func (s Spec) CheckSubnets() error {
	pods, services := Pods.Or(s.Pods, s.Families()), Services.Or(s.Services, s.Families())
	if !slices.Equal(pods.Families(), services.Families()) {
		return fmt.Errorf("the pod subnet is %v and the service subnet is %v; give both the same IP families, "+
			"in the same order", pods.Families(), services.Families())
	}
	for i := range pods {
		if pods[i].Overlaps(services[i]) {
			return fmt.Errorf("the pod subnet %s overlaps the service subnet %s", pods[i], services[i])
		}
	}
	return nil
}
