package probe

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"

	"kwiz/testdata/lab"
)

// client speaks to one API server, as the cluster's admin, and never fails over.
type client struct{ http *http.Client }

var kubeconfigData = regexp.MustCompile(`(\S+)-data: (\S+)`)

func newClient(l *lab.Lab) (client, error) {
	kubeconfig, err := os.ReadFile(l.Kubeconfig())
	if err != nil {
		return client{}, err
	}
	pem := map[string][]byte{}
	for _, field := range kubeconfigData.FindAllStringSubmatch(string(kubeconfig), -1) {
		if pem[field[1]], err = base64.StdEncoding.DecodeString(field[2]); err != nil {
			return client{}, err
		}
	}
	admin, err := tls.X509KeyPair(pem["client-certificate"], pem["client-key"])
	if err != nil {
		return client{}, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(pem["certificate-authority"])
	return client{&http.Client{Timeout: time.Second, Transport: &http.Transport{
		DialContext: l.Dial,
		// With a full handshake for every request, the probe would take half of a small machine from what it measures.
		TLSClientConfig: &tls.Config{
			RootCAs: roots, Certificates: []tls.Certificate{admin},
			ClientSessionCache: tls.NewLRUClientSessionCache(1), CurvePreferences: []tls.CurveID{tls.X25519},
		},
	}}}, nil
}

// Sender is the way to send many requests to one server, where starting kubectl for each would take too long.
func Sender(l *lab.Lab, server lab.Host) (func(ctx context.Context, method, path, body string) error, error) {
	c, err := newClient(l)
	if err != nil {
		return nil, err
	}
	c.http.Timeout, c.http.Transport.(*http.Transport).MaxIdleConnsPerHost = time.Minute, 32
	return func(ctx context.Context, method, path, body string) error {
		return c.call(ctx, server, method, path, body, &struct{}{})
	}, nil
}

// hangUp makes the next request connect anew: a server that is going down still serves its old connections.
func (c client) hangUp() { c.http.CloseIdleConnections() }

func (c client) write(ctx context.Context, server lab.Host) error {
	patch := fmt.Sprintf(`{"metadata":{"annotations":{"probe":"%d"}}}`, time.Now().UnixNano())
	return c.call(ctx, server, http.MethodPatch, "/api/v1/namespaces/default", patch, &struct{}{})
}

func (c client) readyReplicas(ctx context.Context, server lab.Host) (int, error) {
	var web struct{ Status struct{ ReadyReplicas int } }
	err := c.call(ctx, server, http.MethodGet, "/apis/apps/v1/namespaces/default/deployments/web", "", &web)
	return web.Status.ReadyReplicas, err
}

func (c client) call(ctx context.Context, server lab.Host, method, path, body string, answer any) error {
	return c.send(ctx, server, method, path, strings.NewReader(body), answer)
}

var errRetryAfter = errors.New("the answer has Retry-After")

func (c client) send(ctx context.Context, server lab.Host, method, path string, body io.Reader, answer any) error {
	request, err := http.NewRequestWithContext(ctx, method, "https://"+server.Address()+":6443"+path, body)
	if err != nil {
		return err
	}
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	whole, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.Header.Get("Retry-After") != "" {
		return fmt.Errorf("%s %s: %s: %w", method, path, response.Status, errRetryAfter)
	}
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusCreated {
		return fmt.Errorf("%s %s: %s: %.200s", method, path, response.Status, whole)
	}
	return json.Unmarshal(whole, answer)
}
