package etcd

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

// Log is where a member's write-ahead log ends.
type Log struct {
	ClusterID   uint64
	Term, Index uint64 // of its last entry
	End         int64  // the offset after its last whole record

	state *raftpb.HardState
	crc   uint32
}

// ReadLog reads the last file of a write-ahead log. A record that a crash has torn ends it.
func ReadLog(file []byte) (Log, error) {
	l, records := Log{state: new(raftpb.HardState)}, wal.NewDecoder(inMemory{bytes.NewReader(file)})
	for {
		var record walpb.Record
		err := records.Decode(&record)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			break
		}
		if err == nil {
			err = l.note(&record, records)
		}
		if err != nil {
			return Log{}, fmt.Errorf("the write-ahead log is damaged: %w", err)
		}
		l.End, l.crc = records.LastOffset(), records.LastCRC()
	}
	if l.ClusterID == 0 {
		return Log{}, errors.New("the write-ahead log is empty")
	}
	if l.state.GetCommit() > l.Index { // the file is new, or the leader has sent a snapshot
		l.Term, l.Index = l.state.GetTerm(), l.state.GetCommit()
	}
	return l, nil
}

func (l *Log) note(record *walpb.Record, records wal.Decoder) (err error) {
	switch record.GetType() {
	case wal.CrcType:
		records.UpdateCRC(record.GetCrc())
	case wal.MetadataType:
		var metadata etcdserverpb.Metadata
		err = proto.Unmarshal(record.Data, &metadata)
		l.ClusterID = metadata.GetClusterID()
	case wal.EntryType:
		var entry raftpb.Entry
		err = proto.Unmarshal(record.Data, &entry)
		l.Term, l.Index = entry.GetTerm(), entry.GetIndex()
	case wal.StateType:
		err = proto.Unmarshal(record.Data, l.state)
	}
	return err
}

// Committed is the index up to which the member knows that a quorum has the log.
func (l Log) Committed() uint64 { return l.state.GetCommit() }

// Compare orders the logs of one cluster as an election would.
func (l Log) Compare(other Log) int {
	return cmp.Or(cmp.Compare(l.Term, other.Term), cmp.Compare(l.Index, other.Index))
}

// CommitAll is the record that, written at End, marks every entry as committed. A member learns of a commit only
// after the client has its answer, and --force-new-cluster drops all that is not marked. An election would keep it.
func (l Log) CommitAll() ([]byte, error) {
	state, err := proto.Marshal(&raftpb.HardState{
		Term: new(max(l.Term, l.state.GetTerm())), Vote: new(l.state.GetVote()), Commit: new(l.Index),
	})
	if err != nil {
		return nil, err
	}
	sum := crc32.Update(l.crc, crc32.MakeTable(crc32.Castagnoli), state)
	record, err := proto.Marshal(&walpb.Record{Type: new(wal.StateType), Crc: &sum, Data: state})
	if err != nil {
		return nil, err
	}
	// A frame begins with its length, whose top byte counts the padding to a multiple of eight.
	length, padding := uint64(len(record)), -len(record)&7
	if padding > 0 {
		length |= uint64(0x80|padding) << 56
	}
	frame := append(binary.LittleEndian.AppendUint64(nil, length), record...)
	return append(frame, make([]byte, padding)...), nil
}

// inMemory is a file for etcd's decoder, which asks for its name and its size.
type inMemory struct{ *bytes.Reader }

func (m inMemory) FileInfo() (fs.FileInfo, error) { return m, nil }
func (inMemory) Name() string                     { return "the last file" }
func (inMemory) Mode() fs.FileMode                { return 0 }
func (inMemory) ModTime() time.Time               { return time.Time{} }
func (inMemory) IsDir() bool                      { return false }
func (inMemory) Sys() any                         { return nil }
