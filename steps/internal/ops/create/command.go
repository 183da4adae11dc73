// Package create has kwiz create. create.go is its runbook.
package create

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"kwiz/engine/textfile"
	"kwiz/steps/config"
	"kwiz/steps/internal/blueprint"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/release"
	"kwiz/steps/op"
)

// Options are those of kwiz create.
type Options struct {
	Shape `json:"create,omitzero"`
}

// Shape is what the new cluster is to be like. The zero value is the default.
type Shape struct {
	Version        string `json:"version,omitempty"`
	EtcdVersion    string `json:"etcdVersion,omitempty"`
	Endpoint       string `json:"endpoint,omitempty"`
	PodSubnet      string `json:"podSubnet,omitempty"`
	ServiceSubnet  string `json:"serviceSubnet,omitempty"`
	Audit          bool   `json:"audit,omitempty"`
	EncryptSecrets bool   `json:"encryptSecrets,omitempty"`
	AuditPolicy    string `json:"auditPolicy,omitempty"`
	Network        string `json:"network,omitempty"`
	Kubeconfig     string `json:"kubeconfig,omitempty"`
}

// Create makes a new cluster of the configured hosts.
var Create = &op.Spec[Options, *Facts]{
	Info: op.Info{
		Name:  "create",
		Short: "Create a new cluster on the configured hosts",
		Example: "  kwiz create --dry-run\n" +
			"  kwiz create --endpoint api.example --audit --encrypt-secrets " +
			"--network cni.yaml --kubeconfig admin.conf --yes",
		Menu: op.Menu{
			Group: "Cluster", Key: "N", Title: "Create the cluster",
			Summary: "Creates a new cluster on the configured hosts.",
			Points: []string{
				"The hosts need only SSH and systemd.",
				"etcd is stacked, unless other hosts have the role etcd.",
				"A host with an earlier install is reset only if you override the finding.",
			},
		},
		NeedsNodes: true, Lock: op.HostsOnly, Sessions: true, Bootstraps: true,
	},
	Params:   params,
	Form:     form,
	Validate: func(o Options, cfg *config.Config) error { _, err := o.spec(cfg); return err },
	Gather:   gather,
	Check:    checkCreate,
	Plan:     plan,
}

func params(o *Options) []op.Param {
	flag := func(name string, value any, usage string) op.Param {
		return op.Param{Flag: name, Value: value, Usage: usage, Session: true}
	}
	file := func(name string, value *string, usage string) op.Param {
		return op.Param{Flag: name, Value: value, Usage: usage, Kind: op.LocalFile}
	}
	return []op.Param{
		flag("version", &o.Version, "the Kubernetes `VERSION` (default the mirror's stable release)"),
		flag("etcd-version", &o.EtcdVersion, "the `VERSION` of an external etcd (default one that matches Kubernetes)"),
		flag("endpoint", &o.Endpoint,
			"the controlPlaneEndpoint, as `HOST[:PORT]` (default the first control plane)"),
		flag("pod-subnet", &o.PodSubnet,
			"the pod `CIDR`; for dual stack, two separated by a comma (default 10.244.0.0/16)"),
		flag("service-subnet", &o.ServiceSubnet,
			"the service `CIDR`; for dual stack, two separated by a comma (default 10.96.0.0/12)"),
		file("audit-policy", &o.AuditPolicy, "enable the audit log, with the policy in this `FILE`"),
		file("network", &o.Network, "apply the CNI plugin's manifest in this `FILE`, and wait for Ready nodes"),
		file("kubeconfig", &o.Kubeconfig, "write the admin kubeconfig to this `FILE`"),
		flag("audit", &o.Audit, "enable the API server's audit log"),
		flag("encrypt-secrets", &o.EncryptSecrets, "encrypt Secrets in etcd, with a new key"),
	}
}

func form(o *Options, _ *config.Config) []op.Field {
	field := func(value any, label, hint, help string) op.Field {
		return op.Field{Value: value, Label: label, Hint: hint, Help: help, Apart: value == &o.AuditPolicy}
	}
	const ranges = "a CIDR; for dual stack, two separated by a comma"
	return []op.Field{
		field(&o.Version, "Version", "the mirror's stable release", "the Kubernetes version, as X.Y.Z"),
		field(&o.Endpoint, "Endpoint", "the first control plane", "the controlPlaneEndpoint, as HOST[:PORT]"),
		field(&o.PodSubnet, "Pod subnet", "10.244.0.0/16", ranges),
		field(&o.ServiceSubnet, "Service subnet", "10.96.0.0/12", ranges),
		field(&o.Audit, "Audit log", "enable the API server's audit log", "--audit"),
		field(&o.EncryptSecrets, "Encryption", "encrypt Secrets in etcd", "--encrypt-secrets"),
		field(&o.AuditPolicy, "Audit policy", "kwiz's default policy", "an audit policy file; enables the audit log"),
		field(&o.Network, "CNI manifest", "none", "the manifest file of a CNI plugin"),
		field(&o.Kubeconfig, "Kubeconfig", "none", "where to write the admin kubeconfig"),
	}
}

// The size limits of the files that the options name.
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
	var err error
	w.Version, err = parseVersion(o.Version, release.Oldest)
	note("--version", err)
	w.EtcdVersion, err = parseVersion(o.EtcdVersion, release.Version{Major: 3, Minor: 5})
	note("--etcd-version", err)
	w.Endpoint, err = blueprint.ParseEndpoint(o.Endpoint)
	note("--endpoint", err)
	w.Pods, err = blueprint.Pods.Parse(o.PodSubnet)
	note("--pod-subnet", err)
	w.Services, err = blueprint.Services.Parse(o.ServiceSubnet)
	note("--service-subnet", err)
	if problems == nil {
		problems = w.CheckSubnets()
	}
	if w.Encrypt = o.EncryptSecrets; o.Audit {
		w.AuditPolicy = []byte(blueprint.UsualAuditPolicy)
	}

	if len(cfg.WithRole(config.ControlPlane)) == 0 {
		problems = errors.Join(problems, errors.New("no host in the configuration has the role control-plane"))
	}
	if o.EtcdVersion != "" && !hasExternalEtcd(cfg) {
		note("--etcd-version", errors.New("etcd is stacked, so kubeadm chooses its version; for an external etcd, "+
			"give other hosts the role etcd"))
	}
	return w, problems
}

func parseVersion(text string, oldest release.Version) (release.Version, error) {
	if text == "" {
		return release.Version{}, nil
	}
	v, err := release.Parse(text)
	if err == nil && (v.Major != oldest.Major || v.Compare(oldest) < 0) {
		return v, fmt.Errorf("%s is not %s or a later v%d", v, oldest, oldest.Major)
	}
	return v, err
}

// hasExternalEtcd reports whether a host has the role etcd without being a control plane.
func hasExternalEtcd(cfg *config.Config) bool {
	external := func(h config.Host) bool { return h.Is(config.Etcd) && !h.Is(config.ControlPlane) }
	return slices.ContainsFunc(cfg.Hosts, external)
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

// readLocal takes only a plain file, because a resumed run must be able to read it again. Its errors omit the path.
func readLocal(file string, limit int) ([]byte, error) {
	if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("the path is not a regular file")
	} else if err == nil && info.Size() > int64(limit) {
		return nil, fmt.Errorf("the file is larger than %d MiB", limit>>20)
	}
	text, err := textfile.Read(file, limit)
	return blueprint.Tidy([]byte(text)), cmp.Or(errors.Unwrap(err), err)
}
