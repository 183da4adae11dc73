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
	"kwiz/steps/internal/pki"
	"kwiz/steps/internal/step"
)

// PKI is the certificates on a cluster's hosts. Reading it needs neither the API nor etcd.
type PKI struct {
	Term    pki.Term // of those that would be signed now
	Ring    pki.Ring
	Holders []*Holder // by name
}

// Holder is a machine with certificates.
type Holder struct {
	*cluster.Machine
	Held    []Held
	CAs     map[string]*x509.Certificate // the first in each file
	Damaged []string                     // files in which there should be a certificate
	Stale   []string                     // static pods that started before their files last changed

	bundles, keys [][]byte
}

// Renewals lists the certificates that are due, and that can be signed.
func (p PKI) Renewals(h *Holder) []Held {
	return slices.DeleteFunc(slices.Clone(h.Held), func(c Held) bool { return !c.Due(p.Term) || !c.Signable(p.Term.From) })
}

// Restarts lists the static pods that must start anew, once the Renewals are made.
func (p PKI) Restarts(h *Holder) []string {
	return slices.DeleteFunc(slices.Clone(step.APIComponents), func(component string) bool {
		return !slices.Contains(h.Stale, component) && !slices.ContainsFunc(p.Renewals(h), func(c Held) bool { return c.User == component && c.NeedsRestart() })
	})
}

// ReadOnce lists the files that a static pod is restarted for.
func (h *Holder) ReadOnce(component string) (files []string) {
	for _, c := range h.Held {
		if c.User == component && c.NeedsRestart() {
			files = append(files, c.File)
		}
	}
	return files
}

// Serving is the certificate of the machine's API server.
func (h *Holder) Serving() (Held, bool) {
	if at := slices.IndexFunc(h.Held, Held.ServesAPI); at >= 0 {
		return h.Held[at], true
	}
	return Held{}, false
}

// ReadPKI reads it off the machines that were surveyed. A failure becomes the machine's Problem.
func ReadPKI(ctx context.Context, s *cluster.Survey) PKI {
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	p := PKI{Term: pki.Term{From: time.Now(), Life: s.Facts.Kubeadm.CertificateLife()}}
	for _, m := range s.Facts.Surveyed() {
		// A kubelet whose node was deleted would come back with a good certificate.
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
	p.Holders = slices.DeleteFunc(p.Holders, func(h *Holder) bool { return h.Problem != nil })

	var bundles, keys [][]byte
	for _, h := range p.Holders {
		bundles, keys = append(bundles, h.bundles...), append(keys, h.keys...)
	}
	p.Ring = pki.NewRing(bundles, keys)
	for _, h := range p.Holders {
		for i := range h.Held {
			h.Held[i].Issuer = p.Ring.Issuer(h.Held[i].Certificate)
		}
	}
	return p
}

func readHolder(ctx context.Context, s *cluster.Survey, h *Holder) error {
	files := maps.Clone(h.Files)
	read := func(places []Place, paths ...string) error {
		for _, place := range places {
			paths = append(paths, place.File)
		}
		if paths = slices.DeleteFunc(paths, func(file string) bool { return file == "" || files[file] != nil }); len(paths) == 0 {
			return nil
		}
		more, err := s.Host(h.Machine).Read(ctx, paths...)
		maps.Copy(files, more)
		return err
	}
	found, keys := places(h.Machine), append(cluster.KeysBeside(h.Trust()...), h.StaticPod(kubeadm.ControllerManager).Flag("cluster-signing-key-file"))
	if err := read(found, slices.Concat(h.Trust(), keys)...); err != nil {
		return err
	}
	for i, place := range found {
		found[i] = place.follow(files)
	}
	if err := read(found); err != nil {
		return err
	}

	for _, file := range keys {
		h.keys = append(h.keys, files[file])
	}
	for _, file := range h.Trust() {
		if ca, err := pki.Parse(files[file]); err == nil {
			h.CAs[file], h.bundles = ca, append(h.bundles, files[file])
		}
	}
	for _, place := range found {
		certificate, err := CertificateIn(files[place.File])
		switch held := (Held{Place: place, Certificate: certificate}); {
		case files[place.File] == nil || place.ifCopy && slices.ContainsFunc(h.Held, func(o Held) bool { return o.File == place.File }):
		case err == nil && belongs(h.Machine, held, h.Held):
			h.Held = append(h.Held, held)
		case !place.ifCopy:
			h.Damaged = append(h.Damaged, place.File)
		}
	}
	return nil
}

// readUse finds out whether what runs on the machine has taken its files up.
func readUse(ctx context.Context, s *cluster.Survey, h *Holder) error {
	limited, cancel := context.WithTimeout(ctx, s.Timeouts.Request)
	defer cancel()
	var asking sync.WaitGroup
	for i, c := range h.Held {
		if c.Address != "" { // one that is down serves none
			asking.Go(func() { h.Held[i].Served, _ = s.Host(h.Machine).Served(limited, c.Address) })
		}
	}
	asking.Wait()
	for _, component := range step.APIComponents {
		if files := h.ReadOnce(component); files != nil {
			running, err := s.Host(h.Machine).Readers(ctx, component, files...)
			if err != nil {
				return err
			}
			serving, _ := h.Serving()
			if slices.ContainsFunc(running, func(r host.Reader) bool { return r.Stale }) || component == kubeadm.APIServer && serving.Outdated() {
				h.Stale = append(h.Stale, component)
			}
		}
	}
	return nil
}

// renewCredentials has the survey's clients use renewed copies of any credentials that have expired or are about
// to, and reads the cluster again with them. The copies stay in memory, and last for the run.
func renewCredentials(ctx context.Context, s *cluster.Survey, p *PKI) {
	term, revived := pki.Term{From: p.Term.From, Life: 24 * time.Hour}, false
	for _, h := range p.Holders {
		for _, c := range h.Held {
			if h.Files[c.File] == nil || !pki.ForClients(c.Certificate) || c.User == Kubelet || !c.Pressing(term.From, term.Life) {
				continue
			}
			if signed, err := c.Issuer.Renew(c.Certificate, pki.Names(c.Certificate), term); err == nil {
				if text, err := withCertificate(h.Files[c.File], signed); err == nil {
					h.Files[c.File], revived = text, true
				}
			}
		}
	}
	if !revived {
		return
	}
	if !p.servesAnyValid() { // the clients are needed, but there is no answer to wait for
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 0)
		defer cancel()
	}
	s.Reconnect(ctx)
	p.Term.Life = s.Facts.Kubeadm.CertificateLife()
}

func (p PKI) servesAnyValid() bool {
	return slices.ContainsFunc(p.Holders, func(h *Holder) bool {
		return slices.ContainsFunc(h.Held, func(c Held) bool { return c.Served != nil && p.Term.From.Before(c.Served.NotAfter) })
	})
}
