package certs

import (
	"context"
	"crypto/x509"
	"maps"
	"slices"
	"sync"
	"time"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/pki"
	"kwiz/steps/internal/step"
)

// PKI is the certificates on a cluster's hosts. Reading it needs neither the API nor etcd.
type PKI struct {
	Term    pki.Term // of a certificate that is signed now
	Ring    pki.Ring
	Holders []*Holder // by name
}

// Holder is a machine with certificates.
type Holder struct {
	*cluster.Machine
	Certs   []Cert
	CAs     map[string]*x509.Certificate // the first in each file
	Damaged []string                     // files in which there should be a certificate
	Stale   []string                     // static pods that started before their files last changed
	// StaleConsumers are the other pods that did, such as kube-vip with admin.conf.
	StaleConsumers []string

	bundles, keys [][]byte
}

// renewals lists the certificates that are due, and that can be signed.
func (p PKI) renewals(h *Holder) []Cert {
	return lists.Filter(h.Certs, func(c Cert) bool { return c.due(p.Term) && c.Signable(p.Term.From) })
}

// restarts lists the static pods that must restart once the renewals are made.
func (p PKI) restarts(h *Holder) []string {
	return lists.Filter(step.APIComponents, func(component string) bool {
		return slices.Contains(h.Stale, component) || readAtStart(p.renewals(h), component) != nil
	})
}

// readAtStart lists the files of those certificates that a static pod reads only when it starts.
func readAtStart(certs []Cert, component string) (files []string) {
	for _, c := range certs {
		if c.User == component && c.NeedsRestart() {
			files = append(files, c.File)
		}
	}
	return files
}

// serving is the certificate of the machine's API server.
func (h *Holder) serving() (Cert, bool) {
	if at := slices.IndexFunc(h.Certs, Cert.servesAPI); at >= 0 {
		return h.Certs[at], true
	}
	return Cert{}, false
}

// ReadPKI reads the certificates on the machines that were surveyed. A failure becomes the machine's Problem.
func ReadPKI(ctx context.Context, s *cluster.Survey) PKI {
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	p := PKI{Term: pki.Term{From: time.Now(), Life: s.Facts.Kubeadm.CertificateLife()}}
	for _, m := range s.Facts.Surveyed() {
		// A kubelet whose node was deleted would register again if it got a valid certificate.
		_, isNode := s.Facts.Node(m.Name)
		if m.Facts != nil && !m.Foreign && (isNode || s.Facts.APIProblem != nil || len(m.Trust()) > 0) {
			p.Holders = append(p.Holders, &Holder{Machine: m, CAs: map[string]*x509.Certificate{}})
		}
	}
	cluster.Each(p.Holders, func(h *Holder) {
		if h.Problem = readHolder(ctx, s, h); h.Problem == nil {
			h.Problem = readUse(ctx, s, h)
		}
		if h.Problem != nil {
			h.Facts = nil
		}
	})
	p.Holders = lists.Filter(p.Holders, (*Holder).WasRead)

	var bundles, keys [][]byte
	for _, h := range p.Holders {
		bundles, keys = append(bundles, h.bundles...), append(keys, h.keys...)
	}
	p.Ring = pki.NewRing(bundles, keys)
	for _, h := range p.Holders {
		for i := range h.Certs {
			h.Certs[i].Issuer = p.Ring.Issuer(h.Certs[i].Certificate)
		}
	}
	return p
}

func readHolder(ctx context.Context, s *cluster.Survey, h *Holder) error {
	files := maps.Clone(h.Files)
	read := func(locations []Location, paths ...string) error {
		for _, location := range locations {
			paths = append(paths, location.File)
		}
		paths = lists.Filter(paths, func(file string) bool { return file != "" && files[file] == nil })
		if len(paths) == 0 {
			return nil
		}
		more, err := s.Host(h.Machine).Read(ctx, paths...)
		maps.Copy(files, more)
		return err
	}
	signingKey := h.StaticPod(kubeadm.ControllerManager).Flag("cluster-signing-key-file")
	found, keys := locations(h.Machine), append(cluster.KeysBeside(h.Trust()...), signingKey)
	if err := read(found, slices.Concat(h.Trust(), keys)...); err != nil {
		return err
	}
	for i, location := range found {
		found[i] = location.follow(files)
	}
	if err := read(found); err != nil {
		return err
	}

	h.keys = lists.Map(keys, func(file string) []byte { return files[file] })
	for _, file := range h.Trust() {
		if ca, err := pki.Parse(files[file]); err == nil {
			h.CAs[file], h.bundles = ca, append(h.bundles, files[file])
		}
	}
	for _, location := range found {
		certificate, err := CertificateIn(files[location.File])
		listed := slices.ContainsFunc(h.Certs, func(o Cert) bool { return o.File == location.File })
		switch c := (Cert{Location: location, Certificate: certificate}); {
		case files[location.File] == nil || location.ifCopy && listed:
		case err == nil && belongs(h.Machine, c, h.Certs):
			h.Certs = append(h.Certs, c)
		case !location.ifCopy:
			h.Damaged = append(h.Damaged, location.File)
		}
	}
	return nil
}

// readUse finds out whether the machine's components use the certificates that are in its files.
func readUse(ctx context.Context, s *cluster.Survey, h *Holder) error {
	limited, cancel := context.WithTimeout(ctx, s.Timeouts.Request)
	defer cancel()
	var asking sync.WaitGroup
	for i, c := range h.Certs {
		if c.Address != "" { // a server that is down shows no certificate
			asking.Go(func() { h.Certs[i].Served, _ = s.Host(h.Machine).Served(limited, c.Address) })
		}
	}
	asking.Wait()
	serving, _ := h.serving()
	for _, component := range step.APIComponents {
		files := readAtStart(h.Certs, component)
		if files == nil {
			continue
		}
		running, err := s.Host(h.Machine).Readers(ctx, component, files...)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(running, isStale) || component == kubeadm.APIServer && serving.Outdated() {
			h.Stale = append(h.Stale, component)
		}
	}
	if !h.RunsAPIServer() {
		return nil
	}
	stale, err := step.StaleConsumers(ctx, s, h.Machine, h.lendable())
	if err == nil && s.Facts.APIProblem == nil {
		stale, err = step.Restartable(ctx, s, stale)
	}
	h.StaleConsumers = lists.Map(stale, func(c host.Consumer) string { return c.Pod })
	return err
}

// lendable lists the files that another pod may use. A kubelet's own change all the time, whatever kwiz does.
func (h *Holder) lendable() []string {
	others := lists.Reject(h.Certs, func(c Cert) bool { return c.User == kubelet })
	return lists.Distinct(lists.Map(others, func(c Cert) string { return c.File }))
}

func isStale(r host.Reader) bool { return r.Stale }

// renewCredentials has the survey's clients use renewed copies of any credentials that have expired or are about
// to, and reads the cluster again with them. The copies stay in memory, and last for the run.
func renewCredentials(ctx context.Context, s *cluster.Survey, p *PKI) {
	term := pki.Term{From: p.Term.From, Life: 24 * time.Hour}
	var renewed, reachable bool
	for _, h := range p.Holders {
		for _, c := range h.Certs {
			reachable = reachable || c.Served != nil && term.From.Before(c.Served.NotAfter)
			isCredential := h.Files[c.File] != nil && pki.ForClients(c.Certificate) && c.User != kubelet
			if !isCredential || !c.expiring(term.From, term.Life) {
				continue
			}
			if signed, err := c.Issuer.Renew(c.Certificate, pki.Names(c.Certificate), term); err == nil {
				if text, err := withCertificate(h.Files[c.File], signed); err == nil {
					h.Files[c.File], renewed = text, true
				}
			}
		}
	}
	if !renewed {
		return
	}
	if !reachable { // no server has a valid certificate: the clients are needed, but there is no answer to wait for
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 0)
		defer cancel()
	}
	s.Reconnect(ctx)
	p.Term.Life = s.Facts.Kubeadm.CertificateLife()
}
