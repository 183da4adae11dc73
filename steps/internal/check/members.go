package check

import (
	"slices"
	"strings"

	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/lists"
)

// MissingMembers finds the hosts that the configuration counts among etcd's members, and etcd does not.
// A host that cannot be read may have a member under an address that kwiz does not know.
func MissingMembers(fs *finding.List, f *cluster.Facts) {
	for _, m := range f.Surveyed() {
		if _, isMember := f.Member(m); f.EtcdProblem == nil && m.Is(config.Etcd) && m.WasRead() && !isMember {
			fs.Add(finding.MissingMember, m.Name,
				"%s has the role etcd in the configuration, but is not an etcd member", m.Name)
		}
	}
}

// OtherEtcd lists the URLs of the etcd in which the API servers keep some resources apart, as kubespray's for events.
func OtherEtcd(f *cluster.Facts) (urls []string) {
	for _, m := range f.APIServers() {
		for _, override := range m.APIServer().List("etcd-servers-overrides") {
			_, servers, _ := strings.Cut(override, "#")
			urls = append(urls, strings.Split(servers, ";")...)
		}
		urls = lists.Without(urls, m.APIServer().List("etcd-servers")...)
	}
	return lists.Distinct(urls)
}

// OtherEtcdOn finds a member of that other etcd on a host that leaves. kwiz would not take it out.
func OtherEtcdOn(fs *finding.List, f *cluster.Facts, m *cluster.Machine) {
	own := lists.Filter(OtherEtcd(f), func(url string) bool {
		return slices.ContainsFunc(etcdconf.Hosts(url), f.MemberAliases(m).Is)
	})
	if len(own) > 0 {
		fs.Add(finding.OtherEtcd, m.Name,
			"--etcd-servers-overrides names a second etcd cluster at %s, and kwiz would not remove the member on %s",
			finding.Some(own), m.Name)
	}
}

// OtherEtcdLeftOut warns that work on etcd passes that other etcd by.
func OtherEtcdLeftOut(fs *finding.List, f *cluster.Facts, consequence string) {
	if urls := OtherEtcd(f); len(urls) > 0 {
		const text = "--etcd-servers-overrides names a second etcd cluster at %s, which %s"
		fs.Advise(finding.List{finding.OtherEtcd.New("etcd", text, finding.Some(urls), consequence)})
	}
}
