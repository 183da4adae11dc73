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

func memberHealth(f *cluster.Facts) (fs finding.List) {
	for _, member := range f.Etcd {
		if !member.Healthy() {
			kind := finding.EtcdUnhealthy.On("") // a member's name need not be its host's
			if m := f.HostOf(member); m != nil {
				kind = onHost(finding.EtcdUnhealthy, m)
			}
			fs.Add(kind, member.String(), "this etcd member is not healthy: %s", member.Problem)
		}
		if len(member.Alarms) > 0 {
			fs.Add(finding.EtcdAlarm, member.String(), "this etcd member has raised %s", finding.Some(member.Alarms))
		}
	}
	return fs
}

// EtcdWarnings finds the unhealthy members and the alarms, for work that goes on in spite of them.
func EtcdWarnings(f *cluster.Facts) (fs finding.List) {
	if f.EtcdProblem == nil {
		fs.Advise(memberHealth(f))
	}
	return fs
}

// CanRestart finds whether etcd keeps its quorum while a member restarts.
func CanRestart(fs *finding.List, members etcd.Members, member etcd.Member, object string) {
	if err := members.CanRestart(member); err != nil {
		fs.Add(finding.Quorum, object, "%v", err)
	} else {
		FewVoters(fs, members)
	}
}

// FewVoters warns that a cluster of one or two voters has no quorum while one restarts.
func FewVoters(fs *finding.List, members etcd.Members) {
	if _, voters := members.Voters(); voters == 1 || voters == 2 {
		fs.Add(finding.ShortOutage, "etcd",
			"etcd has only %d voting members, so writes stop while a member restarts", voters)
	}
}

// EvenVoters warns of a number of voters that has the fault tolerance of one fewer.
func EvenVoters(fs *finding.List, voters int) {
	if voters%2 == 0 {
		fs.Add(finding.EvenVoters, "etcd", "%d voting members have the same fault tolerance as %d", voters, voters-1)
	}
}

// StaleMember reports a member that Facts.Stale has listed.
func StaleMember(fs *finding.List, member etcd.Member) {
	fs.Add(finding.StaleMember, member.String(), "the etcd member %x at %s is left over from an earlier attempt: %s",
		member.ID, finding.Some(member.PeerURLs), member.Problem)
}

// PeerCertificates finds the peer certificates that lack their member's peer URL.
// etcd checks that only for a new connection, so such a member works until its next restart.
func PeerCertificates(fs *finding.List, f *cluster.Facts, machines []*cluster.Machine) {
	for _, m := range machines {
		member, isMember := f.Member(m)
		if !isMember || !m.WasRead() {
			continue
		}
		file := m.Etcd().Get("peer-cert-file")
		certificate, err := pki.Parse(m.Files[file])
		for _, link := range member.PeerURLs {
			name := append(etcdconf.Hosts(link), "")[0]
			if err == nil && strings.HasPrefix(link, "https:") && certificate.VerifyHostname(name) != nil {
				has := cmp.Or(finding.Some(pki.Names(certificate)), "no SANs")
				fs.Add(finding.PeerCertificate, m.Name,
					"%s does not have the SAN %s; the certificate has %s", file, name, has)
			}
		}
	}
}
