package practice

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

// agreed applies a change that needs a leader.
func (m *modelMember) agreed(apply func()) (err error) {
	m.model.change(func() {
		if err = rpctypes.ErrGRPCNoLeader; m.model.leader != 0 {
			err = nil
			apply()
		}
	})
	return err
}

func (m *modelMember) MemberList(_ context.Context, r *pb.MemberListRequest) (*pb.MemberListResponse, error) {
	list := new(pb.MemberListResponse)
	m.model.change(func() {
		for _, other := range m.model.members {
			peer, client := m.model.URLs(other.host)
			listed := &pb.Member{ID: other.id, PeerURLs: []string{peer}, IsLearner: other.learner}
			if other.started {
				listed.Name, listed.ClientURLs = other.host, []string{client}
			}
			list.Members = append(list.Members, listed)
		}
	})
	if r.Linearizable {
		return list, m.agreed(func() {})
	}
	return list, nil
}

func (m *modelMember) MemberAdd(_ context.Context, r *pb.MemberAddRequest) (*pb.MemberAddResponse, error) {
	return new(pb.MemberAddResponse), m.agreed(func() { m.model.announce(hostIn(r.PeerURLs[0])).learner = r.IsLearner })
}

func (m *modelMember) MemberPromote(_ context.Context, r *pb.MemberPromoteRequest) (*pb.MemberPromoteResponse, error) {
	var started bool
	if m.model.change(func() { started = m.model.all[r.ID-1].started }); !started {
		return nil, rpctypes.ErrGRPCLearnerNotReady
	}
	return new(pb.MemberPromoteResponse), m.agreed(func() { m.model.all[r.ID-1].learner = false })
}

func (m *modelMember) MemberRemove(_ context.Context, r *pb.MemberRemoveRequest) (*pb.MemberRemoveResponse, error) {
	return new(pb.MemberRemoveResponse), m.agreed(func() {
		m.model.members = slices.DeleteFunc(m.model.members, func(other *modelMember) bool { return other.id == r.ID })
	})
}

func (m *modelMember) MoveLeader(_ context.Context, r *pb.MoveLeaderRequest) (*pb.MoveLeaderResponse, error) {
	return new(pb.MoveLeaderResponse), m.agreed(func() { m.model.leader = r.TargetID })
}

func (m *modelMember) Range(context.Context, *pb.RangeRequest) (*pb.RangeResponse, error) {
	return new(pb.RangeResponse), m.agreed(func() {})
}

func (m *modelMember) Compact(context.Context, *pb.CompactionRequest) (*pb.CompactionResponse, error) {
	return new(pb.CompactionResponse), m.agreed(func() {})
}

func (m *modelMember) Defragment(context.Context, *pb.DefragmentRequest) (*pb.DefragmentResponse, error) {
	m.model.change(func() { m.free = 0 })
	return new(pb.DefragmentResponse), nil
}

// Alarm clears only that of a member which has made room.
func (m *modelMember) Alarm(_ context.Context, r *pb.AlarmRequest) (*pb.AlarmResponse, error) {
	raised := new(pb.AlarmResponse)
	return raised, m.agreed(func() {
		for _, other := range m.model.members {
			if r.Action == pb.AlarmRequest_DEACTIVATE && r.MemberID == other.id && other.free == 0 {
				other.full = false
			}
			if other.full {
				raised.Alarms = append(raised.Alarms, &pb.AlarmMember{MemberID: other.id, Alarm: pb.AlarmType_NOSPACE})
			}
		}
	})
}

func (m *modelMember) Status(context.Context, *pb.StatusRequest) (*pb.StatusResponse, error) {
	const inUse = 1 << 30
	status := &pb.StatusResponse{Header: &pb.ResponseHeader{MemberId: m.id}, Version: "3.7.4", DbSizeInUse: inUse}
	m.model.change(func() {
		if status.Leader, status.DbSize = m.model.leader, inUse+m.free; m.full {
			status.Errors = []string{"alarm:NOSPACE"}
		}
	})
	return status, nil
}

func (*modelMember) Snapshot(_ *pb.SnapshotRequest, stream pb.Maintenance_SnapshotServer) error {
	database, err := emptyDatabase()
	sum := sha256.Sum256(database)
	return errors.Join(err, stream.Send(&pb.SnapshotResponse{Blob: database}), stream.Send(&pb.SnapshotResponse{Blob: sum[:]}))
}
