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
	"kwiz/steps/internal/lists"
)

// CheckStatus finds what an operator should know about the certificates.
// As in kwiz status, a finding blocks only if no host can be read, or a host key is in doubt.
func CheckStatus(f *cluster.Facts, p PKI) finding.List {
	var advice finding.List
	for _, h := range p.Holders {
		var expired, expiring []string
		outdated := slices.Concat(h.Stale, h.StaleConsumers)
		for _, c := range h.Certs {
			if c.expired(p.Term.From) {
				expired = append(expired, check.Dated(path.Base(c.File), c.Certificate.NotAfter))
			} else if c.expiring(p.Term.From, check.CertWarning) {
				expiring = append(expiring, check.Dated(path.Base(c.File), c.Certificate.NotAfter))
			}
			if c.Outdated() {
				outdated = append(outdated, c.User)
			}
		}
		check.Expiry(&advice, h.Name, expired, expiring)
		if len(outdated) > 0 {
			users := finding.Some(slices.Sorted(slices.Values(lists.Distinct(outdated))))
			advice.Add(finding.CertUnused, h.Name,
				"these components have not restarted since their certificates changed: %s", users)
		}
		checkDamaged(&advice, h)
		checkSigners(&advice, p, h, func(c Cert) bool { return c.expiring(p.Term.From, check.CertWarning) })
		checkCAs(&advice, h, p.Term.From, check.CertWarning)
	}
	fs := append(finding.List{}, check.Hosts(f, len(p.Holders) == 0)...)
	fs.Advise(advice)
	return fs
}

// checkRenewal finds what stands in the way of renewing the certificates. The API and etcd need not answer.
func checkRenewal(f *cluster.Facts, p PKI) finding.List {
	fs := check.Hosts(f, len(p.Holders) == 0)
	checkAbsent(&fs, f, config.ControlPlane, config.Etcd)
	for _, h := range p.Holders {
		check.Identity(&fs, f, h.Machine)
		checkDamaged(&fs, h)
		checkSigners(&fs, p, h, func(c Cert) bool { return c.due(p.Term) })
		checkCAs(&fs, h, p.Term.From, p.Term.Life)
		if skew := h.ClockAhead.Abs(); len(p.renewals(h)) > 0 && skew > check.MaxClockSkew {
			fs.Add(finding.ClockSkew, h.Name,
				"the clock on %s differs by %v from the clock on this machine, which dates the certificates",
				h.Name, skew.Round(time.Second))
		}
		if f.APIProblem != nil {
			continue
		}
		fs.Advise(checkAPIServer(h))
		onlyServer := slices.Equal(readyServers(f), []*cluster.Machine{h.Machine})
		if onlyServer && slices.Contains(p.restarts(h), kubeadm.APIServer) {
			fs.Add(finding.ShortOutage, f.Config.Name, "the API will be down while the only API server restarts")
		}
	}
	return fs
}

func readyServers(f *cluster.Facts) []*cluster.Machine {
	return lists.Filter(f.APIServers(), func(m *cluster.Machine) bool { return m.APIProblem == nil })
}

func checkAPIServer(h *Holder) (fs finding.List) {
	if h.APIProblem != nil {
		fs.Add(finding.APIUnhealthy, h.Name, "the API server on %s is not ready: %v", h.Name, h.APIProblem)
	}
	return fs
}

// checkSANs finds what stands in the way of adding the names to the API servers' certificates.
func checkSANs(f *cluster.Facts, o SANOptions, p PKI) finding.List {
	fs := check.ReachAPI(f)
	checkAbsent(&fs, f, config.ControlPlane)
	for _, h := range p.Holders {
		if _, found := h.serving(); h.RunsAPIServer() && !found {
			file := h.APIServer().Flag("tls-cert-file")
			fs.Add(finding.CertUnreadable, h.Name, "there is no certificate in %q", file)
		}
	}
	for _, h := range lists.Filter(p.Holders, func(h *Holder) bool { return len(o.lacking(f, h)) > 0 }) {
		check.Identity(&fs, f, h.Machine)
		checkSigners(&fs, p, h, Cert.servesAPI)
		fs = append(fs, checkAPIServer(h)...)
	}
	return fs
}

// checkAbsent finds the control planes, and the hosts with one of the roles, that cannot take part.
func checkAbsent(fs *finding.List, f *cluster.Facts, roles ...config.Role) {
	for _, m := range f.Surveyed() {
		matters := slices.ContainsFunc(roles, m.Is)
		if node, _ := f.Node(m.Name); m.Problem != nil && (node.ControlPlane || matters) {
			fs.Merge(finding.LeftBehind, m.Name, "kwiz cannot log in to the host, so its certificates would not change")
		} else if m.Foreign && matters {
			fs.Add(finding.WrongHost, m.Name, "the machine at %s belongs to another cluster", m.Address)
		}
	}
	for _, node := range f.Nodes {
		if node.ControlPlane && f.Machines[node.Name] == nil {
			fs.Merge(finding.LeftBehind, node.Name,
				"the node is not in the configuration, so its certificates would not change")
		}
	}
}

func checkDamaged(fs *finding.List, h *Holder) {
	if h.Damaged != nil {
		fs.Add(finding.CertUnreadable, h.Name,
			"there is no valid certificate for %s in %s", h.Name, finding.Some(h.Damaged))
	}
}

// checkSigners finds those of the wanted certificates that cannot be signed.
func checkSigners(fs *finding.List, p PKI, h *Holder, wanted func(Cert) bool) {
	var external []string
	for _, c := range h.Certs {
		switch ca := c.Issuer.CA(); {
		case ca != nil && !p.Term.From.Before(ca.NotAfter) && (wanted(c) || c.User != kubelet):
			fs.Merge(finding.CAExpired, h.Name, "the CA %q expired on %s", ca.Subject.CommonName, date(ca.NotAfter))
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
		if ca := h.CAs[file]; ca.NotAfter.After(now) && ca.NotAfter.Sub(now) < within {
			fs.Merge(finding.CAExpiring, h.Name,
				"the CA %q expires on %s, and so does every certificate that it has signed",
				ca.Subject.CommonName, date(ca.NotAfter))
		}
	}
}

func date(t time.Time) string { return t.UTC().Format(time.DateOnly) }
