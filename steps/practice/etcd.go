package practice

import (
	"context"
	"errors"
	"net"
	"strconv"
	"strings"

	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/practice/internal/members"
)

// restore is how far a host has come with a snapshot. The host's files are placeholders: etcd holds the data.
type restore struct {
	hash, state string
	swapIn      func()
}

func (c call) restoreTool() { c.print("%setcdutl", binDir) }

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
	Close()
}

func realEtcd(w *World) etcdCluster { return members.New(w.dir, w.etcdVersion) }
