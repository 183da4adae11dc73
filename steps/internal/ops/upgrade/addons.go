package upgrade

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/phase/drift"
	"kwiz/steps/internal/phase/trial"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
)

// Addons is what the cluster has of kubeadm's add-ons, and which of them an upgrade must keep kubeadm away from.
type Addons struct {
	DNS, Proxy kube.AddonState
	Skipped    []string     // their phases
	Retagged   []kube.Addon // those of them that have edits, and get only a new image
	Absent     []string     // the skipped phases that kubeadm leaves out by itself, since their ConfigMaps are missing
	Findings   finding.List
}

// readAddons leaves to kubeadm only an add-on that is as kubeadm wrote it. objects is empty if they were not read.
func readAddons(ctx context.Context, s *cluster.Survey, objects drift.Objects) (a Addons, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	disabled := slices.Clone(s.Facts.Kubeadm.Disabled)
	for _, m := range s.Facts.APIServers() {
		disabled = append(disabled, kubeadm.ParseFile(m.Files[host.KubeadmFile]).Skipped()...)
	}
	decide := func(addon kube.Addon, phase string, setting kube.Setting, part host.Part) (kube.AddonState, error) {
		state, err := s.API.Addon(ctx, addon)
		if err != nil {
			return state, err
		}
		config, err := s.API.ReadIfAny(ctx, setting)
		name, edits := "kube-system/"+addon.Name, objects.Of(part).Edited()
		switch {
		case len(config) == 0:
			a.Absent = append(a.Absent, phase)
		case slices.Contains(disabled, phase) || slices.Contains(disabled, "addon"):
		case state.Image == "":
			a.Findings.Add(finding.AddonKept, name,
				"the add-on was deleted or replaced, and kwiz does not reinstall it")
		case state.IsManaged:
			a.Findings.Add(finding.AddonKept, name, "kubeadm does not manage the add-on, so kwiz does not change it")
		case len(edits) > 0 || usesLocalProxy(s.Facts, config) ||
			isOwnImage(s.Facts, state.Image, objects.Image(addon)):
			a.Retagged = append(a.Retagged, addon)
			kept := finding.AddonKept.New(name,
				"the add-on has edits, so kwiz changes at most the tag of its image, %s", state.Image)
			a.Findings.MergeDiff(kept, edits.Diff())
		default:
			return state, err
		}
		a.Skipped = append(a.Skipped, phase)
		return state, err
	}
	if a.DNS, err = decide(kube.CoreDNS, kubeadm.CoreDNS, kube.Corefile, host.CoreDNSObjects); err != nil {
		return a, err
	}
	a.Proxy, err = decide(kube.KubeProxy, kubeadm.KubeProxy, kube.ProxyConfig, host.KubeProxyObjects)
	return a, err
}

// usesLocalProxy reports whether kube-proxy's kubeconfig leads to a proxy on its own node.
func usesLocalProxy(f *cluster.Facts, kubeconfig []byte) bool {
	server := kube.ServerIn(kubeconfig)
	return cluster.IsLoopback(server) && server != "https://"+f.Kubeadm.Endpoint
}

// isOwnImage reports whether the operator has chosen an add-on's image, in place of the one that kubeadm has or had.
func isOwnImage(f *cluster.Facts, image, stock string) bool {
	return stock != "" && (!isKubeadms(f, image, stock) || versionOf(image).Compare(versionOf(stock)) > 0)
}

// isKubeadms is also true of an image from where the API servers have theirs, as before a change of imageRepository.
func isKubeadms(f *cluster.Facts, image, stock string) bool {
	if kubeadm.Repository(image) == kubeadm.Repository(stock) {
		return true
	}
	repository := path.Dir(f.APIServers()[0].APIServer().Image) + "/"
	return strings.HasPrefix(image, repository) && !strings.HasPrefix(stock, repository)
}

func versionOf(image string) release.Version { return release.Reported(kubeadm.Tag(image)) }

// imageAfter is the image that an add-on has once the hop is done.
func (a Addons) imageAfter(f *cluster.Facts, addon kube.Addon, image string, hop *Hop) string {
	switch {
	case slices.Contains(a.Retagged, addon):
		return retagged(f, addon, image, hop)
	case slices.Contains(a.Skipped, "addon/"+addon.Name):
		return image
	}
	return hop.Images.Of(addon.Name)
}

// retagged leaves alone an image whose tag is no older version, and a CoreDNS from a repository of the operator's,
// which need not have kubeadm's version. kube-proxy has to follow the cluster.
func retagged(f *cluster.Facts, addon kube.Addon, image string, hop *Hop) string {
	next := hop.Images.Of(addon.Name)
	if !isKubeadms(f, image, next) {
		if addon != kube.KubeProxy {
			return image
		}
		next = kubeadm.Repository(image) + ":" + hop.Target.String()
	}
	if now := versionOf(image); now.IsZero() || now.Compare(versionOf(next)) >= 0 {
		return image
	}
	return next
}

// retag sets an add-on's image, where its phase of kubeadm is skipped.
func retag(s *cluster.Survey, addon kube.Addon, hop *Hop) engine.Step {
	return engine.Step{
		ID: addon.Name, Title: "Upgrade the " + addon.Name + " image", Timeout: s.Timeouts.Step, Skippable: true,
		Do: func(ctx context.Context) error {
			state, err := s.API.Addon(ctx, addon)
			if next := retagged(s.Facts, addon, state.Image, hop); err == nil && next != state.Image {
				return s.API.SetAddonImage(ctx, addon, next)
			}
			return err
		},
	}
}

// pullProxy shortens the time in which a node has no kube-proxy: a DaemonSet deletes the old pod before it pulls.
func pullProxy(s *cluster.Survey, m *cluster.Machine, image string) engine.Step {
	return engine.Step{
		ID: "pull-kube-proxy", Title: "Pull kube-proxy",
		Timeout: s.Timeouts.Download, Harmless: true, Interruptible: true,
		Do: func(ctx context.Context) error {
			limited, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
			defer cancel()
			if err := s.Host(m).PullAhead(limited, image); err != nil && ctx.Err() == nil {
				engine.Logf(ctx, "the kubelet will pull the image instead: %v", err)
			}
			return ctx.Err()
		},
	}
}

// proveAddons waits for a new pod of CoreDNS and of kube-proxy, and otherwise brings the old image back.
// kubeadm has changed them on the last control plane, m.
func proveAddons(s *cluster.Survey, u *Facts, m *cluster.Machine, hop *Hop) engine.Step {
	a := &u.Addons
	// A rollback leaves kubeadm's work on m unfinished, so that whatever continues the run changes the add-ons again.
	markPending := func(ctx context.Context) error { return s.Host(m).MarkPending(ctx, host.Upgrade) }
	base := engine.Step{
		ID: "addons", Title: "Verify CoreDNS and kube-proxy",
		Timeout: s.Timeouts.Upgrade + 4*s.Timeouts.Ready, Skippable: true,
	}
	return step.OnHost(s, m, base,
		func(context.Context, *host.Facts) (bool, error) { return false, nil },
		func(ctx context.Context, _ host.Host, f *host.Facts) error {
			if f.Jobs[host.Upgrade] != "" {
				if err := u.reapplyAddons(ctx, s, m.With(f), hop); err != nil {
					return err
				}
			}
			prove := func(addon kube.Addon, state *kube.AddonState) (err error) {
				// The next hop rolls back to the image that this one has proven.
				state.Image, err = trial.Addon(ctx, s, addon, *state, markPending)
				return err
			}
			return cmp.Or(prove(kube.CoreDNS, &a.DNS), prove(kube.KubeProxy, &a.Proxy))
		})
}

func (u *Facts) reapplyAddons(ctx context.Context, s *cluster.Survey, m *cluster.Machine, hop *Hop) error {
	err := u.kubeadmUpgrade(ctx, s, m, hop, append([]string{"node"}, u.controlPlaneFlags(s.Facts, m, hop)...))
	for _, addon := range u.Addons.Retagged {
		if err == nil {
			err = retag(s, addon, hop).Do(ctx)
		}
	}
	return err
}
