package check

import (
	"slices"
	"strings"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kube"
)

// Permissions reports the API's answer to whether admin.conf may do what a plan needs.
func Permissions(f *cluster.Facts, denied []string, problem error) (fs finding.List) {
	switch {
	case problem != nil:
		kind := finding.NotRehearsed
		kind.Fix = "Check the permissions of admin.conf: `kubectl auth can-i --list`."
		fs.Add(kind, f.Config.Name,
			"kwiz cannot check the permissions of admin.conf, so a step may be denied: %v", problem)
	case slices.Contains(denied, kube.Everything):
		fs.Add(finding.Forbidden, f.Config.Name, "admin.conf is not a cluster-admin, which kubeadm requires")
	case len(denied) > 0:
		fs.Add(finding.Forbidden, f.Config.Name, "admin.conf is not permitted to %s", strings.Join(denied, ", "))
	}
	return fs
}
