package upgrade

import (
	"cmp"

	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/release"
)

// versions shows what each component runs now, and will run after the upgrade.
func (u *Facts) versions(f *cluster.Facts) []event.VersionChange {
	last := u.lastHop()
	if len(last.Machines) == 0 {
		return nil
	}
	var servers, kubeletsNow, kubeletsAfter, members []release.Version
	for _, m := range f.APIServers() {
		servers = append(servers, m.APIServer().Version())
	}
	upgraded := map[string]bool{}
	for _, m := range last.Kubelets {
		upgraded[m.Name] = true
	}
	for _, node := range f.Nodes {
		after := node.Kubelet
		if upgraded[node.Name] {
			after = last.Target
		}
		kubeletsNow, kubeletsAfter = append(kubeletsNow, node.Kubelet), append(kubeletsAfter, after)
	}
	for _, member := range f.Etcd {
		members = append(members, member.Version)
	}

	replacesPods := len(last.ControlPlanes) > 0
	etcd := event.VersionChange{Component: "etcd", From: release.Join(members), To: release.Join(members)}
	switch {
	case f.External():
		etcd.Note = "external; upgrade it with kwiz etcd upgrade"
	case replacesPods && last.Images == nil:
		etcd.To = ""
	case last.Etcd.To != u.Hops[0].Etcd.From:
		etcd.To = last.Etcd.To.String()
	}
	patches := release.Join(lists.Map(u.Hops, func(hop *Hop) release.Version { return hop.Etcd.Patch }))
	if patches != "" {
		etcd.Note = "every member first gets " + patches + ", which the next minor version requires"
	}
	addon := func(title string, addon kube.Addon, now kube.AddonState) event.VersionChange {
		tag := cmp.Or(kubeadm.Tag(now.Image), "none")
		if !replacesPods || now.Image == "" {
			return event.VersionChange{Component: title, From: tag, To: tag}
		}
		after := u.Addons.imageAfter(f, addon, now.Image, last)
		return event.VersionChange{Component: title, From: tag, To: kubeadm.Tag(after)}
	}
	// The runtime's own setting chooses the image of the sandboxes, and an upgrade leaves that alone.
	sandbox := kubeadm.Tag(u.Preflight.Sandbox)
	pause := event.VersionChange{Component: "pause", From: sandbox, To: sandbox}
	if wanted := kubeadm.Tag(last.Images.Of("pause")); wanted != "" && sandbox != "" && wanted != sandbox {
		pause.Note = "containerd's setting is kept; kubeadm's default is " + wanted
	}
	return []event.VersionChange{
		{Component: "Kubernetes", From: release.Join(servers), To: last.Target.String()},
		{Component: "kubelet", From: release.Join(kubeletsNow), To: release.Join(kubeletsAfter)},
		etcd,
		addon("CoreDNS", kube.CoreDNS, u.Addons.DNS),
		addon("kube-proxy", kube.KubeProxy, u.Addons.Proxy),
		pause,
	}
}
