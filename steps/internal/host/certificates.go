package host

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"strconv"
	"time"
)

// OldCertificates is the directory in which a run keeps the files that it replaces.
func OldCertificates(began time.Time) string { return "/var/lib/kwiz/old-certificates/" + stamp(began) }

// OldKeys is the directory in which a reset keeps the keys that no other host has.
func OldKeys(at time.Time) string { return "/var/lib/kwiz/old-keys/" + stamp(at) }

func stamp(t time.Time) string { return t.UTC().Format("20060102T150405Z") }

// Recertify replaces a file, and keeps the old one in OldCertificates. It then restarts the unit, even if kwiz is gone.
func (h Host) Recertify(ctx context.Context, file string, content []byte, began time.Time, unit ...string) error {
	return h.do(ctx, "recertify", content, append([]string{file, strconv.Itoa(len(content)), stamp(began)}, unit...)...)
}

// Served is the certificate that the server at an address presents to the host, valid or not.
func (h Host) Served(ctx context.Context, address string) (shown *x509.Certificate, _ error) {
	conn, err := h.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	err = tls.Client(conn, &tls.Config{
		ServerName:         "kubernetes", // as kwiz's client asks; etcd has one certificate for all names
		InsecureSkipVerify: true,         // nothing is sent, and the caller judges the certificate
		VerifyConnection:   func(s tls.ConnectionState) error { shown = s.PeerCertificates[0]; return nil },
	}).HandshakeContext(ctx)
	if shown != nil { // a server that wants a client's certificate has shown its own by then
		return shown, nil
	}
	return nil, err
}

// Renew has kubeadm renew the certificates that it knows by these names.
func (h Host) Renew(ctx context.Context, f *Facts, names ...string) error {
	return h.do(ctx, "renew", nil, append([]string{f.Path(Kubeadm)}, names...)...)
}
