package upgrade

import (
	"cmp"
	"context"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/ops/etcdupgrade"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
)

// EtcdPlan is what a hop does to the stacked members.
type EtcdPlan struct {
	From, To release.Version // what the oldest member runs before and after
	// Patch is the release that all members get first, where To is of the next minor and does not take From as a peer.
	Patch      release.Version
	PatchError error // why there is no Patch, though one is needed
	Unpin      bool  // kwiz etcd upgrade has pinned an image, and the hop's kubeadm has one that is as new
}

// patchesFor lists the releases that can take members from one version to the minor of another, the best first.
// It is empty if they need none.
func patchesFor(from, to release.Version) []release.Version {
	row := release.EtcdMinors[to.Minor]
	if from.IsZero() || to.Minor != from.Minor+1 || from.Compare(row.MinPeer) >= 0 {
		return nil
	}
	return lists.Without([]release.Version{row.AdvisedPeer, row.MinPeer}, release.Version{})
}

// planEtcd works out a hop's EtcdPlan on the control plane m, which has the hop's images. tag is the version in the
// tag of the members' image before the hop. It returns the same for after the hop.
func planEtcd(ctx context.Context, s *cluster.Survey, m *cluster.Machine, hop *Hop, tag release.Version,
) release.Version {
	plan, image := &hop.Etcd, hop.Images.Of(kubeadm.Etcd)
	next := release.Reported(kubeadm.Tag(image))
	if next.Compare(tag) <= 0 { // kubeadm goes by the tags, and never back
		return tag
	}
	plan.To = cmp.Or(etcdVersionIn(ctx, s, m, image), next)
	for _, patch := range patchesFor(plan.From, plan.To) {
		if plan.PatchError = pullEtcd(ctx, s, m, hop, patch); plan.PatchError == nil {
			plan.Patch = patch
			break
		}
	}
	return next
}

// etcdVersionIn asks the image, since it may hold a later patch than its tag says. It is zero if that fails.
func etcdVersionIn(ctx context.Context, s *cluster.Survey, m *cluster.Machine, image string) release.Version {
	exit, _ := s.Host(m).Try(ctx, m.Runtime, host.Program{Image: image, Args: []string{kubeadm.Etcd, "--version"}})
	for _, line := range exit.Output {
		if version, found := strings.CutPrefix(line, "etcd Version: "); found {
			return release.Reported(version)
		}
	}
	return release.Version{}
}

// pullEtcd has kubeadm pull a release of etcd, so that it comes the way of all other images.
func pullEtcd(ctx context.Context, s *cluster.Survey, m *cluster.Machine, hop *Hop, v release.Version) error {
	config, err := hop.Config.WithEtcdTag(m.Etcd().TagAt(v))
	if err != nil {
		return err
	}
	return s.Host(m).PullImages(ctx, m.Facts, hop.Target, config.Text())
}

func pullEtcdPatch(s *cluster.Survey, m *cluster.Machine, hop *Hop) engine.Step {
	return engine.Step{
		ID: "pull-etcd", Title: "Pull etcd " + hop.Etcd.Patch.String(), Timeout: s.Timeouts.Download,
		Harmless: true, Interruptible: true,
		Do: func(ctx context.Context) error {
			pull := func() error { return pullEtcd(ctx, s, m, hop, hop.Etcd.Patch) }
			return step.AsRefusal(step.WaitForDownload(ctx, "the registry to send etcd", pull))
		},
	}
}

// needPatch lists the control planes whose members are to get the hop's patch of etcd.
func needPatch(f *cluster.Facts, hop *Hop) []*cluster.Machine {
	if hop.Etcd.Patch.IsZero() {
		return nil
	}
	return lists.Filter(etcdupgrade.Behind(f, hop.Etcd.Patch), func(m *cluster.Machine) bool {
		own, _ := f.Member(m)
		return f.HasStackedMember(m) && (own.Version.Compare(hop.Etcd.Patch) < 0 || m.Etcd().Version == hop.Etcd.Patch)
	})
}

// unpinEtcd leaves the choice of etcd's image to kubeadm again.
func unpinEtcd(s *cluster.Survey) engine.Step {
	return engine.Step{
		ID: "etcd-tag", Title: "Unpin etcd.local.imageTag", Timeout: s.Timeouts.Step,
		Do: func(ctx context.Context) error {
			unpin := func(text []byte) ([]byte, error) { return kubeadm.SetEtcdTag(text, "") }
			if err := s.API.Edit(ctx, kube.KubeadmConfig, unpin); err != nil {
				return err
			}
			return s.API.Delete(ctx, kube.EtcdPins)
		},
	}
}
