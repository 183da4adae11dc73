package act

import (
	"bytes"
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/blueprint"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
)

// Reset runs kubeadm reset, once the machine is no etcd member any more. The run may reset those alongside too.
func (a Actor) Reset(m *cluster.Machine, alongside []*cluster.Machine) engine.Step {
	step := engine.Step{ID: "reset", Title: "Reset the host", Timeout: a.Config.Timeouts.Step}
	return a.onHost(m, step,
		func(ctx context.Context, f *host.Facts) (bool, error) {
			if len(f.Traces) > 0 || f.KubeletActive {
				return false, nil
			}
			if a.Kubeadm.EtcdDir == "" {
				return true, nil
			}
			hasData, err := a.Host(m).Exists(ctx, a.Kubeadm.EtcdDir+"/member")
			return !hasData, err
		},
		func(ctx context.Context, _ host.Host, f *host.Facts) error { return a.reset(ctx, m, f, alongside...) })
}

// reset is the only way to kubeadm reset. It destroys no member of etcd, no data of one, and no key's last copy.
func (a Actor) reset(ctx context.Context, m *cluster.Machine, f *host.Facts, alongside ...*cluster.Machine) error {
	h, now := a.Host(m), &cluster.Machine{Host: m.Host, Facts: f, Details: m.Details}
	if a, created := a.current(); created && a.MayRunMember(now) && a.ResetDestroysMember(now) {
		if err := a.goneGuard(now)(ctx); err != nil {
			return err
		}
	}
	if err := a.keepLastKeys(ctx, m, a.keysThatResetDeletes(f), alongside); err != nil {
		return err
	}
	flags := append(kubeadm.PreflightFlags(a.Config.Kubeadm), "--cert-dir", a.Kubeadm.CertsDir)
	err := engine.During(ctx, "kubeadm reset to finish", func() error { return h.Reset(ctx, f, flags) })
	if err != nil || a.Kubeadm.EtcdDir == "" {
		return err
	}
	return h.SetAside(ctx, a.Kubeadm.EtcdDir)
}

// keysThatResetDeletes lists those that nothing can make anew: the CAs', the service accounts', and that of Secrets at rest.
func (a Actor) keysThatResetDeletes(f *host.Facts) (files []string) {
	for _, dir := range lists.Distinct([]string{a.Kubeadm.CertsDir, host.PKI}) {
		for _, name := range []string{"ca.key", "front-proxy-ca.key", "etcd/ca.key", "sa.key"} {
			files = append(files, path.Join(dir, name))
		}
		if file := f.StaticPod(kubeadm.APIServer).Flag(blueprint.EncryptionFlag); strings.HasPrefix(file, dir+"/") {
			files = append(files, file)
		}
	}
	return files
}

// keepLastKeys copies those of the files that no remaining control plane or member has to a folder on the machine,
// each key with its certificate.
func (a Actor) keepLastKeys(ctx context.Context, m *cluster.Machine, files []string, alongside []*cluster.Machine) error {
	h := a.Host(m)
	keys, err := h.Read(ctx, files...)
	if err != nil {
		return err
	}
	for _, other := range lists.Distinct(slices.Concat(a.ControlPlanes(), a.MemberHosts())) {
		if len(keys) > 0 && other.Name != m.Name && !slices.Contains(alongside, other) {
			copies, _ := a.Host(other).Read(ctx, slices.Collect(maps.Keys(keys))...) // what cannot be read is no copy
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

// kubeadmSettings are the configuration's, for a control plane that joins or starts the cluster. On a disk of its own,
// etcd's folder holds the data that was set aside, and lost+found. kubeadm would refuse it for that.
func (a Actor) kubeadmSettings(ctx context.Context, m *cluster.Machine) (config.Kubeadm, error) {
	settings, dir := a.Config.Kubeadm, a.Kubeadm.EtcdDir
	if dir == "" || !m.IsPlane() {
		return settings, nil
	}
	names, err := a.Host(m).List(ctx, dir)
	inTheWay := func(name string) bool { return name != "lost+found" && !strings.HasPrefix(name, "removed-") }
	if len(names) > 0 && !slices.ContainsFunc(names, inTheWay) {
		settings = kubeadm.Ignoring(settings, "DirAvailable-"+strings.ReplaceAll(dir, "/", "-"))
	}
	return settings, err
}
