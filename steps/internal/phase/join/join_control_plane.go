package join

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
	"kwiz/steps/internal/step"
)

func joinControlPlane(ctx context.Context, s *cluster.Survey, j *Facts, m *cluster.Machine, f *host.Facts, taints []corev1.Taint) error {
	peer := s.Facts.APIServers()[0]
	port, err := strconv.Atoi(peer.APIServer().Port())
	if err != nil {
		return fmt.Errorf("the --secure-port of %s: %w", peer.Name, err)
	}
	// Without this mark, a later run would take the keys for somebody's earlier install.
	if err := s.Host(m).MarkPending(ctx, host.Join); err != nil {
		return err
	}
	if err := copySharedKeys(ctx, s, j, peer, m, f.Etcd()); err != nil {
		return err
	}
	share, err := shareNow(ctx, s, j, m, f) // afresh: a reset takes some of them away
	if err != nil {
		return err
	}
	if err := writeFiles(ctx, s.Host(m), share.Files); err != nil {
		return err
	}
	if s.Facts.External() {
		return runJoin(ctx, s, j, m, f, taints, port)
	}
	if _, err := step.QuorumCheck(ctx, s, "etcd to be able to take "+m.Name, etcd.Members.CanAdd); err != nil {
		return err
	}
	if err := step.LearnerCleanup.Add(ctx, m.Name); err != nil {
		return err
	}
	defer step.Background(ctx, func(ctx context.Context) { endBackoff(ctx, s, m) })()
	if err := runJoin(ctx, s, j, m, f, taints, port); err != nil {
		return err
	}
	step.LearnerCleanup.Drop(ctx, m.Name)
	return nil
}

// endBackoff restarts a joining control plane's kubelet once its member is a voter. Until then
// its API server crashes on the learner, and the kubelet has put off the next try for up to 40 s.
func endBackoff(ctx context.Context, s *cluster.Survey, m *cluster.Machine) {
	for !votes(ctx, s, m) {
		select {
		case <-time.After(500 * time.Millisecond):
		case <-ctx.Done():
			return
		}
	}
	if s.Host(m).RestartKubelet(ctx, "") == nil {
		engine.Logf(ctx, "the member is a voter; restarted the kubelet, so that it starts the API server now")
	}
}

// votes asks only one member, since it is asked all through a join.
func votes(ctx context.Context, s *cluster.Survey, m *cluster.Machine) bool {
	leader, _ := s.Facts.Etcd.Leader()
	roll, _ := s.Etcd.List(ctx, leader) // the join does without this help
	own, isMember := s.Facts.MemberAmong(roll, m)
	return isMember && !own.Learner
}

// copySharedKeys goes from host to host through memory. kubeadm's own way, upload-certs,
// would put the CA's keys into etcd, and void the upload of anyone else who is joining a host.
func copySharedKeys(ctx context.Context, s *cluster.Survey, j *Facts, from, to *cluster.Machine, member etcdconf.Setup) error {
	shared := slices.DeleteFunc(s.Facts.Kubeadm.SharedKeys(), func(path string) bool {
		in := func(p etcdconf.Pair) bool { return path == p.CA || path == p.Certificate || path == p.Key }
		client := etcdconf.Pair{CA: s.Facts.Kubeadm.Etcd.CAFile, Certificate: s.Facts.Kubeadm.Etcd.CertFile, Key: s.Facts.Kubeadm.Etcd.KeyFile}
		// It has its own, from its member or from CertifyClient.
		return s.Facts.External() && (slices.ContainsFunc(member.Pairs(), in) || j.EtcdClient != nil && in(client))
	})
	files, err := s.Host(from).Read(ctx, shared...)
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
		writing.Go(func() error { return s.Host(to).Write(ctx, path, content, mode) })
	}
	if err := writing.Wait(); err != nil {
		return err
	}
	engine.Logf(ctx, "copied the CAs and the service-account key from %s", from.Name)
	return nil
}
