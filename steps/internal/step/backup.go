package step

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"filippo.io/age"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/archive"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/lists"
)

// WriteBackup streams a backup of the hosts, with a snapshot from the freshest member.
func WriteBackup(ctx context.Context, s *cluster.Survey, out io.Writer, progress *engine.Transfer, b archive.Backup,
	recipients []age.Recipient,
) error {
	source, err := freshest(ctx, s)
	if err != nil {
		return err
	}
	f := s.Facts
	b.Format, b.Cluster, b.Time = archive.Format, f.Config.Name, time.Now().UTC().Truncate(time.Second)
	b.Endpoint, b.Kubeadm = f.EndpointAddress(), f.Kubeadm.Text()
	b.Etcd = archive.Etcd{Version: source.Version.String(), ClusterID: source.ClusterID, RaftIndex: source.RaftIndex}
	if servers := f.APIServers(); len(servers) > 0 {
		b.Kubernetes = cmp.Or(f.Kubeadm.Version, servers[0].APIServer().Version()).String()
	}
	for _, n := range f.Nodes {
		node := archive.Node{Name: n.Name, ControlPlane: n.ControlPlane, Addresses: n.Addresses}
		node.Kubelet = n.Kubelet.String()
		b.Nodes = append(b.Nodes, node)
	}
	progress.Expect(source.DBSize)
	return engine.During(ctx, source.String()+" to send its database", func() error {
		return archive.Write(io.MultiWriter(out, progress), &b, recipients,
			func(begin func(int64) (io.Writer, error)) error { return s.Etcd.Snapshot(ctx, source, begin) })
	})
}

// ReadForBackup reads the control planes and the members' hosts. It fails only if no control plane can be read,
// and returns the errors of the others by host.
func ReadForBackup(ctx context.Context, s *cluster.Survey) (_ []archive.Host, unread map[string]error, _ error) {
	f := s.Facts
	members := lists.Filter(s.Peek(ctx, f.Config.WithRole(config.Etcd)), func(m *cluster.Machine) bool {
		return len(m.Etcd().PeerURLs()) > 0
	})
	machines := lists.Distinct(slices.Concat(f.APIServers(), members))
	read, unread := cluster.ReadEach(ctx, s, machines, BackupReader(s))
	var hosts []archive.Host
	for _, name := range lists.Filter(f.Config.Names(), func(name string) bool { return read[name].Name != "" }) {
		hosts = append(hosts, read[name])
	}
	if !slices.ContainsFunc(hosts, func(h archive.Host) bool { return h.ControlPlane || f.EtcdOnly }) {
		problems := errors.Join(slices.Collect(maps.Values(unread))...)
		return nil, nil, cmp.Or(problems, errors.New("no host could be read"))
	}
	return hosts, unread, nil
}
