package member

import (
	"strings"
	"testing"

	"kwiz/steps/internal/cluster"
)

func TestEtcdServers(t *testing.T) {
	const url1, url10, url4, url5 = "https://10.0.0.3:2379 ", "https://10.0.0.31:2379 ", "https://10.0.0.4:2379 ", "https://five.example:2379 "
	f, e1 := twoMembers()
	e4, e5 := addMember(f, "e4", "10.0.0.4", "10.0.0.4"), addMember(f, "e5", "10.0.0.5", "five.example")
	for _, c := range []struct {
		name, list       string
		joining, leaving []*cluster.Machine
		want             string
	}{
		{"one joins", url1 + url10, []*cluster.Machine{e4}, nil, url1 + url10 + url4},
		{"one has joined", url4 + url1, []*cluster.Machine{e4}, nil, url4 + url1},
		{"one leaves", url1 + url10, nil, []*cluster.Machine{e1}, url10},
		{"one leaves that is listed by name", "https://e1.example:2379 " + url10, nil, []*cluster.Machine{e1}, url10},
		{"one leaves that goes by an alias", url1 + url5, nil, []*cluster.Machine{e5}, url1},
		{"the only one listed leaves", url1, nil, []*cluster.Machine{e1}, url10 + url4 + url5},
		{"a proxy", "https://127.0.0.1:2379", []*cluster.Machine{e4}, []*cluster.Machine{e1}, "https://127.0.0.1:2379"},
	} {
		equal(t, c.name, etcdServersAfter(f, strings.Fields(c.list), f.Etcd, c.joining, c.leaving), strings.Fields(c.want))
	}
	equal(t, "one that was stale", etcdServersAfter(f, strings.Fields(url1+url10), f.Etcd[1:], nil, nil), strings.Fields(url10))
}
