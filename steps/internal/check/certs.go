package check

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kubeadm"
)

// Certificates finds what an operator should know of them. As in Status, only hosts of which
// none can be read, or a host key in doubt, block.
func Certificates(f *cluster.Facts, p cluster.PKI) Findings {
	var advice Findings
	for _, h := range p.Holders {
		var expired, expiring, outdated []string
		for _, c := range h.Held {
			if c.Expired(p.Term.From) {
				expired = append(expired, dated(path.Base(c.File), c.Certificate.NotAfter))
			} else if c.Pressing(p.Term.From, certWarning) {
				expiring = append(expiring, dated(path.Base(c.File), c.Certificate.NotAfter))
			}
			if c.Outdated() && !slices.Contains(outdated, c.User) {
				outdated = append(outdated, c.User)
			}
		}
		advice.expiry(h.Name, expired, expiring)
		if outdated = slices.Compact(slices.Sorted(slices.Values(append(outdated, h.Stale...)))); len(outdated) > 0 {
			advice.add(certUnused, h.Name, "not restarted since the certificates changed: %s", some(outdated))
		}
		advice.damaged(h)
		advice.signers(p, h, func(c cluster.Held) bool { return c.Pressing(p.Term.From, certWarning) })
		advice.authorities(h, p.Term.From, certWarning)
	}
	fs := append(Findings{}, hosts(f, len(p.Holders) == 0)...)
	fs.advise(advice)
	return fs
}

// Renewal finds what stands in the way of renewing them. The API and etcd need not answer.
func Renewal(f *cluster.Facts, p cluster.PKI) Findings {
	fs := hosts(f, len(p.Holders) == 0)
	fs.absent(f, func(h config.Host) bool { return h.Is(config.ControlPlane) || h.Is(config.Etcd) })
	for _, h := range p.Holders {
		fs.identity(f, h.Machine)
		fs.damaged(h)
		fs.signers(p, h, func(c cluster.Held) bool { return c.Due(p.Term) })
		fs.authorities(h, p.Term.From, p.Term.Life)
		if len(p.Renewals(h)) > 0 && h.ClockAhead.Abs() > maxClockSkew {
			fs.add(clockSkew, h.Name, "its clock is %v off that of this machine, which dates the certificates", h.ClockAhead.Abs().Round(time.Second))
		}
		if h.APIProblem != nil && f.APIProblem == nil {
			var health Findings
			health.add(apiUnhealthy, h.Name, "its API server is not ready: %v", h.APIProblem)
			fs.advise(health)
		}
		ready := slices.DeleteFunc(f.ControlPlanes(), func(m *cluster.Machine) bool { return m.APIProblem != nil })
		if f.APIProblem == nil && slices.Equal(ready, []*cluster.Machine{h.Machine}) && slices.Contains(p.Restarts(h), kubeadm.APIServer) {
			fs.add(shortOutage, f.Config.Name, "the API will be away while its only server restarts")
		}
	}
	return fs
}

// SANs finds what stands in the way of signing the API servers' certificates of these holders anew.
func SANs(f *cluster.Facts, p cluster.PKI, lacking []*cluster.Holder) (fs Findings) {
	fs = ReachAPI(f)
	fs.absent(f, func(h config.Host) bool { return h.Is(config.ControlPlane) })
	for _, h := range p.Holders {
		if _, found := h.Serving(); h.APIServer().Exists() && !found {
			fs.add(certUnreadable, h.Name, "there is no certificate in %q", h.APIServer().Flag("tls-cert-file"))
		}
	}
	for _, h := range lacking {
		fs.identity(f, h.Machine)
		fs.signers(p, h, cluster.Held.ServesAPI)
		if h.APIProblem != nil {
			fs.add(apiUnhealthy, h.Name, "its API server is not ready: %v", h.APIProblem)
		}
	}
	return fs
}

// absent finds the hosts that matter, and the control planes, that cannot take part.
func (fs *Findings) absent(f *cluster.Facts, matters func(config.Host) bool) {
	for _, m := range f.Surveyed() {
		if node, _ := f.Node(m.Name); m.Problem != nil && (node.ControlPlane || matters(m.Host)) {
			fs.merge(leftBehind, m.Name, "kwiz cannot log in, so its certificates would stay as they are")
		} else if m.Foreign && matters(m.Host) {
			fs.add(wrongHost, m.Name, "the machine at %s belongs to another cluster", m.Address)
		}
	}
	for _, node := range f.Nodes {
		if node.ControlPlane && f.Machines[node.Name] == nil {
			fs.merge(leftBehind, node.Name, "the configuration does not say how to reach it, so its certificates would stay as they are")
		}
	}
}

func (fs *Findings) damaged(h *cluster.Holder) {
	if h.Damaged != nil {
		fs.add(certUnreadable, h.Name, "no certificate of its own is in %s", some(h.Damaged))
	}
}

// signers finds those of the wanted certificates that cannot be signed.
func (fs *Findings) signers(p cluster.PKI, h *cluster.Holder, wanted func(cluster.Held) bool) {
	var external []string
	for _, c := range h.Held {
		switch ca := c.Issuer.CA(); {
		case ca != nil && !p.Term.From.Before(ca.NotAfter) && (wanted(c) || c.User != cluster.Kubelet):
			fs.mergeOnce(caExpired, h.Name, "the CA %q expired on %s", ca.Subject.CommonName, ca.NotAfter.UTC().Format(time.DateOnly))
		case wanted(c) && !c.Issuer.CanSign():
			external = append(external, path.Base(c.File))
		}
	}
	if external != nil {
		fs.merge(externalCA, h.Name, "no host has the key of the CA that signed %s", some(external))
	}
}

// authorities finds the CAs that end within a time.
func (fs *Findings) authorities(h *cluster.Holder, now time.Time, within time.Duration) {
	for _, file := range slices.Sorted(maps.Keys(h.CAs)) {
		if end := h.CAs[file].NotAfter; end.After(now) && end.Sub(now) < within {
			fs.mergeOnce(caExpiring, h.Name, "the CA %q ends on %s, and all that it has signed with it", h.CAs[file].Subject.CommonName, end.UTC().Format(time.DateOnly))
		}
	}
}

func dated(name string, end time.Time) string {
	return fmt.Sprintf("%s (%s)", name, end.UTC().Format(time.DateOnly))
}

// blameExpiry has the finding of a cluster that cannot be read name the cure, if a certificate has expired.
func (fs Findings) blameExpiry(f *cluster.Facts) {
	expired := slices.ContainsFunc(f.Surveyed(), func(m *cluster.Machine) bool {
		return slices.ContainsFunc(m.Certificates, func(c cluster.Certificate) bool { return !c.Expires.After(f.Time) })
	})
	for i, finding := range fs {
		if expired && (finding.ID == noAPI.ID || finding.ID == noEtcd.ID) {
			fs[i].Fix = "Certificates have expired. Run kwiz certs renew, which needs neither the API nor etcd."
		}
	}
}
