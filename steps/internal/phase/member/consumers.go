package member

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/step"
)

const etcdServers = "etcd-servers"

// RepointAPIServer restarts the machine's API server with an --etcd-servers that follows the change of members.
func RepointAPIServer(s *cluster.Survey, m *cluster.Machine, joining, leaving []*cluster.Machine) engine.Step {
	var want string
	var server kube.Server
	serves := func(ctx context.Context) error {
		if err := step.RunsWith(ctx, s.Host(m), kubeadm.APIServer, etcdServers, want); err != nil {
			return err
		}
		return engine.Retryable(s.API.Ready(ctx, server))
	}
	base := engine.Step{ID: "etcd-servers", Title: "Update --etcd-servers", Timeout: s.Timeouts.Ready}
	return step.OnHost(s, m, base,
		func(ctx context.Context, f *host.State) (bool, error) {
			all, err := s.Members(ctx)
			api := f.StaticPod(kubeadm.APIServer)
			server = s.Server(m, f)
			want = strings.Join(etcdServersAfter(s.Facts, api.List(etcdServers), all, joining, leaving), ",")
			return err == nil && api.Flag(etcdServers) == want && serves(ctx) == nil, err
		},
		func(ctx context.Context, h host.Host, f *host.State) error {
			path, manifest := f.Manifest(kubeadm.APIServer)
			edited, found := kubeadm.SetFlag(string(manifest), etcdServers, want)
			if !found || want == "" {
				return fmt.Errorf("cannot set --%s to %q in %s", etcdServers, want, path)
			}
			if edited != string(manifest) {
				if _, err := step.OtherAPIServer(ctx, s, m); err != nil {
					return err
				}
			}
			defer step.ShortenOutage(ctx, s, m)()
			engine.Logf(ctx, "--%s=%s", etcdServers, want)
			if err := h.Replace(ctx, path, []byte(edited)); err != nil {
				return err
			}
			return step.WaitForKubelet(ctx, s, m, "the API server on "+m.Name+" to be ready again", serves)
		})
}

// RepointKubeadm updates the etcd endpoints in kubeadm-config, from which upgrades and joins write the manifests.
func RepointKubeadm(s *cluster.Survey, joining, leaving []*cluster.Machine) engine.Step {
	edit := func(ctx context.Context, c kubeadm.ClusterConfig, text []byte) ([]byte, error) {
		all, err := s.Members(ctx)
		want := etcdServersAfter(s.Facts, c.Etcd.Endpoints, all, joining, leaving)
		if err != nil || slices.Equal(want, c.Etcd.Endpoints) {
			return text, err
		}
		engine.Logf(ctx, "etcd.external.endpoints: %s", strings.Join(want, ", "))
		return kubeadm.Set(text, want, "etcd", "external", "endpoints")
	}
	return step.EditKubeadmConfig(s, "etcd-endpoints", edit)
}

// etcdServersAfter is a client's list of client URLs once the joining machines' members are in it, and the leaving
// ones' are not. A list that names no member is a proxy's or a balancer's, and stays as it is.
func etcdServersAfter(f *cluster.Facts, list []string, now etcd.Members, joining, leaving []*cluster.Machine) []string {
	on := func(machines ...*cluster.Machine) func(string) bool {
		return func(url string) bool {
			return slices.ContainsFunc(machines, func(m *cluster.Machine) bool {
				return slices.ContainsFunc(etcdconf.Hosts(url), f.MemberAliases(m).Is)
			})
		}
	}
	listed := func(m etcd.Member) bool { return len(m.ClientURLs) > 0 && slices.Contains(list, m.ClientURLs[0]) }
	if !slices.ContainsFunc(list, on(slices.Concat(f.MemberHosts(), leaving)...)) && !slices.ContainsFunc(now, listed) {
		return list
	}
	advertised := func(by etcd.Members, url string) bool {
		return slices.ContainsFunc(by, func(m etcd.Member) bool { return slices.Contains(m.ClientURLs, url) })
	}
	removed := func(url string) bool { return on(leaving...)(url) || advertised(f.Etcd, url) && !advertised(now, url) }
	if list = lists.Reject(list, removed); len(list) == 0 {
		joining = lists.Without(slices.Concat(f.MemberHosts(), joining), leaving...)
	}
	for _, m := range joining {
		member, _ := f.MemberAmong(now, m)
		if at := slices.IndexFunc(member.ClientURLs, on(m)); at >= 0 && !slices.ContainsFunc(list, on(m)) {
			list = append(list, member.ClientURLs[at])
		}
	}
	return list
}
