package restore

import (
	"context"
	"errors"
	"slices"

	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/ops/backup"
	"kwiz/steps/op"
)

// RecoverOptions are those of kwiz recover.
type RecoverOptions struct {
	From     string `json:"from,omitempty"`
	Identity string `json:"identity,omitempty"`
	Endpoint string `json:"endpoint,omitempty"`
}

// Recover brings a cluster back from the newest data that is left, and rebuilds the hosts that are blank.
var Recover = &op.Spec[RecoverOptions, *Facts]{
	Info: op.Info{
		Name:  "recover",
		Short: "Bring the cluster back after the loss of etcd's quorum, or of all control planes",
		Long: "Start etcd again from the newest data that is left: a member's, or else that of the backup.\n" +
			"Rebuild the control planes and etcd members that are blank hosts in the configuration.",
		Example: "  kwiz recover --dry-run\n  kwiz recover --from prod.tar.age --identity key.txt",
		Menu: op.Menu{
			Group: "Cluster", Key: "V", Title: "Recover the cluster",
			Summary: "Brings the cluster back from the newest data that is left.",
			Points: []string{
				"A member's own data is used if it is newer than the backup.",
				"Blank control planes and members are rebuilt.",
				"Workers follow, and their pods keep running.",
			},
		},
		EtcdMenu: op.Menu{
			Group: "etcd", Key: "V", Title: "Recover etcd",
			Summary: "Brings etcd back from the newest data that is left.",
			Points: []string{
				"A member's own data is used if it is newer than the backup.",
				"Blank members are rebuilt.",
			},
		},
		Lock: op.HostsOnly, Sessions: true,
	},
	Params: func(o *RecoverOptions) []op.Param {
		return []op.Param{
			{
				Flag: "from", Value: &o.From, Kind: op.SavedSnapshot, Session: true,
				Usage: "the backup `FILE`, for what no host has any more",
			},
			backup.IdentityParam(&o.Identity),
			{
				Flag: "endpoint", Value: &o.Endpoint, Kind: op.Endpoint, Session: true,
				Usage: "the `HOST[:PORT]` at which nodes are to reach the API (default the old one, unless lost)",
			},
		}
	},
	Form: func(o *RecoverOptions, _ *config.Config) []op.Field {
		return []op.Field{
			{Value: &o.From, Label: "Backup", Help: "a path on this machine", Hint: "none: use what the hosts have"},
			backup.IdentityField(&o.Identity),
			{Value: &o.Endpoint, Label: "Endpoint", Help: "HOST or HOST:PORT", Hint: "the old one, unless lost"},
		}
	},
	Validate: func(o RecoverOptions, _ *config.Config) error {
		if o.Identity != "" && o.From == "" {
			return errors.New("--identity is for the backup of --from")
		}
		return op.ValidateEndpoint(o.Endpoint)
	},
	Confirm: func(_ RecoverOptions, cluster string) op.Confirmation {
		return op.Confirmation{Name: cluster, Purpose: "recover this cluster"}
	},
	Gather: gatherRecover,
	Check:  checkRecover,
	Plan:   func(e *op.Env, _ RecoverOptions, r *Facts) op.Plan { return r.plan(e) },
}

// gatherRecover chooses the source that loses least. The hosts show how far an earlier run has come.
func gatherRecover(ctx context.Context, e *op.Env, o RecoverOptions) (*Facts, error) {
	r, err := read(ctx, e, o.From, o.Identity)
	if err != nil {
		return nil, err
	}
	f := r.Cluster
	if f.ReadError() == nil && f.Etcd.HasQuorum() && !r.isUnderWay() {
		r.Source, r.Continued = NothingLost, e.Earlier != nil
		e.Survey.TestEndpoint(ctx)
		return r, nil
	}
	if err := r.findBlanks(ctx, e.Survey); err != nil {
		return nil, err
	}
	if r.committedHash() != "" {
		if r.continueWith(Unpacked); hasFinished(e, "unpack", "stop-api", "stop-etcd", "swap") {
			r.Source = InPlace
		}
		return r, r.decide(ctx, e, o.Endpoint)
	}

	r.readSurvivors(ctx, e.Survey)
	switch {
	case r.etcdIsWhole():
		r.keepEtcd()
	case len(r.Survivors) > 0 && !r.fileIsNewer():
		r.Source = FromMember
	case r.File != nil:
		r.Source = FromFile
	default:
		return nil, op.Refusal(r.nothingLeft())
	}
	if r.Source == InPlace && len(r.Blanks) == 0 && !r.isUnderWay() {
		r.Source = NothingLost
		return r, nil
	}
	return r, r.decide(ctx, e, o.Endpoint)
}

// etcdIsWhole reports whether etcd serves the cluster's data. Members that have all lost theirs may have a quorum too.
func (r *Facts) etcdIsWhole() bool {
	f := r.Cluster
	if len(r.Members) == 0 { // an external etcd that the configuration does not list
		return r.External && len(r.Servers) > 0 && len(f.Config.WithRole(config.Etcd)) == 0
	}
	serves := func(s Survivor) bool { own, isMember := f.Member(s.Machine); return isMember && own.Healthy() }
	waits := func(m *cluster.Machine) bool { // an earlier run has rebuilt it, and it has no data yet
		own, _ := f.Member(m)
		return slices.Contains(r.Record.Rebuilt, m.Name) && !own.Healthy()
	}
	return f.Etcd.HasQuorum() && slices.ContainsFunc(r.Survivors, serves) && !slices.ContainsFunc(r.Members, waits)
}
