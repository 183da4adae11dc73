package host

import (
	"context"
	"slices"
	"strings"

	"kwiz/steps/internal/lists"
)

// KubeletDir is the directory that kubeadm reset empties.
const KubeletDir = "/var/lib/kubelet"

// Mount is a volume that is mounted below KubeletDir.
type Mount struct {
	Path  string
	Users []string // the processes outside the pods that keep it busy
}

// Mounts lists the volumes with data, which leaves out those of Secrets and the like.
func (h Host) Mounts(ctx context.Context) (mounts []Mount, _ error) {
	r, err := h.report(ctx, "volumes", "list")
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(r["mount"]))) {
		var users []string
		for user, file := range r.pairs("open", "\t") {
			if Within(file, dir) {
				users = append(users, user)
			}
		}
		mounts = append(mounts, Mount{dir, lists.Distinct(users)})
	}
	return mounts, err
}

// Within reports whether a path is dir, or lies somewhere in it.
func Within(path, dir string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}

// Unmount takes every mount out of KubeletDir, also a busy one. The kubelet must have stopped.
func (h Host) Unmount(ctx context.Context) error { return h.do(ctx, "volumes", nil, "unmount") }

// Holders is what holds a floating address on a host, or stands by to take it.
type Holders struct {
	Pods     []string // by the name of the process
	Services []string
}

// All names them.
func (hs Holders) All() []string {
	pods := lists.Map(hs.Pods, func(name string) string { return "the pod that runs " + name })
	return append(pods, hs.Services...)
}

// Holders finds the pods and services that may change the host's addresses, and are set up with one of these.
func (h Host) Holders(ctx context.Context, addresses []string) (Holders, error) {
	r, err := h.report(ctx, "withdraw", append([]string{"find"}, addresses...)...)
	return Holders{slices.Sorted(slices.Values(r["pod"])), slices.Sorted(slices.Values(r["service"]))}, err
}

// Withdrawn is the file that lists what Withdraw has stopped.
const Withdrawn = "/var/lib/kwiz/withdrawn"

// Withdraw stops the kubelet and the Holders of the addresses, and tells the API server to shut down.
// With release, it takes off the host an address that its holder has left there.
func (h Host) Withdraw(ctx context.Context, addresses []string, release bool) error {
	action := "stop"
	if release {
		action = "release"
	}
	return h.do(ctx, "withdraw", nil, append([]string{action}, addresses...)...)
}

// UndoWithdraw starts what Withdraw has stopped. The kubelet then starts the pods.
func (h Host) UndoWithdraw(ctx context.Context) error { return h.do(ctx, "withdraw", nil, "undo") }

// StopKubelet also ends, gracefully, the pods that may have put a floating address on the host.
func (h Host) StopKubelet(ctx context.Context) error { return h.do(ctx, "withdraw", nil, "pods") }

// Credentials is the result of a search for credentials.
type Credentials struct {
	Files      Files    // keys, certificates, kubeconfigs, encryption configurations and small archives, of any cluster
	EtcdData   []string // data directories and snapshots
	Shared     []string // directories on network file systems, which were not searched
	Unfinished []string // directories that are too large to search
}

// FindCredentials searches the paths, and looks for data that was moved out of etcd's directory.
func (h Host) FindCredentials(ctx context.Context, etcdDir string, paths []string) (Credentials, error) {
	r, err := h.report(ctx, "credentials", append([]string{"find", etcdDir}, paths...)...)
	if err != nil {
		return Credentials{}, err
	}
	files, err := parseFiles(r)
	data, shared, unfinished := lists.Distinct(r["data"]), lists.Distinct(r["shared"]), lists.Distinct(r["unfinished"])
	return Credentials{files, data, shared, unfinished}, err
}

// DeleteCredentials deletes files.
func (h Host) DeleteCredentials(ctx context.Context, files []string) error {
	return h.do(ctx, "credentials", nil, append([]string{"delete"}, files...)...)
}
