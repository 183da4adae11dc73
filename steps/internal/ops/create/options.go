package create

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"kwiz/steps/config"
	"kwiz/steps/internal/blueprint"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/release"
	"kwiz/steps/op"
)

// The most that is read of a file.
const (
	maxAuditPolicy = 1 << 20
	maxManifest    = 16 << 20
	maxKubeconfig  = 1 << 20
)

// spec parses all the options but the files.
func (o Shape) spec(cfg *config.Config) (w blueprint.Spec, problems error) {
	note := func(flag string, err error) {
		if err != nil {
			problems = errors.Join(problems, fmt.Errorf("%s: %w", flag, err))
		}
	}
	version := func(flag, text string, oldest release.Version) (v release.Version) {
		if text != "" {
			var err error
			if v, err = release.Parse(text); err == nil && (v.Major != oldest.Major || v.Compare(oldest) < 0) {
				err = fmt.Errorf("%s is not %s or a later v%d", v, oldest, oldest.Major)
			}
			note(flag, err)
		}
		return v
	}
	w.Version = version("--version", o.Version, release.Oldest)
	w.EtcdVersion = version("--etcd-version", o.EtcdVersion, release.Version{Major: 3, Minor: 5})
	subnets := func(flag, text string, use blueprint.Use) blueprint.Subnets {
		ranges, err := use.Parse(text)
		blank := func(item string) bool { return strings.TrimSpace(item) == "" }
		if text != "" && slices.ContainsFunc(strings.Split(text, ","), blank) {
			err = errors.New("one of its ranges is empty")
		}
		note(flag, err)
		return ranges
	}
	var err error
	w.Endpoint, err = blueprint.ParseEndpoint(o.Endpoint)
	note("--endpoint", err)
	w.Pods = subnets("--pod-subnet", o.PodSubnet, blueprint.Pods)
	w.Services = subnets("--service-subnet", o.ServiceSubnet, blueprint.Services)
	if problems == nil {
		problems = w.CheckSubnets()
	}
	if w.Encrypt = o.EncryptSecrets; o.Audit {
		w.AuditPolicy = []byte(blueprint.UsualAuditPolicy)
	}

	if !slices.ContainsFunc(cfg.Hosts, func(h config.Host) bool { return h.Is(config.ControlPlane) }) {
		problems = errors.Join(problems, errors.New("no host in the configuration has the role control-plane"))
	}
	if o.EtcdVersion != "" && !slices.ContainsFunc(cfg.WithRole(config.Etcd), func(h config.Host) bool { return !h.Is(config.ControlPlane) }) {
		note("--etcd-version", errors.New("etcd is stacked, and so at kubeadm's version; give other hosts the role etcd for an external one"))
	}
	return w, problems
}

// readInto adds the files to a spec.
func (o Shape) readInto(w *blueprint.Spec) (err error) {
	if o.AuditPolicy != "" {
		if w.AuditPolicy, err = readLocal(o.AuditPolicy, maxAuditPolicy); err == nil {
			err = blueprint.CheckAuditPolicy(w.AuditPolicy)
		}
		if err != nil {
			return op.Usagef("--audit-policy: %q: %w", o.AuditPolicy, err)
		}
	}
	if o.Network != "" {
		text, err := readLocal(o.Network, maxManifest)
		if err == nil {
			w.Network, err = kube.ParseManifest(text)
		}
		if err != nil {
			return op.Usagef("--network: %q: %w", o.Network, err)
		}
	}
	return nil
}

// readLocal takes only a plain file: a resumed run must be able to read it again.
func readLocal(file string, most int64) (_ []byte, err error) {
	defer func() {
		if wrapper, wrapped := errors.AsType[*fs.PathError](err); wrapped {
			err = wrapper.Err
		}
	}()
	if info, err := os.Stat(file); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a plain file")
	}
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	text, err := io.ReadAll(io.LimitReader(f, most+1))
	if int64(len(text)) > most {
		return nil, fmt.Errorf("it is larger than %d MiB", most>>20)
	}
	return blueprint.Tidy(text), err
}
