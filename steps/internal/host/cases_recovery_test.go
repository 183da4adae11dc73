package host

import (
	"bytes"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"kwiz/steps/internal/etcd"
)

const lastLog = dataDir + "/member/wal/1.wal"

// withMemberData gives the sandbox what a control plane of the practice cluster has.
func withMemberData(s *sandbox) {
	s.give("gzip", "truncate")
	s.put(dataDir+"/member/snap/db", "\x00/registry"+etcd.KubeadmKey+"\x00\xff{\"peerURLs\":[\"https://10.77.0.11:2380\"]}\x00")
	s.put(dataDir+"/member/wal/0.wal", "older")
	s.put(lastLog, "entries, and a torn one")
	s.put(dataDir+"/member/wal/2.wal", "")
}

// replayingEtcd appends the end of its log to its database.
const replayingEtcd = `cat member/wal/1.wal >>member/snap/db; echo 'ready to serve client requests'; exec sleep 600`

var recoveryCases = []scriptCase{
	{
		scripts: "stat", name: "lists what matches, and what is below a directory",
		before: tree{"/srv/a.crt": "abc", "/srv/a.key": "", "/srv/with space/deep/file": "12345"},
		call: func(c *caller) {
			found, err := c.Stat(c.ctx, "/srv/*.crt", "/srv/with space/", "/srv/absent")
			c.note(err, found.Hostname)
			for _, name := range slices.Sorted(maps.Keys(found.Files)) {
				c.note(name, found.Files[name].Size)
			}
		},
		want: "cp1 | /srv/a.crt | 3 | /srv/with space/deep/file | 5",
	},
	{
		scripts: "stop-pods", name: "ends only the process with that word, and at last by force",
		before:  tree{Manifests + "/etcd.yaml": "pod"},
		call:    func(c *caller) { c.note(c.StopPods(c.ctx, "/srv/etcd", "etcd")) },
		changes: tree{Manifests + "/etcd.yaml": deleted, Parked + "/etcd.yaml": "pod"},
		arrange: func(s *sandbox) {
			s.process(10, 1, "etcd", "--data-dir=./srv/etcd")
			s.process(11, 1, "etcd", "--data-dir=./srv/events")
			s.process(12, 1, "etcd", "--data-dir=./srv/etcd")
			s.link("net:[pod]", "/proc/12/ns/net")
			must(s.t, os.Remove(s.path("/tools/sleep")))
			s.quietStub("/tools/sleep", "")
			s.quietStub("/on-signal", `! grep -q KILL calls || rm -r "proc/$1"`)
		},
		ran: lines("systemctl stop kubelet", "kill -s TERM 10", "kill -s KILL 10"),
	},
	{
		scripts: "etcd-data send-compressed", name: "find a member's key, peers and log", inCluster: true,
		call: func(c *caller) {
			found, err := c.EtcdData(c.ctx, dataDir, "", etcd.KubeadmKey)
			log, fetchErr := c.FetchLog(c.ctx, found.LogFile)
			c.note(err, fetchErr, found.HasKey, len(found.PeerURLs) > 0, len(log) > 0)
			none, err := c.EtcdData(c.ctx, "/srv/absent", "", etcd.KubeadmKey)
			c.note(err, none.LogFile == "" && !none.HasKey)
		},
		arrange: withMemberData, want: "true | true | true | true",
	},
	{
		scripts: "etcd-replay", name: "leaves no copy if etcd cannot start", inCluster: true,
		call: func(c *caller) {
			var out bytes.Buffer
			c.note(c.Replay(c.ctx, "/tools/etcd", dataDir, lastLog, 7, nil, &out) != nil, out.Len())
		},
		arrange: func(s *sandbox) { withMemberData(s); s.quietStub("/tools/etcd", "exit 1") },
		want:    "true | 0",
	},
}

func TestReplayChangesOnlyACopyOfTheData(t *testing.T) {
	s := newStubbedHost(t)
	withMemberData(s)
	s.quietStub("/tools/etcd", replayingEtcd)
	before := s.files()
	found, err := s.host.EtcdData(t.Context(), dataDir, "", etcd.KubeadmKey)
	must(t, err)
	equal(t, "the last log and the peers", found.LogFile+" "+strings.Join(found.PeerURLs, " "), lastLog+" https://10.77.0.11:2380")

	var out bytes.Buffer
	must(t, s.host.Replay(t.Context(), "etcd", dataDir, lastLog, 7, []byte(" and a commit"), &out))
	equal(t, "the database", out.String(), s.content(dataDir+"/member/snap/db")+"entries and a commit")
	equal(t, "changes", len(difference(before, s.files())), 0)
}
