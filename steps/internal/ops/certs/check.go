package certs

import (
	"maps"
	"path"
	"slices"
	"time"

	"kwiz/steps/config"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kubeadm"
)

// CheckStatus finds what an operator should know of them. As in Status, only hosts of which
// none can be read, or a host key in doubt, block.
func CheckStatus(f *cluster.Facts, p PKI) finding.List {
	var advice finding.List
	for _, h := range p.Holders {
		var expired, expiring, outdated []string
		for _, c := range h.Held {
			if c.Expired(p.Term.From) {
				expired = append(expired, check.Dated(path.Base(c.File), c.Certificate.NotAfter))
			} else if c.Pressing(p.Term.From, check.CertWarning) {
				expiring = append(expiring, check.Dated(path.Base(c.File), c.Certificate.NotAfter))
			}
			if c.Outdated() && !slices.Contains(outdated, c.User) {
				outdated = append(outdated, c.User)
			}
		}
		check.Expiry(&advice, h.Name, expired, expiring)
		if outdated = slices.Compact(slices.Sorted(slices.Values(append(outdated, h.Stale...)))); len(outdated) > 0 {
			advice.Add(finding.CertUnused, h.Name, "not restarted since the certificates changed: %s", finding.Some(outdated))
		}
		checkDamaged(&advice, h)
		checkSigners(&advice, p, h, func(c Held) bool { return c.Pressing(p.Term.From, check.CertWarning) })
		checkCAs(&advice, h, p.Term.From, check.CertWarning)
	}
	fs := append(finding.List{}, check.Hosts(f, len(p.Holders) == 0)...)
	fs.Advise(advice)
	return fs
}

// checkRenewal finds what stands in the way of renewing them. The API and etcd need not answer.
func checkRenewal(f *cluster.Facts, p PKI) finding.List {
	fs := check.Hosts(f, len(p.Holders) == 0)
	checkAbsent(&fs, f, func(h config.Host) bool { return h.Is(config.ControlPlane) || h.Is(config.Etcd) })
	for _, h := range p.Holders {
		check.Identity(&fs, f, h.Machine)
		checkDamaged(&fs, h)
		checkSigners(&fs, p, h, func(c Held) bool { return c.Due(p.Term) })
		checkCAs(&fs, h, p.Term.From, p.Term.Life)
		if len(p.Renewals(h)) > 0 && h.ClockAhead.Abs() > check.MaxClockSkew {
			fs.Add(finding.ClockSkew, h.Name, "its clock is %v off that of this machine, which dates the certificates", h.ClockAhead.Abs().Round(time.Second))
		}
		if h.APIProblem != nil && f.APIProblem == nil {
			var health finding.List
			health.Add(finding.APIUnhealthy, h.Name, "its API server is not ready: %v", h.APIProblem)
			fs.Advise(health)
		}
		ready := slices.DeleteFunc(f.APIServers(), func(m *cluster.Machine) bool { return m.APIProblem != nil })
		if f.APIProblem == nil && slices.Equal(ready, []*cluster.Machine{h.Machine}) && slices.Contains(p.Restarts(h), kubeadm.APIServer) {
			fs.Add(finding.ShortOutage, f.Config.Name, "the API will be away while its only server restarts")
		}
	}
	return fs
}

// checkSANs finds what stands in the way of signing the API servers' certificates of these holders anew.
func checkSANs(f *cluster.Facts, p PKI, lacking []*Holder) (fs finding.List) {
	fs = check.ReachAPI(f)
	checkAbsent(&fs, f, func(h config.Host) bool { return h.Is(config.ControlPlane) })
	for _, h := range p.Holders {
		if _, found := h.Serving(); h.RunsAPIServer() && !found {
			fs.Add(finding.CertUnreadable, h.Name, "there is no certificate in %q", h.APIServer().Flag("tls-cert-file"))
		}
	}
	for _, h := range lacking {
		check.Identity(&fs, f, h.Machine)
		checkSigners(&fs, p, h, Held.ServesAPI)
		if h.APIProblem != nil {
			fs.Add(finding.APIUnhealthy, h.Name, "its API server is not ready: %v", h.APIProblem)
		}
	}
	return fs
}

// checkAbsent finds the hosts that matter, and the control planes, that cannot take part.
func checkAbsent(fs *finding.List, f *cluster.Facts, matters func(config.Host) bool) {
	for _, m := range f.Surveyed() {
		if node, _ := f.Node(m.Name); m.Problem != nil && (node.ControlPlane || matters(m.Host)) {
			fs.Merge(finding.LeftBehind, m.Name, "kwiz cannot log in, so its certificates would stay as they are")
		} else if m.Foreign && matters(m.Host) {
			fs.Add(finding.WrongHost, m.Name, "the machine at %s belongs to another cluster", m.Address)
		}
	}
	for _, node := range f.Nodes {
		if node.ControlPlane && f.Machines[node.Name] == nil {
			fs.Merge(finding.LeftBehind, node.Name, "the configuration does not say how to reach it, so its certificates would stay as they are")
		}
	}
}

func checkDamaged(fs *finding.List, h *Holder) {
	if h.Damaged != nil {
		fs.Add(finding.CertUnreadable, h.Name, "no certificate of its own is in %s", finding.Some(h.Damaged))
	}
}

// checkSigners finds those of the wanted certificates that cannot be signed.
func checkSigners(fs *finding.List, p PKI, h *Holder, wanted func(Held) bool) {
	var external []string
	for _, c := range h.Held {
		switch ca := c.Issuer.CA(); {
		case ca != nil && !p.Term.From.Before(ca.NotAfter) && (wanted(c) || c.User != Kubelet):
			fs.MergeOnce(finding.CaExpired, h.Name, "the CA %q expired on %s", ca.Subject.CommonName, ca.NotAfter.UTC().Format(time.DateOnly))
		case wanted(c) && !c.Issuer.CanSign():
			external = append(external, path.Base(c.File))
		}
	}
	if external != nil {
		fs.Merge(finding.ExternalCA, h.Name, "no host has the key of the CA that signed %s", finding.Some(external))
	}
}

// checkCAs finds the CAs that end within a time.
func checkCAs(fs *finding.List, h *Holder, now time.Time, within time.Duration) {
	for _, file := range slices.Sorted(maps.Keys(h.CAs)) {
		if end := h.CAs[file].NotAfter; end.After(now) && end.Sub(now) < within {
			fs.MergeOnce(finding.CaExpiring, h.Name, "the CA %q ends on %s, and all that it has signed with it", h.CAs[file].Subject.CommonName, end.UTC().Format(time.DateOnly))
		}
	}
}
