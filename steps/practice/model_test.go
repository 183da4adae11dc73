package practice

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"net"
	"slices"
	"strings"
	"sync"

	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/lists"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/proto"
)

// etcdModel is etcd's membership and nothing else, behind etcd's own protocol. It needs
// no socket and no disk, so it runs on a virtual clock. Elections take no time.
type etcdModel struct {
	mu         sync.Mutex
	members    []*modelMember
	all        []*modelMember // the removed too
	leader     uint64
	lostQuorum bool   // ever
	excused    bool   // a loss now would be a fault's doing
	blamed     bool   // one was not
	replayed   string // the host whose data a recovery has taken
	mixed      bool   // members have run side by side on data of different origins
}

type modelMember struct {
	pb.UnimplementedClusterServer
	pb.UnimplementedMaintenanceServer
	pb.UnimplementedKVServer

	model       *etcdModel
	id          uint64
	host        string
	up, started bool
	isolated    bool
	learner     bool
	origin      string // the token of the restore that made its data
	index       uint64 // how far its log is ahead
	free        int64  // bytes in its database
	full        bool   // it has raised the alarm
	server      *grpc.Server
	listener    *bufconn.Listener
}

func (m *modelMember) answers() bool { return m.up && !m.isolated }

func (e *etcdModel) isolate(host string, isolated bool) {
	e.on(host, func(m *modelMember) { m.isolated = isolated })
}

func (e *etcdModel) excuse(excused bool) { e.change(func() { e.excused = excused }) }

// acquit reports whether kwiz has been blamed, and forgets it.
func (e *etcdModel) acquit() (blamed bool) {
	e.change(func() { blamed, e.blamed = e.blamed, false })
	return blamed
}

func (r *rig) model() *etcdModel { return r.etcd.(*etcdModel) }

// change applies a change, and then holds an election if it takes one.
func (e *etcdModel) change(apply func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	apply()
	voters := slices.DeleteFunc(slices.Clone(e.members), func(m *modelMember) bool { return m.learner })
	up := slices.DeleteFunc(slices.Clone(voters), func(m *modelMember) bool { return !m.answers() })
	e.mixed = e.mixed || slices.ContainsFunc(up, func(m *modelMember) bool { return m.origin != up[0].origin })
	switch {
	case len(up) <= len(voters)/2:
		e.blamed = e.blamed || e.leader != 0 && !e.excused
		e.leader, e.lostQuorum = 0, true
	case !slices.ContainsFunc(up, func(m *modelMember) bool { return m.id == e.leader }):
		e.leader = up[0].id
	}
}

// announce adds a learner that has yet to start.
func (e *etcdModel) announce(host string) *modelMember {
	m := &modelMember{model: e, id: uint64(len(e.all) + 1), host: host, learner: true, server: grpc.NewServer(), listener: bufconn.Listen(4 << 10)}
	pb.RegisterClusterServer(m.server, m)
	pb.RegisterMaintenanceServer(m.server, m)
	pb.RegisterKVServer(m.server, m)
	go func() { _ = m.server.Serve(m.listener) }()
	e.members, e.all = append(e.members, m), append(e.all, m)
	return m
}

func (e *etcdModel) add(host string) {
	m := e.announce(host)
	m.up, m.started, m.learner = true, true, false
}

// on applies a change to a host's member, if it has one.
func (e *etcdModel) on(host string, apply func(*modelMember)) {
	e.change(func() {
		for _, m := range e.members {
			if m.host == host {
				apply(m)
			}
		}
	})
}

func (e *etcdModel) Start(hosts ...string) error {
	e.change(func() {
		e.members = nil
		for _, host := range slices.Backward(hosts) { // so that the leader is one that can be removed
			e.add(host)
		}
	})
	return nil
}

func (e *etcdModel) Join(_ context.Context, host string) error {
	e.change(func() { e.add(host) })
	return nil
}

func (e *etcdModel) Stop(host string) { e.on(host, func(m *modelMember) { m.up = false }) }

func (e *etcdModel) Restart(host string) error {
	e.on(host, func(m *modelMember) { m.up, m.started = true, true })
	return nil
}

// Unpack gives etcd the members of the restored cluster, as soon as one has its data.
func (e *etcdModel) Unpack(host string, _ []byte, initialCluster, token string, _ uint64) (func(), error) {
	return func() {
		e.change(func() {
			hosts := etcdconf.PeerHosts(initialCluster)
			e.members = slices.DeleteFunc(e.members, func(m *modelMember) bool { return !slices.Contains(hosts, m.host) })
			for _, name := range hosts {
				if !slices.ContainsFunc(e.members, func(m *modelMember) bool { return m.host == name }) {
					e.announce(name).learner = false
				}
			}
		})
		e.on(host, func(m *modelMember) { m.origin = token })
	}, nil
}

func (e *etcdModel) Names() (hosts []string) {
	e.change(func() { hosts = lists.Map(e.all, func(m *modelMember) string { return m.host }) })
	return hosts
}

// Log has no entry, only the records with which every file begins.
func (e *etcdModel) Log(host string) (log []byte, _ error) {
	var index, id uint64
	e.on(host, func(m *modelMember) { index, id = m.index, 1+uint64(crc32.ChecksumIEEE([]byte(m.origin))) })
	metadata, _ := proto.Marshal(&pb.Metadata{ClusterID: &id})
	state, _ := proto.Marshal(&raftpb.HardState{Term: new(uint64(2)), Commit: new(100 + index)})
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	for i, data := range [][]byte{metadata, state} {
		sum.Write(data)
		record, _ := proto.Marshal(&walpb.Record{Type: &[]int64{wal.MetadataType, wal.StateType}[i], Crc: new(sum.Sum32()), Data: data})
		log = append(binary.LittleEndian.AppendUint64(log, uint64(len(record))), record...)
	}
	return log, nil
}

func (e *etcdModel) Replay(host string, _ int64, _ []byte) ([]byte, error) {
	e.change(func() { e.replayed = host })
	return leastDatabase(host, "http://"+host+":2380")
}

func (*etcdModel) URLs(host string) (peer, client string) {
	return "http://" + host + ":2380", "http://" + host + ":2379"
}

func hostIn(address string) string {
	host, _, _ := net.SplitHostPort(strings.TrimPrefix(address, "http://"))
	return host
}

func (e *etcdModel) Running(host string) (up bool) {
	e.on(host, func(m *modelMember) { up = m.up })
	return up
}

func (e *etcdModel) Serving(clientURL string) (serving bool) {
	e.on(hostIn(clientURL), func(m *modelMember) { serving = m.answers() && !m.learner && e.leader != 0 })
	return serving
}

// Voters marks any learner, so that none goes unnoticed.
func (e *etcdModel) Voters() (hosts []string) {
	e.change(func() {
		for _, m := range e.members {
			hosts = append(hosts, m.host+map[bool]string{true: "(learner)"}[m.learner])
		}
	})
	return hosts
}

func (e *etcdModel) Dial(ctx context.Context, address string) (net.Conn, error) {
	var listener *bufconn.Listener
	e.on(hostIn(address), func(m *modelMember) {
		if m.answers() {
			listener = m.listener
		}
	})
	if listener == nil {
		return nil, errRefused
	}
	return listener.DialContext(ctx)
}

func (e *etcdModel) Close() {
	for _, m := range e.all {
		m.server.Stop()
	}
}
