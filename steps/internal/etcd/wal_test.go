package etcd

import (
	"os"
	"path/filepath"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"
)

// A follower has entries up to 200 or so, and has heard of a commit up to 3. Its last record may be torn.
func TestEtcdTakesEveryEntryForCommittedAfterCommitAll(t *testing.T) {
	s := specimen{T: t}
	for last, torn := range map[uint64]int64{5: 0, 127: 0, 128: 0, 201: 12} {
		dir := filepath.Join(t.TempDir(), "wal")
		metadata, _ := proto.Marshal(&etcdserverpb.Metadata{ClusterID: new(uint64(7))})
		log, err := wal.Create(zap.NewNop(), dir, metadata)
		s.check(err)
		var entries []*raftpb.Entry
		for index := range last {
			entries = append(entries, &raftpb.Entry{Term: new(uint64(4)), Index: new(index + 1), Data: []byte("a write")})
		}
		s.check(log.Save(&raftpb.HardState{Term: new(uint64(5)), Commit: new(uint64(3))}, entries[:3]))
		s.check(log.Save(new(raftpb.HardState), entries[3:]))
		s.check(log.Close())
		files, _ := filepath.Glob(dir + "/*.wal")
		text, err := os.ReadFile(files[0])
		s.check(err)
		if whole, _ := ReadLog(text); torn > 0 {
			text, last = text[:whole.End-torn], last-1
		}

		l, err := ReadLog(text)
		s.check(err)
		record, err := l.CommitAll()
		s.check(err)
		s.check(os.WriteFile(files[0], append(text[:l.End], record...), 0o600))
		log, err = wal.Open(zap.NewNop(), dir, &walpb.Snapshot{Index: new(uint64(0)), Term: new(uint64(0))})
		s.check(err)
		_, state, read, err := log.ReadAll()
		s.check(log.Close())
		if err != nil || l.ClusterID != 7 || l.Term != 4 || l.Committed() != 3 || state.GetCommit() != last || state.GetTerm() != 5 || len(read) != int(last) {
			t.Errorf("up to %d: %+v gives %v and %d entries: %v", last, l, state, len(read), err)
		}
	}
	if _, err := ReadLog([]byte("\x08\x00\x00\x00\x00\x00\x00\x00not a log")); err == nil {
		t.Error("noise was read as a log")
	}
}
