// Package kubeconfig has kwiz kubeconfig. The key is made on this machine, and the CA's key stays in memory.
package kubeconfig

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/localfile"
	"kwiz/steps/config"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/pki"
	"kwiz/steps/op"
)

// Kubernetes cannot revoke a certificate, so none lasts long.
const (
	defaultTTL = 8 * time.Hour
	maxTTL     = 7 * 24 * time.Hour
)

// Options are those of kwiz kubeconfig.
type Options struct {
	File string        `json:"file,omitempty"`
	TTL  time.Duration `json:"ttl,omitempty"`
}

func (o Options) ttl() time.Duration { return cmp.Or(o.TTL, defaultTTL) }

// Facts is what the certificate is made from.
type Facts struct {
	admin     *x509.Certificate // its groups are the new one's
	authority pki.Authority

	exists bool
	isOwn  bool // the file is an earlier result for this operator and cluster, so nothing is lost with it
}

// Write saves an admin's kubeconfig in the operator's name, by which the audit log then knows them.
var Write = &op.Spec[Options, Facts]{
	Info: op.Info{
		Name:  "kubeconfig",
		Short: "Write a short-lived admin kubeconfig in your own name",
		Long: "Write an admin kubeconfig in your name, USER@MACHINE, which expires after a few hours.\n" +
			"Without -o, the kubeconfig goes to standard output.",
		Example: "  kwiz kubeconfig -o prod.conf\n  kwiz kubeconfig --ttl 1h > prod.conf",
		Menu: op.Menu{
			Group: "More", Key: "W", Title: "Write a kubeconfig",
			Summary: "Writes a short-lived admin kubeconfig in your own name.",
			Points: []string{
				"The audit log shows your name, in place of kubernetes-admin.",
				"The certificate cannot be revoked, so only you can read the file.",
			},
		},
		NeedsNodes: true, Lock: op.ReadOnly, Resume: op.Never, APIOnly: true,
	},
	Params: func(o *Options) []op.Param {
		return []op.Param{
			{Flag: "output", Short: "o", Value: &o.File, Kind: op.Kubeconfig, Usage: "the `FILE` to write"},
			{Flag: "ttl", Value: &o.TTL, Usage: "how long the certificate is valid, at most 168h (default 8h)"},
		}
	},
	Form: func(o *Options, _ *config.Config) []op.Field {
		return []op.Field{
			{
				Value: &o.File, Label: "File", Help: "a path on this machine", Hint: "such as prod.conf",
				Missing: "the file to write",
			},
			{
				Value: &o.TTL, Label: "Valid for", Help: "at most 168h", Hint: "8h",
				Invalid: "the validity is a duration, such as 2h",
			},
		}
	},
	Validate: func(o Options, _ *config.Config) error {
		if o.ttl() < time.Minute || o.ttl() > maxTTL {
			return errors.New("--ttl must be between 1m and 168h")
		} else if o.File == "" {
			return errors.New("name the file with --output")
		}
		return nil
	},
	Gather: gather,
	Check: func(f *cluster.Facts, o Options, k Facts) finding.List {
		fs := check.Reach(f)
		if !k.authority.CanSign() {
			kind := finding.ExternalCA
			kind.Weight, kind.Fix = finding.Final, "Ask your CA for a client certificate."
			fs.Add(kind, f.Config.Name, "no control plane has the key of the CA that signed admin.conf")
		}
		if k.exists && !k.isOwn {
			fs.Add(finding.FileExists, o.File, "a file with this name exists")
		}
		return fs
	},
	Plan: func(e *op.Env, o Options, k Facts) op.Plan {
		valid := event.Change{Object: "Kubeconfig", To: fmt.Sprintf("%s as an admin, for %v", e.Operator, o.ttl())}
		return op.Plan{
			Stages:  []op.Stage{op.Once("kubeconfig", "Kubeconfig", op.LocalLane, save(e, o, k))},
			Preview: event.Preview{Summary: []event.Change{valid}}, Results: []event.Change{valid},
		}
	},
}

func gather(ctx context.Context, e *op.Env, o Options) (k Facts, err error) {
	info, err := os.Stat(o.File)
	if err == nil && !info.Mode().IsRegular() {
		return k, op.Usagef("%s is not a file", o.File)
	}
	s := e.Read(ctx)
	if err := e.NoAPI(s.Facts.APIProblem); err != nil {
		return k, err
	}
	if k.exists = localfile.Exists(o.File); k.exists && err == nil && info.Size() < 1<<20 {
		text, _ := os.ReadFile(o.File) // what cannot be read is not known to be ours
		old, err := kube.ParseKubeconfig(text)
		k.isOwn = err == nil && old.IsOnlyFor(e.Operator) && !old.OtherCluster(s.Facts.Admin)
	}
	if k.admin, err = pki.Parse(s.Facts.Admin.Certificate()); err != nil {
		return k, fmt.Errorf("admin.conf: %w", err)
	}
	key := path.Join(s.Facts.Kubeadm.CertsDir, "ca.key")
	keys, _ := cluster.ReadEach(ctx, s, s.Facts.APIServers(),
		func(ctx context.Context, m *cluster.Machine) ([]byte, error) {
			files, err := s.Host(m).Read(ctx, key)
			return files[key], err
		})
	k.authority, _ = pki.FindAuthority(s.Facts.Admin.CA(), k.admin, slices.Collect(maps.Values(keys)))
	return k, nil
}

// save writes the file only once the API has taken the certificate for an admin's.
func save(e *op.Env, o Options, k Facts) engine.Step {
	s, f := e.Survey, e.Survey.Facts
	server := "https://" + f.EndpointAddress()
	if cluster.IsLoopback(server) { // each node's local proxy
		server = "https://" + f.APIServers()[0].APIServer().Address()
	}
	return engine.Step{
		ID: "save", Title: "Write " + filepath.Base(o.File), Timeout: s.Timeouts.Step, Harmless: true,
		Do: func(ctx context.Context) error {
			term := pki.Term{From: s.API.Now(), Life: o.ttl()}
			certificate, key, err := k.authority.IssueFor(k.admin, e.Operator, nil, term)
			if err != nil {
				return err
			}
			text, err := kube.NewKubeconfig(f.Config.Name, server, e.Operator, f.Admin.CA(), certificate, key)
			if err = cmp.Or(err, tryOut(ctx, s, text)); err != nil {
				return err
			}
			engine.Logf(ctx, "the user is %s, in the group %s, until %s", e.Operator,
				strings.Join(k.admin.Subject.Organization, ", "), k.authority.End(term).UTC().Format(time.RFC3339))
			return localfile.Save(o.File, k.exists, func(file *os.File) error {
				_, err := file.Write(text)
				return err
			})
		},
	}
}

func tryOut(ctx context.Context, s *cluster.Survey, text []byte) error {
	login, err := kube.ParseKubeconfig(text)
	if err != nil {
		return err
	}
	servers := lists.Map(s.Facts.APIServers(), func(m *cluster.Machine) kube.Server { return s.Server(m, m.Facts) })
	api, err := kube.Connect(login, servers, s.Timeouts.Request)
	if err != nil {
		return err
	}
	denied, err := api.Denied(ctx, kube.Everything)
	if err == nil && len(denied) > 0 {
		return engine.WithFix(errors.New("the groups of admin.conf are not cluster admins"), finding.Forbidden.Fix)
	}
	return err
}
