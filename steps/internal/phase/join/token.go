package join

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"

	"kwiz/engine"
	"kwiz/engine/remote"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/step"
)

var tokenPermissions = []string{"create secrets in kube-system", "delete secrets in kube-system"}

// withToken gives run kubeadm's configuration, with a token that exists only for that long.
// It first tries the token from the host, since kubeadm would retry for five minutes in silence.
func withToken(ctx context.Context, s *cluster.Survey, j *Facts, m *cluster.Machine, f *host.Facts,
	taints []corev1.Taint, run func(kubeadm.Join) error,
) (err error) {
	spec, err := j.configuration(ctx, s, m, f, taints)
	if err != nil {
		return err
	}
	token, err := kube.NewToken()
	if err != nil {
		return err
	}
	engine.Hide(ctx, token.Secret())
	spec.Token = string(token)
	server, err := writeDiscovery(ctx, s, m, token)
	if err != nil {
		return err
	}

	if err := tokenCleanup.Add(ctx, token.ID()); err != nil {
		return err
	}
	// The margin is for clocks that disagree.
	if err := s.API.CreateToken(ctx, token, m.Name, time.Now().Add(s.Timeouts.Join+10*time.Minute)); err != nil {
		return err
	}
	defer func() {
		// After a lost connection the join goes on, and still needs its token and its patches.
		if engine.IsRetryable(err) {
			return
		}
		if s.API.DeleteToken(ctx, token.ID()) == nil {
			tokenCleanup.Drop(ctx, token.ID())
		}
		if spec.Settings.Patches != s.Facts.Config.Kubeadm.Patches {
			_ = s.Host(m).DiscardPatches(ctx) // only root reads them, and a reset deletes them too
		}
	}()
	autoApproved, err := tryToken(ctx, s, m, server, token)
	if err != nil {
		return err
	}
	if !autoApproved {
		defer step.Every(ctx, 250*time.Millisecond, func(ctx context.Context) { approveClient(ctx, s, m, token) })()
	}
	if err = run(spec); errors.Is(err, context.DeadlineExceeded) {
		return withLostRoute(ctx, s, m, server, err)
	}
	return err
}

// withLostRoute adds to a timeout that the host has lost its way to the API, if it has. kubeadm does not say so.
func withLostRoute(ctx context.Context, s *cluster.Survey, m *cluster.Machine, address string, timeout error) error {
	route := cluster.Route{Address: address}
	route.ServerName = route.Host()
	if route.Problem = s.TryRoute(context.WithoutCancel(ctx), m, route); !route.Fails() {
		return timeout
	}
	return engine.WithFix(
		fmt.Errorf("%w; %s no longer reaches the API at %s: %s", timeout, m.Name, address, route.Problem.Error()),
		"Repair the route or the firewall, until `curl -k https://"+address+"/readyz` on "+m.Name+" gets an answer.")
}

// writeDiscovery tells kubeadm where the API is, and returns that as HOST:PORT.
func writeDiscovery(ctx context.Context, s *cluster.Survey, m *cluster.Machine, token kube.Token) (string, error) {
	info, err := s.API.ReadIfAny(ctx, kube.ClusterInfo) // afresh: this very run may have moved the endpoint
	if err != nil {
		return "", err
	}
	server := joinServer(s.Facts, info)
	if cluster.IsLoopback(server) { // a joining host has no local proxy yet
		other, err := step.OtherAPIServer(ctx, s, m)
		if err != nil {
			return "", err
		}
		server = cmp.Or(other, server)
	}
	text, err := kube.Discovery(server, s.Facts.Admin.CAsWith(info), token)
	if err != nil {
		return "", err
	}
	return addressOf(server), s.Host(m).Write(ctx, discoveryFile, text, 0o600)
}

// joinServer is the URL by which a node joins: that in cluster-info, if the cluster has that.
func joinServer(f *cluster.Facts, clusterInfo []byte) string {
	return cmp.Or(kube.ServerIn(clusterInfo), f.Admin.Server())
}

func addressOf(server string) string {
	u, err := url.Parse(server)
	if err != nil {
		return server
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "443"))
}

// tryToken refuses unless the host reaches the API at the address, and the API gives the token what a join needs.
func tryToken(ctx context.Context, s *cluster.Survey, m *cluster.Machine, address string, token kube.Token,
) (autoApproved bool, _ error) {
	server := kube.Server{Name: m.Name, Address: address, Dial: s.Host(m).Dial}
	var failure error
	until := time.Now().Add(s.Timeouts.Request) // a load balancer may have other backends, and a token takes a moment
	err := engine.Await(ctx, "the API at "+address+" to accept the token", func(ctx context.Context) error {
		autoApproved, failure = s.API.TryToken(ctx, server, token)
		if engine.IsRetryable(failure) && time.Now().Before(until) {
			return failure
		}
		return nil
	})
	fix := "Check that " + m.Name + " resolves the endpoint's name, " +
		"and check the route and the firewalls to the endpoint."
	switch {
	case err != nil || failure == nil:
		return autoApproved, err
	// A refusal by sshd says nothing of the route, and kubeadm needs no tunnel.
	case errors.Is(failure, remote.ErrNoTunnel):
		return false, nil
	case errors.Is(failure, remote.ErrLost), errors.Is(failure, remote.ErrUnreachable):
		return false, engine.Retryable(failure)
	case errors.Is(failure, kube.ErrTokenRefused):
		fix = "Start the API servers with `--enable-bootstrap-token-auth=true`, " +
			"and make any proxy in front of them pass TLS through."
	case kube.IsForbidden(failure):
		fix = "Restore kubeadm's RBAC: on a control plane, " +
			"run `kubeadm init phase bootstrap-token` and `kubeadm init phase upload-config all`."
	}
	return false, engine.WithFix(engine.Refuse("%s cannot join at %s: %v", m.Name, address, failure), fix)
}

// approveClient stands in for the automatic approval that a cluster has turned off. Only this host has the token.
func approveClient(ctx context.Context, s *cluster.Survey, m *cluster.Machine, token kube.Token) {
	requests, _ := s.API.ClientCSRs(ctx, token) // it is called again
	for _, r := range requests {
		if r.Pending() && r.Check(m.Name, func(string) bool { return false }) == nil && s.API.Approve(ctx, r) == nil {
			engine.Logf(ctx, "approved the CSR %s, for the kubelet's client certificate", r.Name())
		}
	}
}

var tokenCleanup = step.DefineCleanup(step.Cleanup{
	Kind: "token", Title: "Delete the join token %s",
	Undo:    func(ctx context.Context, s *cluster.Survey, id string) error { return s.API.DeleteToken(ctx, id) },
	Remains: func(ctx context.Context, s *cluster.Survey, id string) (bool, error) { return s.API.HasToken(ctx, id) },
})
