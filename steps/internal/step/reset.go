package step

import (
	"bytes"
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"kwiz/engine"
	"kwiz/steps/internal/blueprint"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
)

// Reset runs kubeadm reset, once the machine is no etcd member any more. leaving is as for KeepLastKeys.
func Reset(s *cluster.Survey, m *cluster.Machine, leaving []*cluster.Machine) engine.Step {
	return OnHost(s, m, engine.Step{ID: "reset", Title: "Reset the host", Timeout: s.Timeouts.Step},
		func(ctx context.Context, f *host.Facts) (bool, error) {
			if len(f.Traces) > 0 || f.KubeletActive {
				return false, nil
			}
			if s.Facts.Kubeadm.EtcdDir == "" {
				return true, nil
			}
			hasData, err := s.Host(m).Exists(ctx, s.Facts.Kubeadm.EtcdDir+"/member")
			return !hasData, err
		},
		func(ctx context.Context, _ host.Host, f *host.Facts) error {
			return KubeadmReset(ctx, s, m, f, leaving...)
		})
}

// KubeadmReset is the only way to kubeadm reset. It destroys no member of etcd, no data of one, no key's last copy
// and no volume's data.
func KubeadmReset(ctx context.Context, s *cluster.Survey, m *cluster.Machine, f *host.Facts,
	leaving ...*cluster.Machine,
) error {
	h, now := s.Host(m), m.With(f)
	if s := s.Current(); s != nil && s.Facts.MayRunMember(now) && s.Facts.ResetDestroysMember(now) {
		if err := checkNotMember(ctx, s, now); err != nil {
			return err
		}
	}
	if err := KeepLastKeys(ctx, s, m, keysThatResetDeletes(s, f), leaving); err != nil {
		return err
	}
	WithdrawCleanup.Drop(ctx, m.Name)
	if err := h.StopKubelet(ctx); err != nil {
		return err
	}
	if err := h.Unmount(ctx); err != nil {
		return engine.WithFix(err, "Unmount the volume on "+m.Name+", then run `kwiz resume`.")
	}
	flags := append(kubeadm.PreflightFlags(s.Facts.Config.Kubeadm), "--cert-dir", s.Facts.Kubeadm.CertsDir)
	err := engine.During(ctx, "kubeadm reset to finish", func() error { return h.Reset(ctx, f, flags) })
	if err != nil || s.Facts.Kubeadm.EtcdDir == "" {
		return err
	}
	return h.SetAside(ctx, s.Facts.Kubeadm.EtcdDir)
}

// keysThatResetDeletes lists the irreplaceable ones: of the CAs, of the service accounts, and of Secrets at rest.
func keysThatResetDeletes(s *cluster.Survey, f *host.Facts) (files []string) {
	for _, dir := range lists.Distinct([]string{s.Facts.Kubeadm.CertsDir, host.PKI}) {
		for _, name := range []string{"ca.key", "front-proxy-ca.key", "etcd/ca.key", "sa.key"} {
			files = append(files, path.Join(dir, name))
		}
		if file := f.StaticPod(kubeadm.APIServer).Flag(blueprint.EncryptionFlag); strings.HasPrefix(file, dir+"/") {
			files = append(files, file)
		}
	}
	return files
}

// KeepLastKeys backs up, on the machine, each of the key files that no other control plane or member has, with its
// certificate. Copies on the leaving hosts do not count, since the run may reset those too.
func KeepLastKeys(ctx context.Context, s *cluster.Survey, m *cluster.Machine, files []string,
	leaving []*cluster.Machine,
) error {
	h := s.Host(m)
	keys, err := h.Read(ctx, files...)
	if err != nil {
		return err
	}
	for _, other := range lists.Distinct(slices.Concat(s.Facts.APIServers(), s.Facts.MemberHosts())) {
		if len(keys) > 0 && other.Name != m.Name && !slices.Contains(leaving, other) {
			copies, _ := s.Host(other).Read(ctx, slices.Collect(maps.Keys(keys))...) // what cannot be read is no copy
			maps.DeleteFunc(keys, func(file string, key []byte) bool { return bytes.Equal(key, copies[file]) })
		}
	}
	if len(keys) == 0 {
		return nil
	}
	var certificates []string
	for file := range keys {
		certificates = append(certificates, strings.TrimSuffix(file, ".key")+".crt")
	}
	kept, err := h.Read(ctx, certificates...)
	if err != nil {
		return err
	}
	maps.Copy(kept, keys)
	dir := host.OldKeys(time.Now())
	for file, content := range kept {
		if err := h.Write(ctx, path.Join(dir, file), content, 0o600); err != nil {
			return err
		}
	}
	engine.Logf(ctx, "no other host has %s; kept in %s", strings.Join(slices.Sorted(maps.Keys(keys)), ", "), dir)
	return nil
}
