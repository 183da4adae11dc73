package endpoint

import (
	"context"
	"net"
	"regexp"
	"slices"
	"strings"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
)

// ReadUsers finds the objects that carry an address of the API which the move loses, and which kwiz does not update.
func (e *Facts) ReadUsers(ctx context.Context, s *cluster.Survey, mv Move) {
	if len(mv.Lost) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	found, err := s.API.Search(ctx, e.lostPattern(mv.Lost).MatchString)
	updated := lists.Map([]kube.Setting{kube.KubeadmConfig, kube.ClusterInfo, kube.ProxyConfig},
		func(setting kube.Setting) string { return "ConfigMap " + setting.String() })
	e.Users = lists.Reject(found, func(m kube.Mention) bool { return slices.Contains(updated, m.Object) })
	e.UsersProblem = err
}

// lostPattern matches a lost name or address with the API's port. Without a port, as in KUBERNETES_SERVICE_HOST,
// it matches only the endpoint's own: a node's name also stands in selectors, and its address with other ports.
func (e *Facts) lostPattern(lost []string) *regexp.Regexp {
	ports := []string{e.Cluster.APIServers()[0].APIServer().Port()}
	if _, port, err := net.SplitHostPort(e.Cluster.Kubeadm.Endpoint); err == nil {
		ports = append(ports, port)
	}
	var forms []string
	for _, name := range lost {
		for _, port := range lists.Distinct(ports) {
			forms = append(forms, regexp.QuoteMeta(net.JoinHostPort(name, port))+`\b`)
		}
		if name == e.Cluster.Endpoint() || slices.Contains(e.Addresses, name) {
			forms = append(forms, regexp.QuoteMeta(name)+`($|[^\w.:\]-])`)
		}
	}
	return regexp.MustCompile(`(^|[^\w.-])(` + strings.Join(forms, "|") + `)`)
}
