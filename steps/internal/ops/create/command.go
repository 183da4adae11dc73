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
		Short: "Make a new cluster of the configured hosts",
		Example: "  kwiz create --dry-run\n" +
			"  kwiz create --endpoint api.example --audit --encrypt-secrets " +
			"--network cni.yaml --kubeconfig admin.conf --yes",
		Menu: op.Menu{
			Group: "Cluster", Key: "N", Title: "Create the cluster",
			Summary: "Makes a new cluster of the configured hosts.",
			Points: []string{
				"The hosts need only SSH and systemd.",
				"etcd is stacked, unless other hosts have the role etcd.",
				"A host with an earlier install is reset only if you allow it.",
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
		flag("version", &o.Version, "the `VERSION` of Kubernetes (default the mirror's stable release)"),
		flag("etcd-version", &o.EtcdVersion, "the `VERSION` of an external etcd (default one that suits Kubernetes)"),
		flag("endpoint", &o.Endpoint,
			"the `HOST[:PORT]` at which nodes are to reach the API (default the first control plane)"),
		flag("pod-subnet", &o.PodSubnet,
			"the pods' `RANGE`, or one of each family with a comma between (default 10.244.0.0/16)"),
		flag("service-subnet", &o.ServiceSubnet, "the services' `RANGE`, likewise (default 10.96.0.0/12)"),
		file("audit-policy", &o.AuditPolicy, "keep an audit log by the policy in this `FILE`"),
		file("network", &o.Network, "apply the CNI plugin's manifest in this `FILE`, and wait for Ready nodes"),
		file("kubeconfig", &o.Kubeconfig, "write the admin's kubeconfig to this `FILE`"),
		flag("audit", &o.Audit, "keep an audit log of who did what"),
		flag("encrypt-secrets", &o.EncryptSecrets, "encrypt Secrets in etcd, under a new key"),
	}
}

func form(o *Options, _ *config.Config) []op.Field {
	field := func(value any, label, hint, help string) op.Field {
		return op.Field{Value: value, Label: label, Hint: hint, Help: help, Apart: value == &o.AuditPolicy}
	}
	const ranges = "a range; for dual stack, two with a comma between"
	return []op.Field{
		field(&o.Version, "Version", "the mirror's stable release", "of Kubernetes, as X.Y.Z"),
		field(&o.Endpoint, "Endpoint", "the first control plane", "HOST[:PORT] at which nodes reach the API"),
		field(&o.PodSubnet, "Pods", "10.244.0.0/16", ranges),
		field(&o.ServiceSubnet, "Services", "10.96.0.0/12", ranges),
		field(&o.Audit, "Audit", "keep a log of who did what", "--audit"),
		field(&o.EncryptSecrets, "Secrets", "encrypt them in etcd", "--encrypt-secrets"),
		field(&o.AuditPolicy, "Policy", "kwiz's own", "a file with an audit policy; it turns the log on"),
		field(&o.Network, "Network", "none", "a file with a CNI plugin's manifest"),
		field(&o.Kubeconfig, "Kubeconfig", "none", "a file to write the admin's to"),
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
		note("--etcd-version", errors.New("etcd is stacked, and so at kubeadm's version; "+
			"give other hosts the role etcd for an external one"))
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
		return nil, errors.New("it is not a plain file")
	} else if err == nil && info.Size() > int64(limit) {
		return nil, fmt.Errorf("it is larger than %d MiB", limit>>20)
	}
	text, err := textfile.Read(file, limit)
	return blueprint.Tidy([]byte(text)), cmp.Or(errors.Unwrap(err), err)
}
