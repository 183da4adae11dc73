package join

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/trial"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/internal/step"
)

// withMember runs a join in which kubeadm adds a stacked member, as a learner, and promotes it.
// The join has succeeded only once the API server serves, which not every kubeadm waits for.
func withMember(ctx context.Context, s *cluster.Survey, m *cluster.Machine, run func() error) error {
	if _, err := step.QuorumCheck(ctx, s, "etcd to be ready to accept "+m.Name, etcd.Members.CanAdd); err != nil {
		return err
	}
	if err := memberCleanup.Add(ctx, m.Name); err != nil {
		return err
	}
	defer step.Background(ctx, func(ctx context.Context) { endBackoff(ctx, s, m) })()
	if err := run(); err != nil {
		return err
	}
	err := step.Run(ctx, step.AwaitServing(s, m))
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) && !engine.IsRetryable(err) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.Timeouts.Step)
		defer cancel()
		return errors.Join(err, s.Host(m).MarkPending(ctx, host.Join))
	}
	memberCleanup.Drop(ctx, m.Name)
	return err
}

// memberCleanup takes out the member of a join that has failed. A learner would block every later join,
// and a voter would count towards the quorum on a host that the next try resets.
var memberCleanup = step.DefineCleanup(step.Cleanup{
	Kind: "joining-member", Title: "Remove %s from etcd unless it has joined", OnHost: true,
	Undo: func(ctx context.Context, s *cluster.Survey, name string) error {
		if failed, err := hasFailedMember(ctx, s, name); err != nil || !failed {
			return err
		}
		return step.RemoveMemberOf(ctx, s, s.Facts.Machines[name])
	},
	Remains: hasFailedMember,
})

func hasFailedMember(ctx context.Context, s *cluster.Survey, name string) (bool, error) {
	m := s.Facts.Machines[name]
	_, own, isMember, err := s.Member(ctx, m)
	if err != nil || !isMember || own.Learner {
		return isMember, err
	}
	progress, err := s.Host(m).ProbeProgress(ctx)
	if err != nil && !own.Healthy() { // the host has died in the join
		return true, nil
	}
	return err == nil && progress.Jobs[host.Join] == host.Unfinished, err
}

// endBackoff restarts a joining control plane's kubelet once its member is a voter. Until then
// its API server crashes on the learner, and the kubelet has put off the next try for up to 40 s.
func endBackoff(ctx context.Context, s *cluster.Survey, m *cluster.Machine) {
	leader, _ := s.Facts.Etcd.Leader() // only one member is asked, since this polls all through a join
	for {
		members, _ := s.Etcd.List(ctx, leader) // the join succeeds without the restart too
		if own, isMember := s.Facts.MemberAmong(members, m); isMember && !own.Learner {
			break
		}
		select {
		case <-time.After(500 * time.Millisecond):
		case <-ctx.Done():
			return
		}
	}
	if s.Host(m).RestartKubelet(ctx, "") == nil {
		engine.Logf(ctx, "the etcd member is promoted; restarted the kubelet, so that the API server starts now")
	}
}

// awaitsEtcd matches the ends of an API server whose member is still a learner, or is starting.
var awaitsEtcd = regexp.MustCompile(`(?i)learner|etcdserver|leases|storage|deadline exceeded|log is gone|^$`)

// apiServerKeepsCrashing fails a join whose API server crashes for a reason of its own.
// kubeadm would wait four minutes, and not say why.
func apiServerKeepsCrashing(ctx context.Context, s *cluster.Survey, m *cluster.Machine) step.FailFast {
	crashing, err := trial.PodsCrashing(ctx, s, m, kubeadm.APIServer)
	if err != nil { // the join will notice a host that does not answer
		return nil
	}
	return func(ctx context.Context, began time.Time) error {
		err := crashing(ctx, began)
		if loop, is := errors.AsType[trial.CrashLoop](err); is && awaitsEtcd.MatchString(loop.Cause) {
			return nil
		}
		return err
	}
}

// copyPeerFiles gives a joining control plane the CAs, sa.key, and the operator's files that its static pods read.
func copyPeerFiles(ctx context.Context, s *cluster.Survey, j *Facts, m *cluster.Machine, f *host.Facts) error {
	// Without this mark, a later run would take the keys for somebody's earlier install.
	if err := s.Host(m).MarkPending(ctx, host.Join); err != nil {
		return err
	}
	keys := s.Facts.Kubeadm.SharedKeys()
	if s.Facts.External() { // the host may have its own for etcd, from its member or from member.IssueClientCert
		for _, pair := range f.Etcd().Pairs() {
			keys = lists.Without(keys, pair.CA, pair.Certificate, pair.Key)
		}
		if client := s.Facts.Kubeadm.Etcd; j.EtcdClient != nil {
			keys = lists.Without(keys, client.CAFile, client.CertFile, client.KeyFile)
		}
	}
	if err := copyKeys(ctx, s, s.Host(m), keys); err != nil {
		return err
	}
	setup, err := j.readSetup(ctx, s, m) // a reset may have removed files since the plan
	if err != nil {
		return err
	}
	return writeFiles(ctx, s.Host(m), j.MissingFromPeers(m, prepare.Host{Setup: setup, Facts: f}).Files)
}

// copyKeys copies from host to host through memory. kubeadm's own way, upload-certs,
// would put the CA's keys into etcd, and void the upload of anyone else who is joining a host.
func copyKeys(ctx context.Context, s *cluster.Survey, to host.Host, paths []string) error {
	files, err := readKeys(ctx, s, paths)
	if err != nil {
		return err
	}
	var writing errgroup.Group
	for path, content := range files {
		mode := 0o600
		if strings.HasSuffix(path, ".crt") {
			mode = 0o644
		}
		writing.Go(func() error { return to.Write(ctx, path, content, mode) })
	}
	if err := writing.Wait(); err != nil {
		return err
	}
	engine.Logf(ctx, "copied the CAs and the service-account key")
	return nil
}

// readKeys reads each file from the first control plane that has it.
func readKeys(ctx context.Context, s *cluster.Survey, paths []string) (host.Files, error) {
	keys := host.Files{}
	for _, peer := range s.Facts.APIServers() {
		files, err := s.Host(peer).Read(ctx, paths...)
		if err != nil {
			return nil, err
		}
		maps.Copy(keys, files)
		if paths = lists.Filter(paths, func(name string) bool { return keys[name] == nil }); len(paths) == 0 {
			return keys, nil
		}
	}
	const fix = "Put the CA keys on a control plane: kwiz cannot join a control plane without them."
	return nil, engine.WithFix(engine.Refuse("no control plane has %s", strings.Join(paths, ", ")), fix)
}
