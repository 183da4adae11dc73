package host

import (
	"context"
	"path"

	"kwiz/steps/internal/release"
)

// The files that kubeadm writes for the kubelet.
const (
	KubeletConfig = "/var/lib/kubelet/config.yaml"
	KubeletFlags  = "/var/lib/kubelet/kubeadm-flags.env"
)

// A host's kubelet settings from kwiz.yaml are in the file OwnDropIn, in the kubelet's --config-dir.
// KubeletDropIns is the directory for a kubelet that has none yet.
const (
	KubeletDropIns = "/var/lib/kubelet/config.d"
	OwnDropIn      = "50-kwiz.conf"
)

// Backups are in the directory of a pending job, a trial, so ClearPending deletes them.
func (j Job) dir() string { return "/var/lib/kwiz/jobs/" + string(j) }

// File is a path in that directory.
func (j Job) File(name string) string { return path.Join(j.dir(), name) }

// BackUpManifests copies the components' manifests aside, and marks the trial as pending.
func (h Host) BackUpManifests(ctx context.Context, trial Job, s *State, components ...string) error {
	if err := h.MarkPending(ctx, trial); err != nil {
		return err
	}
	for _, component := range components {
		_, manifest := s.Manifest(component)
		if err := h.Write(ctx, trial.dir()+"/"+component+".yaml", manifest, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// BackedUpManifests returns, by component, the manifests that were copied aside.
func (h Host) BackedUpManifests(ctx context.Context, trial Job, components ...string) (map[string][]byte, error) {
	manifests := map[string][]byte{}
	for _, component := range components {
		file := trial.dir() + "/" + component + ".yaml"
		files, err := h.Read(ctx, file)
		if err != nil {
			return nil, err
		}
		if len(files[file]) > 0 {
			manifests[component] = files[file]
		}
	}
	return manifests, nil
}

// BackUpKubelet keeps the kubelet's binary and kubeadm's files for it, and marks KubeletTrial as pending.
func (h Host) BackUpKubelet(ctx context.Context, f *Facts) error {
	return h.backUp(ctx, KubeletTrial, f.Binary(Kubelet).Version, f.Path(Kubelet), KubeletConfig, KubeletFlags)
}

// RestoreKubelet undoes what has changed since BackUpKubelet. The binary of version v goes back to the downloads.
func (h Host) RestoreKubelet(ctx context.Context, f *Facts, v release.Version) error {
	aside := path.Join(h.downloads(v), string(Kubelet))
	return h.do(ctx, "backup", nil, "restore", KubeletTrial.dir(), aside, f.Path(Kubelet), KubeletConfig, KubeletFlags)
}

// BackUpEtcd keeps the binary of etcd's unit, and marks EtcdTrial as pending.
func (h Host) BackUpEtcd(ctx context.Context, s *State) error {
	return h.backUp(ctx, EtcdTrial, s.EtcdUnit.Version, s.EtcdUnit.Program)
}

// RestoreEtcdBinary undoes what has changed since BackUpEtcd. The binary of version v goes back to the downloads.
func (h Host) RestoreEtcdBinary(ctx context.Context, s *State, v release.Version) error {
	return h.do(ctx, "backup", nil, "restore", EtcdTrial.dir(), h.DownloadedEtcd(v), s.EtcdUnit.Program)
}

func (h Host) backUp(ctx context.Context, trial Job, v release.Version, files ...string) error {
	if err := h.MarkPending(ctx, trial); err != nil {
		return err
	}
	return h.do(ctx, "backup", nil, append([]string{"save", trial.dir(), v.String()}, files...)...)
}
