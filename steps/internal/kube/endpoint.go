package kube

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kwiz/engine"
)

// Answers says why a kubelet that connected to the server's address now would not find a ready API server there.
// The certificate must be for serverName. The connection is a new one, since an old one outlives a failover.
func (c *Client) Answers(ctx context.Context, s Server, serverName string) error {
	limited, cancel := context.WithTimeout(ctx, c.servers.timeout)
	defer cancel()
	config := c.servers.tls.Clone()
	config.ServerName = serverName
	dial := func(_ context.Context, _, address string) (net.Conn, error) { return s.Dial(limited, address) }
	transport := &http.Transport{
		DialContext: dial, TLSClientConfig: config, TLSHandshakeTimeout: c.servers.timeout, DisableKeepAlives: true,
	}
	err := (&route{Server: s, transport: transport}).ready(limited)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return engine.NotYet("no answer within %v", c.servers.timeout)
	}
	return engine.Retryable(err)
}

// ServerName is the name that the API server's certificate must have, if that is not the one in Server.
func (k Kubeconfig) ServerName() string { return k.cluster.TLSServerName }

// NodeLease is when a kubelet's Lease is overdue, and when it expires. The times are by the node's own clock.
type NodeLease struct{ Late, End time.Time }

// NodeLeases lists the Leases by node.
func (c *Client) NodeLeases(ctx context.Context) (map[string]NodeLease, error) {
	leases := map[string]NodeLease{}
	list := c.api.CoordinationV1().Leases(corev1.NamespaceNodeLease).List
	err := eachItem(ctx, list, metav1.ListOptions{}, func(lease *coordinationv1.Lease) {
		if renewed, seconds := lease.Spec.RenewTime, lease.Spec.LeaseDurationSeconds; renewed != nil && seconds != nil {
			lasts := time.Duration(*seconds) * time.Second // a kubelet renews it after a quarter of that
			leases[lease.Name] = NodeLease{Late: renewed.Add(lasts * 2 / 5), End: renewed.Add(lasts)}
		}
	})
	return leases, err
}
