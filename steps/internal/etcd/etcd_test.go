package etcd

import (
	"bytes"
	"crypto/sha256"
	"io"
	"slices"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"

	"pgregory.net/rapid"
)

// members reads a picture of a cluster: H is a healthy voter, x a sick one, L a learner.
func members(picture string) Members {
	var ms Members
	for i, c := range picture {
		ms = append(ms, Member{ID: uint64(i + 1), Name: string(rune('a' + i)), Learner: c == 'L', Problem: map[rune]string{'x': "down"}[c]})
	}
	return ms
}

func TestRulesOfQuorum(t *testing.T) {
	// The member in question is the first.
	for picture, want := range map[string]struct{ remove, restart, add bool }{
		"H":     {false, true, true},
		"HH":    {true, true, true},
		"Hx":    {false, false, false},
		"xH":    {false, false, false},
		"HL":    {false, true, false},
		"LH":    {true, true, false},
		"HHH":   {true, true, true},
		"HHx":   {false, false, false},
		"xHH":   {true, true, false},
		"HHxL":  {false, false, false},
		"HHHx":  {true, false, false},
		"xxHH":  {false, false, false},
		"HHHHx": {true, true, false},
		"HHHxx": {false, false, false},
	} {
		ms := members(picture)
		remove, restart, add := ms.CanRemove(ms[0]), ms.CanRestart(ms[0]), ms.CanAdd()
		if (remove == nil) != want.remove || (restart == nil) != want.restart || (add == nil) != want.add {
			t.Errorf("%s: want %+v\nremove: %v\nrestart: %v\nadd: %v", picture, want, remove, restart, add)
		}
	}
}

func TestNoSeriesOfAllowedRemovalsLosesQuorum(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ms := members(rapid.StringMatching(`[HHxL]{1,9}`).Draw(t, "cluster"))
		for _, leaving := range rapid.Permutation(ms).Draw(t, "order") {
			if ms.CanRemove(leaving) != nil {
				continue
			}
			ms = ms.Without(leaving)
			lead := 0 // of healthy voters over sick ones
			for _, m := range ms {
				if !m.Learner {
					lead += map[bool]int{true: 1, false: -1}[m.Healthy()]
				}
			}
			if lead <= 0 {
				t.Fatalf("removing %s leaves %+v", leaving, ms)
			}
		}
	})
}

func TestMembersMatchByTheWholePeerURL(t *testing.T) {
	ms := Members{{ID: 1, Name: "cp1", PeerURLs: []string{"https://10.0.0.10:2380"}}, {ID: 2, PeerURLs: []string{"https://10.0.0.1:2380"}}}
	if m, _ := ms.ByPeerURL("https://10.0.0.1:2380"); m.ID != 2 {
		t.Errorf("found %+v", m)
	}
}

func TestASnapshotIsRelayedWholeOrNotAtAll(t *testing.T) {
	page := bytes.Repeat([]byte("page"), 128)
	sum := sha256.Sum256(slices.Concat(page, page))
	for name, blobs := range map[string][][]byte{
		"good": {page, page, sum[:]}, "truncated": {page, page}, "altered": {page, bytes.ToUpper(page), sum[:]}, "empty": nil,
	} {
		var out bytes.Buffer
		announced, remaining := int64(0), 2*len(page)
		err := relay(func() (*etcdserverpb.SnapshotResponse, error) {
			if len(blobs) == 0 {
				return nil, io.EOF
			}
			blob := blobs[0]
			blobs, remaining = blobs[1:], max(0, remaining-len(blob))
			return &etcdserverpb.SnapshotResponse{Blob: blob, RemainingBytes: uint64(remaining)}, nil
		}, func(size int64) (io.Writer, error) { announced = size; return &out, nil })
		whole := Verify(bytes.NewReader(out.Bytes()), int64(out.Len())) == nil && announced == int64(out.Len())
		if good := name == "good"; (err == nil) != good || whole != good {
			t.Errorf("%s: error %v, %d of %d bytes", name, err, out.Len(), announced)
		}
	}
}

func TestEveryRestoreMovesTheRevisionForward(t *testing.T) {
	const snapshot = 5000
	now, seen := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), int64(2_000_005_000) // as earlier releases left it
	for i, answering := range []bool{false, true, false, false, true, false} {
		var members Members
		if answering {
			members = Members{{Revision: seen}}
		}
		revision := snapshot + members.BumpFrom(snapshot, now)
		if revision <= seen || revision >= 1<<53 {
			t.Fatalf("restore %d goes from revision %d to %d", i+1, seen, revision)
		}
		now, seen = now.Add(10*time.Second), revision+100_000
	}
	if got := snapshot + (Members{{Revision: seen}}).BumpFrom(snapshot, now.Add(-time.Hour)); got <= seen {
		t.Errorf("with a clock that was set back, the revision goes from %d to %d", seen, got)
	}
}
