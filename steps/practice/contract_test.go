package practice

import (
	"slices"
	"strings"
	"testing"
	"time"

	"kwiz/steps/internal/etcd"
)

// TestTheModelOfEtcdKeepsItsContract tells one story to real members and to the model, through kwiz's client.
func TestTheModelOfEtcdKeepsItsContract(t *testing.T) {
	t.Run("real", func(t *testing.T) { membershipContract(newRig(t, Options{})) })
	t.Run("model", func(t *testing.T) { virtually(t, Options{}, membershipContract) })
}

func membershipContract(r *rig) {
	ctx, client := r.Context(), &etcd.Client{Dial: r.etcd.Dial, Timeout: 5 * time.Second}
	for _, name := range controlPlanes {
		_, url := r.etcd.URLs(name)
		client.Endpoints = append(client.Endpoints, url)
	}
	var all etcd.Members
	member := func(name string) etcd.Member {
		return all[slices.IndexFunc(all, func(m etcd.Member) bool { return m.Name == name })]
	}
	// A member is marked with ! if it is unhealthy, and with ? if it is a learner.
	becomes := func(want, leader string) {
		r.Helper()
		r.eventually("the members are "+want+", led by "+leader, func() bool {
			all, _ = client.Members(ctx)
			var marked []string
			for _, m := range all {
				marked = append(marked, m.Name+map[bool]string{true: "?"}[m.Learner]+map[bool]string{false: "!"}[m.Healthy()])
			}
			leading, led := all.Leader()
			return strings.Join(slices.Sorted(slices.Values(marked)), " ") == want && (leader == "any" && led || leading.Name == leader)
		})
	}

	becomes("cp1 cp2 cp3", "any")
	if leader, _ := all.Leader(); leader.Name != "cp2" {
		r.must(client.MoveLeader(ctx, leader, member("cp2")))
	}
	becomes("cp1 cp2 cp3", "cp2")

	r.must(client.AddLearner(ctx, []string{"http://127.0.0.1:1"}, member("cp2")))
	becomes("?! cp1 cp2 cp3", "any")
	if client.Promote(ctx, member(""), member("cp2")) == nil {
		r.Error("a learner that has never started was promoted")
	}
	r.must(client.Remove(ctx, member(""), member("cp2")))

	r.etcd.Stop("cp3")
	becomes("cp1 cp2 cp3!", "any")
	r.must(client.Remove(ctx, member("cp3"), member("cp2")))
	becomes("cp1 cp2", "any")

	r.etcd.Stop("cp1")
	r.eventually("one of two does not serve", func() bool { return !r.etcd.Serving(member("cp2").ClientURLs[0]) })
	r.must(r.etcd.Restart("cp1"))
	becomes("cp1 cp2", "any")
}
