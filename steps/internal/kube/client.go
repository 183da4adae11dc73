// Package kube talks to the Kubernetes API through tunnels to the control planes.
package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"kwiz/engine"
)

// client-go would write on the operator's screen, and kwiz reports its errors itself.
func init() { klog.SetLogger(klog.Logger{}) }

// Server is one API server.
type Server struct {
	Name    string // of its host
	Address string // HOST:PORT
	Dial    func(ctx context.Context, address string) (net.Conn, error)
}

// Client uses one API server for as long as it answers, then another. All its
// requests are safe to repeat. Errors that time may cure are marked as retryable.
type Client struct {
	api     kubernetes.Interface
	servers *failover

	shutdowns  shutdowns
	departures departures

	// What all drains watch.
	pdbs        *watchCache[*policyv1.PodDisruptionBudget]
	unscheduled *watchCache[*corev1.Pod]
	attachments *watchCache[*storagev1.VolumeAttachment]
}

// Connect makes a client with the credentials in a kubeconfig. timeout bounds the wait for one server's answer.
func Connect(admin Kubeconfig, servers []Server, timeout time.Duration) (*Client, error) {
	tlsConfig, err := ClientTLS(admin.CA(), admin.Certificate(), admin.user.ClientKeyData)
	if err != nil {
		return nil, fmt.Errorf("admin.conf: %w", err)
	}
	tlsConfig.ServerName = "kubernetes" // in the certificate of every API server, whatever its address
	f := newFailover(servers, tlsConfig, timeout)
	api, err := kubernetes.NewForConfig(&rest.Config{
		Host: "https://kubernetes", Transport: f, UserAgent: "kwiz",
		// The forecast of a large drain asks for hundreds of trial evictions, and nothing else comes near this rate.
		QPS: 200, Burst: 300, WarningHandler: rest.NoWarnings{},
	})
	if err != nil {
		return nil, err
	}
	pdbs := api.PolicyV1().PodDisruptionBudgets(metav1.NamespaceAll)
	return &Client{
		api: api, servers: f,
		pdbs:        newWatchCache[*policyv1.PodDisruptionBudget](pdbs, ""),
		unscheduled: newWatchCache[*corev1.Pod](api.CoreV1().Pods(metav1.NamespaceAll), onNode("")),
		attachments: newWatchCache[*storagev1.VolumeAttachment](api.StorageV1().VolumeAttachments(), ""),
	}, nil
}

// Now is the time by the API servers' clock, to about a second.
func (c *Client) Now() time.Time { return c.servers.now() }

// Use adds an API server that has joined since Connect.
func (c *Client) Use(s Server) { c.servers.add(s) }

// Avoid makes host's API server the last choice, ahead of its restart or removal.
func (c *Client) Avoid(host string) { c.servers.demote(host) }

// Preferred is the host whose API server is the first choice.
func (c *Client) Preferred() string { return c.servers.first() }

// Ready says why the API server s is not ready, asking it and no other.
func (c *Client) Ready(ctx context.Context, s Server) error { return c.servers.route(s).ready(ctx) }

// Certified says why a kubelet that went to the server's address would not accept its certificate.
func (c *Client) Certified(ctx context.Context, s Server) error {
	ctx, cancel := context.WithTimeout(ctx, c.servers.timeout)
	defer cancel()
	conn, err := s.Dial(ctx, s.Address)
	if err != nil {
		return engine.Retryable(err)
	}
	defer func() { _ = conn.Close() }()
	config := c.servers.tls.Clone()
	config.ServerName, _, _ = net.SplitHostPort(s.Address)
	return engine.Retryable(tls.Client(conn, config).HandshakeContext(ctx))
}

// classify marks the errors that time may cure as retryable.
func classify(err error) error {
	if wrapper, wrapped := errors.AsType[*url.Error](err); wrapped {
		err = wrapper.Err // its URL names no real server
	}
	var status apierrors.APIStatus
	switch {
	case errors.As(err, &status):
		code := status.Status().Code
		if code < 500 && code != http.StatusConflict && code != http.StatusTooManyRequests {
			return err
		}
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return err
	}
	return engine.Retryable(err)
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return classify(err)
}
