package check

import (
	"cmp"
	"strings"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/pki"
)

func CanRestart(fs *finding.List, members etcd.Members, member etcd.Member, object string) {
	if err := members.CanRestart(member); err != nil {
		fs.Add(finding.Quorum, object, "%v", err)
	} else {
		FewVoters(fs, members)
	}
}

func FewVoters(fs *finding.List, members etcd.Members) {
	if _, voters := members.Voters(); voters == 1 || voters == 2 {
		fs.Add(finding.ShortOutage, "etcd", "with %d voters, it takes no writes while one is away", voters)
	}
}

func StaleMember(fs *finding.List, member etcd.Member) {
	fs.Add(finding.StaleMember, member.String(), "the etcd member %x at %s is left from an earlier try: %s", member.ID, finding.Some(member.PeerURLs), member.Problem)
}

// Members of etcd hold a peer's certificate against its peer URL, and against the address that it connects from.

// PeerCertificates finds those that lack their own peer URL. A member lives with that until it needs a new connection.
func PeerCertificates(fs *finding.List, f *cluster.Facts, machines []*cluster.Machine) {
	for _, m := range machines {
		member, isMember := f.Member(m)
		if !isMember || m.Facts == nil {
			continue
		}
		file := m.Etcd().Get("peer-cert-file")
		certificate, err := pki.Parse(m.Files[file])
		for _, link := range member.PeerURLs {
			name := append(etcdconf.Hosts(link), "")[0]
			if err == nil && strings.HasPrefix(link, "https:") && certificate.VerifyHostname(name) != nil {
				fs.Add(finding.PeerCertificate, m.Name, "%s lacks %s, and has %s", file, name, cmp.Or(finding.Some(pki.Names(certificate)), "no name"))
			}
		}
	}
}
