package act

import (
	"context"
	"fmt"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
)

const etcdServers = "etcd-servers"

// RepointAPIServer restarts the machine's API server with the joining members among its etcd servers, and the leaving not.
func (a Actor) RepointAPIServer(m *cluster.Machine, joining, leaving []*cluster.Machine) engine.Step {
	var want string
	serves := func(ctx context.Context, f *host.Facts) error {
		if err := a.runsWith(ctx, a.Host(m), kubeadm.APIServer, etcdServers, want); err != nil {
			return err
		}
		return engine.Retryable(a.API.Ready(ctx, a.Server(m, f)))
	}
	step := engine.Step{ID: "etcd-servers", Title: "Restart it with the new etcd servers", Timeout: a.Config.Timeouts.Ready}
	return a.onHost(m, step,
		func(ctx context.Context, f *host.Facts) (bool, error) {
			all, err := a.members(ctx)
			api := f.StaticPod(kubeadm.APIServer)
			want = strings.Join(a.EtcdServers(api.List(etcdServers), all, joining, leaving), ",")
			return err == nil && api.Flag(etcdServers) == want && serves(ctx, f) == nil, err
		},
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			path, manifest := f.Manifest(kubeadm.APIServer)
			edited, found := kubeadm.SetFlag(string(manifest), etcdServers, want)
			if !found || want == "" {
				return fmt.Errorf("cannot make %q the --%s in %s", want, etcdServers, path)
			}
			if edited != string(manifest) {
				if _, err := a.otherAPIServer(ctx, m); err != nil {
					return err
				}
			}
			defer a.shortenOutage(ctx, m)()
			engine.Logf(ctx, "--%s=%s", etcdServers, want)
			if err := h.Replace(ctx, path, []byte(edited)); err != nil {
				return err
			}
			return a.awaitKubelet(ctx, m, m.Name+"'s API server to be back", func(ctx context.Context) error { return serves(ctx, f) })
		})
}
