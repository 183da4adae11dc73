package act

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/pki"
)

// A certificate is signed anew for the key that it has. So each change is of one file, and
// neither a crash nor a server that is just reading ever finds a certificate beside the wrong key.

// Renew signs the certificates for a new term.
func (a Actor) Renew(p cluster.PKI, m *cluster.Machine, due []cluster.Held) engine.Step {
	title := fmt.Sprintf("Renew %d certificates", len(due))
	if len(due) == 1 {
		title = "Renew its certificate"
	}
	return a.recertify(p, m, engine.Step{ID: "renew", Title: title}, due, func(ctx context.Context, c cluster.Held) ([]byte, error) {
		term, names := pki.Term{From: time.Now(), Life: p.Term.Life}, pki.Names(c.Certificate)
		if !c.Due(term) {
			return nil, nil
		}
		if c.ServesAPI() {
			names = append(names, a.SANs(m, nil)...)
		}
		engine.Logf(ctx, "%s: until %s", c.File, c.Issuer.End(term).UTC().Format(time.DateOnly))
		return c.Issuer.Renew(c.Certificate, names, term)
	})
}

// AddNames gives an API server's certificate the names that it lacks. Its dates stay.
func (a Actor) AddNames(p cluster.PKI, m *cluster.Machine, serving cluster.Held, names []string) engine.Step {
	step := engine.Step{ID: "sans", Title: "Add the names to its certificate"}
	return a.recertify(p, m, step, []cluster.Held{serving}, func(ctx context.Context, c cluster.Held) ([]byte, error) {
		lacking := pki.Beyond(pki.Names(c.Certificate), names)
		if len(lacking) == 0 {
			return nil, nil
		}
		engine.Logf(ctx, "%s: also for %s", c.File, strings.Join(lacking, ", "))
		return c.Issuer.Rename(c.Certificate, append(pki.Names(c.Certificate), lacking...))
	})
}

// recertify replaces each certificate, as it is now, with what sign makes of it, if anything.
func (a Actor) recertify(p cluster.PKI, m *cluster.Machine, step engine.Step, held []cluster.Held, sign func(context.Context, cluster.Held) ([]byte, error)) engine.Step {
	step.Timeout = a.Config.Timeouts.Step
	if slices.ContainsFunc(held, func(c cluster.Held) bool { return c.User == cluster.Kubelet }) {
		step.Disrupts = a.kubeletRestartForCertificates(m)
	}
	step.Do = func(ctx context.Context) error {
		engine.Logf(ctx, "the old files are kept in %s", host.OldCertificates(a.Time))
		for _, c := range held {
			text, now, err := a.reread(ctx, m, c)
			if err != nil {
				return err
			}
			if !slices.Equal(now.RawSubject, c.Certificate.RawSubject) {
				return engine.Refuse("%s has become the certificate of %q since the plan was made", c.File, now.Subject)
			}
			c.Certificate, c.Issuer = now, p.Ring.Issuer(now)
			signed, err := sign(ctx, c)
			if err == nil && signed == nil {
				continue
			} else if err == nil {
				text, err = cluster.WithCertificate(text, signed)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", c.File, err)
			}
			var unit []string
			if c.User == cluster.Kubelet {
				unit = []string{"kubelet"}
			}
			if err := a.Host(m).Recertify(ctx, c.File, text, a.Time, unit...); err != nil {
				return err
			}
		}
		return nil
	}
	return step
}

func (a Actor) reread(ctx context.Context, m *cluster.Machine, c cluster.Held) (text []byte, _ *x509.Certificate, _ error) {
	files, err := a.Host(m).Read(ctx, c.File)
	if err != nil {
		return nil, nil, err
	}
	certificate, err := cluster.CertificateIn(files[c.File])
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", c.File, err)
	}
	return files[c.File], certificate, nil
}

// AwaitServed waits until a handshake shows each certificate that is served as it is in its file.
func (a Actor) AwaitServed(m *cluster.Machine, held []cluster.Held) engine.Step {
	return engine.Step{
		ID: "served", Title: "Verify what it serves", Timeout: a.Config.Timeouts.Ready, Harmless: true, Interruptible: true, Skippable: true,
		Do: func(ctx context.Context) error {
			for _, c := range held {
				err := engine.Await(ctx, c.User+" to serve "+c.File, func(ctx context.Context) error { return a.serves(ctx, m, c) })
				if err != nil {
					return engine.WithFix(err, "Restart "+c.User+" on "+m.Name+". A container that mounts the file, and not its folder, keeps the old one.")
				}
				engine.Logf(ctx, "%s serves %s", c.Address, c.File)
			}
			return nil
		},
	}
}

func (a Actor) serves(ctx context.Context, m *cluster.Machine, c cluster.Held) error {
	_, want, err := a.reread(ctx, m, c)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, a.Config.Timeouts.Request)
	defer cancel()
	shown, err := a.Host(m).Served(ctx, c.Address)
	if err == nil && !shown.Equal(want) {
		return engine.NotYet("it still serves one that ends on %s", shown.NotAfter.UTC().Format(time.DateOnly))
	}
	return engine.Retryable(err)
}

// AwaitHeartbeat waits until the API takes a write from the machine's kubelet. That a node is Ready
// proves nothing: it stays so for as long as there is no controller manager to say otherwise.
func (a Actor) AwaitHeartbeat(m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "heartbeat", Title: "Wait until its kubelet reports", Timeout: a.Config.Timeouts.Ready, Harmless: true, Interruptible: true, Skippable: true,
		Do: func(ctx context.Context) error {
			before, err := a.API.Heartbeat(ctx, m.Name)
			if err != nil {
				return err
			}
			return a.awaitRenewal(ctx, m, m.Name+"'s kubelet to report", before)
		},
	}
}
