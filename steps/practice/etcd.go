package practice

import (
	"compress/gzip"
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/practice/internal/members"
)

// restore is how far a host has come with a snapshot. The host's files are placeholders: etcd holds the data.
type restore struct {
	hash, state string
	swapIn      func()
}

func (c call) restoreTool() {
	if slices.Contains(c.args, "server") {
		c.print("%setcd", binDir)
	} else {
		c.print("%setcdutl", binDir)
	}
}

// etcdData finds any key, since the practice cluster's API keeps its objects elsewhere.
func (c call) etcdData() error {
	if c.exists(c.args[0] + "/member") {
		c.print("wal %s/member/wal/0.wal\nwritten %d\nhas-key", c.args[0], time.Now().Unix())
		for _, name := range c.world.etcd.Names() {
			peer, _ := c.world.etcd.URLs(name)
			c.print("peer %s", peer)
		}
	}
	c.print("searched")
	return nil
}

func (c call) sendLog() error {
	log, err := c.world.etcd.Log(c.name)
	if err != nil {
		return err
	}
	out, _ := gzip.NewWriterLevel(c.out, gzip.BestSpeed) // the level is valid
	_, err = out.Write(log)
	return errors.Join(err, out.Close())
}

func (c call) replayEtcd() error {
	if c.world.etcd.Running(c.name) {
		return errors.New("the data was copied from under a running etcd")
	}
	end, _ := strconv.ParseInt(c.args[2], 10, 64)
	database, err := c.world.etcd.Replay(c.name, end, c.stdin)
	if err == nil {
		_, err = c.out.Write(database)
	}
	return err
}

// stopPods leaves the kubelet running: the practice cluster's has stopped the pods as they were parked.
func (c call) stopPods() error {
	for _, component := range c.args[1:] {
		if c.exists(host.ManifestOf(component)) {
			return errors.New("the kubelet would start " + component + " again")
		}
	}
	return nil
}

func (c call) restoreEtcd() error {
	verb, data, staged := c.args[0], c.args[1]+"/member", c.args[1]+"/kwiz-restore/member"
	switch verb {
	case "stage":
		bump, err := strconv.ParseUint(kubeadm.FlagIn(c.args, "bump-revision"), 10, 64)
		if err != nil {
			return err
		}
		peers, token := kubeadm.FlagIn(c.args, "initial-cluster"), kubeadm.FlagIn(c.args, "initial-cluster-token")
		swapIn, err := c.world.etcd.Unpack(c.name, c.stdin, peers, token, bump)
		if err != nil {
			return err
		}
		c.world.locked(func() {
			state := "staged"
			if c.restore.state == "committed" || c.restore.state == "restaged" {
				state = "restaged"
			}
			c.restore, c.files[staged] = restore{c.args[2], state, swapIn}, []byte("restored data")
		})
		c.world.pause(c.ctx, 4)
	case "commit":
		c.world.locked(func() { c.restore.hash, c.restore.state = c.args[2], "committed" })
	case "swap":
		if c.exists(data) || !c.move(staged, data) {
			return errors.New("mv: cannot move " + staged + " to " + data)
		}
		var swapIn func()
		c.world.locked(func() { swapIn = c.restore.swapIn })
		swapIn()
	case "clear":
		c.world.locked(func() { c.restore = restore{}; delete(c.files, staged) })
	}
	return nil
}

func (c call) aside() error {
	if c.world.etcd.Running(c.name) {
		return errors.New("the data was moved from under a running etcd")
	}
	data, wal := c.args[0], c.args[1]
	if aside := c.unusedName(data + ".removed"); c.move(data+"/member", aside) {
		c.say("etcd's data is kept in " + aside)
	}
	if aside := c.unusedName(wal + ".removed"); wal != "" && c.move(wal, aside) {
		c.say("etcd's write-ahead log is kept in " + aside)
	}
	return nil
}

func (m *machine) unusedName(name string) string {
	for m.exists(name) {
		name += "-again"
	}
	return name
}

// etcdVersion is the version of the image in a host's etcd manifest, or empty if it has none.
func (w *World) etcdVersion(name string) string {
	if m, _ := w.resolve(name); m != nil {
		return strings.TrimPrefix(m.staticPod(kubeadm.Etcd).Version().String(), "v")
	}
	return ""
}

// etcdCluster is the members on the control planes, by host.
type etcdCluster interface {
	Start(hosts ...string) error
	URLs(host string) (peer, client string)
	Dial(ctx context.Context, address string) (net.Conn, error)
	Serving(clientURL string) bool
	Running(host string) bool
	Voters() []string
	Join(ctx context.Context, host string) error
	Stop(host string)
	Restart(host string) error
	Unpack(host string, snapshot []byte, initialCluster, token string, bump uint64) (swapIn func(), _ error)
	Names() []string
	Log(host string) ([]byte, error)
	Replay(host string, end int64, record []byte) (database []byte, _ error)
	Close()
}

func realEtcd(w *World) etcdCluster { return members.New(w.dir, w.etcdVersion) }
