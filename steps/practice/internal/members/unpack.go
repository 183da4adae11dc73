package members

import (
	"os"
	"path/filepath"

	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.uber.org/zap"
)

// Unpack makes new data for a host's member from a snapshot. After swapIn, the member starts on that.
func (c *Cluster) Unpack(host string, database []byte, peers, token string, bump uint64) (swapIn func(), _ error) {
	dir, err := os.MkdirTemp(c.dir, "etcd-")
	if err != nil {
		return nil, err
	}
	file, data := filepath.Join(dir, "snapshot.db"), filepath.Join(dir, "data")
	if err := os.WriteFile(file, database, 0o600); err != nil {
		return nil, err
	}
	peer, _ := c.URLs(host)
	err = snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{
		SnapshotPath: file, OutputDataDir: data, Name: host, PeerURLs: []string{peer},
		InitialCluster: peers, InitialClusterToken: token, RevisionBump: bump, MarkCompacted: true,
	})
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.members[host].dir = data
	}, err
}
