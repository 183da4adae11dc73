package restore

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"

	"kwiz/engine/textfile"
	"kwiz/steps/internal/archive"
	"kwiz/steps/internal/blueprint"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/ops/backup"
	"kwiz/steps/internal/phase/encryption"
	"kwiz/steps/internal/phase/join"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/internal/rebuild"
	"kwiz/steps/op"
)

// Source is where the members' data comes from.
type Source int

// The sources.
const (
	FromFile    Source = iota + 1
	FromMember         // the most advanced one
	Unpacked           // by an earlier run, which has begun to put it in place
	InPlace            // etcd has it already
	NothingLost        // so there is no work
)

// Facts is what is left of a cluster, and what it is to become.
type Facts struct {
	Cluster   *cluster.Facts
	Source    Source
	Continued bool // there is an earlier run

	File       *backup.File // nil without one
	Origin     backup.Origin
	Encryption map[string]encryption.Config // of the API servers that are set up, by host
	Survivors  []Survivor                   // the most advanced first
	Unusable   map[string]error             // why a host's data cannot be read
	OldPeers   []string                     // the peer URLs that the members' data names

	Members, Servers []*cluster.Machine // the hosts of etcd and of the API servers, the blank ones too
	External         bool
	Blanks           []*Blank
	Templates        []archive.Host // of which the blank hosts are copies
	Setup            *join.Facts    // of the blank hosts
	Rebuild          rebuild.Cluster

	Record Record
	hash   string // of the snapshot, once that is known
	token  string // makes the IDs new, so that no member of the old cluster is let in
}

// read surveys every host, since any may have to follow the endpoint, and opens the file if there is one.
func read(ctx context.Context, e *op.Env, file, identity string) (*Facts, error) {
	if _, err := os.Stat(file); err != nil && file != "" {
		return nil, op.Usagef("cannot read %s: %w", file, errors.Unwrap(err))
	}
	s := e.Read(ctx, e.Config.Hosts...)
	f := s.Facts
	r := &Facts{Cluster: f, Servers: f.APIServers(), token: "kwiz-" + rand.Text()}
	if file != "" {
		if err := r.open(ctx, e, file, identity); err != nil {
			return nil, err
		}
	}
	votes := func(m *cluster.Machine) bool { own, isMember := f.Member(m); return isMember && !own.Learner }
	r.Members = lists.Filter(f.Surveyed(), func(m *cluster.Machine) bool {
		return hasMemberSetUp(m) && m.Jobs[host.Join] == "" && (m.Jobs[host.JoinEtcd] == "" || votes(m))
	})
	r.External = f.External() || len(r.Servers) > 0 && !slices.ContainsFunc(r.Servers, f.HasStackedMember)
	return r, r.readRecord(ctx, s)
}

func (r *Facts) open(ctx context.Context, e *op.Env, file, identity string) error {
	identities, err := backup.Identities(ctx, e.Fleet, identity)
	if err == nil {
		r.File, err = backup.Open(file, identities, e.SnapshotDir)
	}
	if failure, is := errors.AsType[*fs.PathError](err); is {
		return op.UsageError{Err: textfile.WithPath(failure.Path, err)}
	} else if errors.As(err, new(op.UsageError)) {
		return err
	} else if err != nil {
		return op.Refusal(backup.Refuse(file, err))
	}
	r.Encryption = cluster.ReadOrMarkUnreadable(ctx, e.Survey, r.Servers, encryptionReader(e.Survey))
	r.Servers = r.Cluster.APIServers()
	r.Origin = r.File.Origin(slices.Collect(maps.Values(r.Encryption))...)
	if len(r.Servers) == 0 && r.File.Backup != nil {
		for _, old := range r.File.Backup.Hosts {
			if admin, err := kube.ParseKubeconfig(old.Files[host.AdminConf].Content); err == nil {
				r.Cluster.MarkForeign(admin)
			}
		}
	}
	return nil
}

func encryptionReader(s *cluster.Survey) cluster.Reader[encryption.Config] {
	return func(ctx context.Context, m *cluster.Machine) (encryption.Config, error) {
		_, manifest := m.Manifest(kubeadm.APIServer)
		file := prepare.HostFile(manifest, blueprint.EncryptionFlag)
		files, err := s.Host(m).Read(ctx, file)
		config, _ := encryption.Parse(files[file]) // one that is damaged has no keys
		return config, err
	}
}

func hasMemberSetUp(m *cluster.Machine) bool { return len(m.Etcd().PeerURLs()) > 0 && !m.Foreign }

// hasFinished reports whether the run is resumed, and has no step left in these stages.
func hasFinished(e *op.Env, stages ...string) bool {
	inStages := func(s op.PastStep) bool { return slices.Contains(stages, s.Stage) }
	return e.Earlier.IsResumed() && !e.Earlier.AnyPending(inStages)
}

// committedHash is that of the snapshot whose data some host may have in place, or empty.
func (r *Facts) committedHash() string {
	for _, m := range r.Members {
		if m.WasRead() && m.Restore.Committed {
			return m.Restore.Hash
		}
	}
	return ""
}

// isUnderWay reports whether an earlier run has changed what only its end makes right.
func (r *Facts) isUnderWay() bool {
	return len(r.Record.Rebuilt) > 0 || slices.ContainsFunc(r.Members, hasSwapped)
}

func hasSwapped(m *cluster.Machine) bool { return m.Restore.Swapped }

// continueWith goes on with the data that an earlier run has unpacked. Once one member has that in place,
// all must have the same, so a host without it is left out.
func (r *Facts) continueWith(source Source) {
	r.Source, r.hash = source, r.committedHash()
	r.dropMembers(func(m *cluster.Machine) bool {
		own, isMember := r.Cluster.Member(m)
		return r.hash != "" && m.Restore.Hash == "" && (!isMember || !own.Healthy())
	})
}

// keepEtcd leaves etcd as it is. A member that is down then is for kwiz node replace, not for a recovery.
func (r *Facts) keepEtcd() {
	r.Source = InPlace
	r.dropMembers(func(m *cluster.Machine) bool {
		own, isMember := r.Cluster.Member(m)
		return !isMember || !own.Healthy()
	})
}

// dropMembers also drops a control plane that cannot run without its member.
func (r *Facts) dropMembers(drop func(*cluster.Machine) bool) {
	dropped := lists.Filter(r.Members, drop)
	if r.Members = lists.Without(r.Members, dropped...); !r.External {
		r.Servers = lists.Without(r.Servers, dropped...)
	}
	r.Blanks = lists.Filter(r.Blanks, func(b *Blank) bool {
		if slices.Contains(dropped, b.Machine) {
			b.Etcd = nil
		}
		return slices.Contains(r.Members, b.Machine) || b.ControlPlane != nil && slices.Contains(r.Servers, b.Machine)
	})
}

// decide works out what the cluster is to become, once the source is chosen.
func (r *Facts) decide(ctx context.Context, e *op.Env, endpoint string) error {
	if r.Source == FromFile {
		r.hash = r.File.Snapshot.Hash
	}
	if err := r.nameBlanks(ctx, e.Survey); err != nil {
		return err
	}
	if err := r.readSetups(ctx, e); err != nil {
		return err
	}
	if err := r.completeRecord(ctx, e.Survey, endpoint); err != nil {
		return e.NoAPI(err)
	}
	r.Rebuild = rebuild.Cluster{
		Members: r.members(), Endpoint: r.Record.Endpoint, Lost: r.Record.Lost, Ring: backup.Ring(r.Templates),
		Now: r.Cluster.Time, Hosts: lists.Map(r.Blanks, func(b *Blank) *rebuild.Host { return &b.Host }),
		Renamed: r.Record.Successors,
	}
	r.Record.Successors = r.Rebuild.Successors()
	return r.readProvided(ctx, e.Survey)
}

// members is etcd's membership afterwards.
func (r *Facts) members() (all etcd.Members) {
	for i, m := range r.Members {
		own := etcd.Member{Name: m.Etcd().Name(), PeerURLs: m.Etcd().PeerURLs(), ClientURLs: m.Etcd().ClientURLs()}
		if b := r.blank(m); b != nil && b.Etcd != nil {
			own = b.Member()
		}
		own.ID = uint64(i + 1)
		all = append(all, own)
	}
	return all
}

// hosts lists those of the members and of the API servers.
func (r *Facts) hosts() []*cluster.Machine {
	return lists.Distinct(slices.Concat(r.Members, r.Servers))
}

// nodes lists the hosts that are nodes afterwards.
func (r *Facts) nodes() []*cluster.Machine {
	return lists.Filter(r.Cluster.Surveyed(), func(m *cluster.Machine) bool {
		return slices.Contains(r.Servers, m) || m.HasKubelet() && !m.RunsAPIServer()
	})
}
