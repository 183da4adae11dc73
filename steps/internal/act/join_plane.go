package act

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
)

func (a Actor) joinControlPlane(ctx context.Context, m *cluster.Machine, f *host.Facts, taints []corev1.Taint) error {
	peer := a.ControlPlanes()[0]
	port, err := strconv.Atoi(peer.APIServer().Port())
	if err != nil {
		return fmt.Errorf("the --secure-port of %s: %w", peer.Name, err)
	}
	// Without this mark, a later run would take the keys for somebody's earlier install.
	if err := a.Host(m).MarkPending(ctx, host.Join); err != nil {
		return err
	}
	if err := a.copySharedKeys(ctx, peer, m, f.Etcd()); err != nil {
		return err
	}
	share, err := a.shareNow(ctx, m, f) // afresh: a reset takes some of them away
	if err != nil {
		return err
	}
	if err := put(ctx, a.Host(m), share.Files); err != nil {
		return err
	}
	if a.External() {
		return a.join(ctx, m, f, taints, port)
	}
	if _, err := a.guard(ctx, "etcd to be able to take "+m.Name, etcd.Members.CanAdd); err != nil {
		return err
	}
	if err := engine.AddCleanup(ctx, owedLearner(m)); err != nil {
		return err
	}
	defer alongside(ctx, func(ctx context.Context) { a.endBackoff(ctx, m) })()
	if err := a.join(ctx, m, f, taints, port); err != nil {
		return err
	}
	engine.DropCleanup(ctx, owedLearner(m))
	return nil
}

// endBackoff restarts a joining control plane's kubelet once its member is a voter. Until then
// its API server crashes on the learner, and the kubelet has put off the next try for up to 40 s.
func (a Actor) endBackoff(ctx context.Context, m *cluster.Machine) {
	for !a.votes(ctx, m) {
		select {
		case <-time.After(500 * time.Millisecond):
		case <-ctx.Done():
			return
		}
	}
	if a.Host(m).RestartKubelet(ctx, "") == nil {
		engine.Logf(ctx, "the member is a voter; restarted the kubelet, so that it starts the API server now")
	}
}

// votes asks only one member, since it is asked all through a join.
func (a Actor) votes(ctx context.Context, m *cluster.Machine) bool {
	leader, _ := a.Etcd.Leader()
	roll, _ := a.EtcdClient.List(ctx, leader) // the join does without this help
	own, isMember := a.MemberAmong(roll, m)
	return isMember && !own.Learner
}

// copySharedKeys goes from host to host through memory. kubeadm's own way, upload-certs,
// would put the CA's keys into etcd, and void the upload of anyone else who is joining a host.
func (a Actor) copySharedKeys(ctx context.Context, from, to *cluster.Machine, member etcdconf.Setup) error {
	shared := slices.DeleteFunc(a.Kubeadm.SharedKeys(), func(path string) bool {
		in := func(p etcdconf.Pair) bool { return path == p.CA || path == p.Certificate || path == p.Key }
		client := etcdconf.Pair{CA: a.Kubeadm.Etcd.CAFile, Certificate: a.Kubeadm.Etcd.CertFile, Key: a.Kubeadm.Etcd.KeyFile}
		// It has its own, from its member or from CertifyClient.
		return a.External() && (slices.ContainsFunc(member.Pairs(), in) || a.Client != nil && in(client))
	})
	files, err := a.Host(from).Read(ctx, shared...)
	if err != nil {
		return err
	}
	for _, path := range shared {
		if files[path] == nil {
			return engine.WithFix(fmt.Errorf("%s has no %s", from.Name, path), "kwiz joins control planes only where the CAs' keys are on the hosts.")
		}
	}
	var writing errgroup.Group
	for path, content := range files {
		mode := 0o600
		if strings.HasSuffix(path, ".crt") {
			mode = 0o644
		}
		writing.Go(func() error { return a.Host(to).Write(ctx, path, content, mode) })
	}
	if err := writing.Wait(); err != nil {
		return err
	}
	engine.Logf(ctx, "copied the CAs and the service-account key from %s", from.Name)
	return nil
}
