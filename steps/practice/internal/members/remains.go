package members

import (
	"crypto/rand"
	"errors"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
)

func lastLog(dir string) string {
	files, _ := filepath.Glob(filepath.Join(dir, "member", "wal", "*.wal")) // the pattern is valid
	if len(files) == 0 {
		return ""
	}
	return files[len(files)-1]
}

// Log is the last file of the write-ahead log of a host's member.
func (c *Cluster) Log(host string) ([]byte, error) { return os.ReadFile(lastLog(c.member(host).dir)) }

// Replay starts a cluster of one on a copy of a stopped member's data, with a record at the end of its log,
// and returns the database.
func (c *Cluster) Replay(host string, end int64, record []byte) ([]byte, error) {
	dir := filepath.Join(c.dir, "etcd-"+rand.Text())
	if err := os.CopyFS(dir, os.DirFS(c.member(host).dir)); err != nil {
		return nil, err
	}
	log, err := os.ReadFile(lastLog(dir))
	if err == nil {
		err = os.WriteFile(lastLog(dir), append(log[:end], record...), 0o600)
	}
	if err != nil {
		return nil, err
	}
	config, anyPort := embed.NewConfig(), []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	config.Dir, config.ForceNewCluster, config.ListenPeerUrls, config.ListenClientUrls = dir, true, anyPort, anyPort
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	config.TickMs, config.ElectionMs, config.UnsafeNoFsync, config.EnableGRPCGateway = 20, 100, true, false
	server, err := embed.StartEtcd(config)
	if err != nil {
		return nil, err
	}
	select {
	case <-server.Server.ReadyNotify():
		server.Close()
		return os.ReadFile(filepath.Join(dir, "member", "snap", "db"))
	case <-server.Server.StopNotify():
		server.Close()
		return nil, errors.New("etcd cannot start from this data")
	}
}

// Names lists the hosts that have, or have had, a member.
func (c *Cluster) Names() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.members))
}
