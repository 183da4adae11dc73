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
		kind.Fix = "A step that is not permitted will fail."
		fs.Add(kind, f.Config.Name, "the API does not say what admin.conf may do: %v", problem)
	case slices.Contains(denied, kube.Everything):
		fs.Add(finding.Forbidden, f.Config.Name, "admin.conf is not a cluster-admin, as kubeadm needs it to be")
	case len(denied) > 0:
		fs.Add(finding.Forbidden, f.Config.Name, "admin.conf may not %s", strings.Join(denied, ", "))
	}
	return fs
}
