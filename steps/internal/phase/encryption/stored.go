package encryption

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/op"
)

// Change is a change of the encryption at rest, with what etcd holds before it.
type Change struct {
	Old  []Config // of each API server
	Next Config

	resources []kube.Resource
	stored    map[string]usage // by resource; see everything
}

// usage counts the values in etcd by the Prefix of their key.
type usage map[string]int

// everything stands for all of the API's data. A wildcard also covers some that no client can list or rewrite.
const everything = "all resources"

func nameOf(r kube.Resource) string { return r.GroupResource().String() }

// Read asks etcd which keys the data that any of the configurations is about was stored with.
func Read(ctx context.Context, s *cluster.Survey, old []Config, next Config) (_ *Change, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Snapshot)
	defer cancel()
	c, names := &Change{Old: old, Next: next, stored: map[string]usage{}}, namesIn(append([]Config{next}, old...)...)
	if c.resources, err = resolve(s, names); err != nil {
		return nil, err
	}
	for _, r := range c.resources {
		if c.stored[nameOf(r)], err = scan(ctx, s, etcdKeys(r)...); err != nil {
			return nil, err
		}
	}
	if strings.Contains(strings.Join(names, ""), "*") {
		c.stored[everything], err = scan(ctx, s, "")
	}
	return c, err
}

// resolve lists the resources that the names stand for.
func resolve(s *cluster.Survey, names []string) ([]kube.Resource, error) {
	if slices.Equal(names, []string{"secrets"}) {
		return []kube.Resource{{Version: "v1", Resource: "secrets"}}, nil
	}
	all, err := s.API.StoredResources()
	return lists.Filter(all, func(r kube.Resource) bool {
		return slices.ContainsFunc(names, func(name string) bool { return covers(name, nameOf(r)) })
	}), err
}

// storedAs has the built-in resources that etcd does not keep under their own names.
var storedAs = map[string]string{
	"nodes": "minions", "services": "services/specs", "endpoints": "services/endpoints", "ingresses": "ingress",
	"replicationcontrollers": "controllers",
}

// etcdKeys lists where a resource's objects may be. Most built-in groups are left out of the key.
func etcdKeys(r kube.Resource) []string {
	var keys []string
	if r.Group != "" {
		keys = append(keys, r.Group+"/"+r.Resource)
	}
	isBuiltIn := !strings.Contains(r.Group, ".") || strings.HasSuffix(r.Group, ".k8s.io")
	if isBuiltIn && r.Group != "events.k8s.io" { // those are the core group's events
		keys = append(keys, cmp.Or(storedAs[r.Resource], r.Resource))
	}
	return keys
}

func scan(ctx context.Context, s *cluster.Survey, keys ...string) (usage, error) {
	members, err := s.Members(ctx)
	if err != nil {
		return nil, err
	}
	leader, found := members.Leader()
	if !found {
		return nil, engine.Retryable(errors.New("etcd has no leader"))
	}
	root, counts := cmp.Or(s.Facts.APIServers()[0].APIServer().Flag("etcd-prefix"), "/registry"), usage{}
	count := func(value []byte) { counts[prefixOf(string(value[:min(len(value), 512)]))]++ }
	for _, key := range keys {
		if err := s.Etcd.Scan(ctx, leader, path.Join("/", root, key)+"/", count); err != nil {
			return nil, err
		}
	}
	return counts, nil
}

// Check finds the keys that the next configuration drops, and that are still in use.
func (c *Change) Check(fs *finding.List) {
	const object = "encryption at rest"
	reported := map[Key]bool{}
	report := func(key Key, format string, args ...any) {
		if !reported[key] {
			reported[key] = true
			fs.Add(finding.KeyInUse, object, "the new configuration drops %s, "+format, append([]any{key}, args...)...)
		}
	}
	for _, resource := range slices.Sorted(maps.Keys(c.stored)) {
		for _, prefix := range slices.Sorted(maps.Keys(c.stored[resource])) {
			for _, key := range c.dropped(resource, prefix) {
				report(key, "which etcd still needs for %s (%s)",
					op.Count(c.stored[resource][prefix], "object"), resource)
			}
		}
	}
	for _, old := range c.Old {
		for _, name := range namesIn(old, c.Next) {
			if writer := old.writer(name); !slices.Contains(c.Next.keys(name), writer) {
				report(writer, "with which the API servers write %s now", name)
			}
		}
	}
}

// dropped lists the keys that data with a prefix may need, and that the next configuration lacks.
// A key that keeps its name and gets another secret is dropped too.
func (c *Change) dropped(resource, prefix string) []Key {
	keysOf := func(config Config) []Key {
		keys := config.keys(resource)
		if resource == everything {
			keys = slices.Concat(lists.Map(append(config.names(), "*.*"), config.keys)...)
		}
		return lists.Filter(keys, func(key Key) bool { return key.Prefix == prefix })
	}
	needed, kept := slices.Concat(lists.Map(c.Old, keysOf)...), keysOf(c.Next)
	if len(needed)+len(kept) == 0 {
		return []Key{{Prefix: prefix}}
	}
	return lists.Without(needed, kept...)
}

func (c *Change) isStale(resource string, stored usage) bool {
	return len(lists.Without(slices.Collect(maps.Keys(stored)), c.Next.writer(resource).Prefix)) > 0
}

// Rewritten lists the resources that are stored, or may yet be, with another key than the next writer.
func (c *Change) Rewritten() []string {
	return lists.Filter(lists.Map(c.resources, nameOf), func(name string) bool {
		writesOther := func(old Config) bool { return old.writer(name) != c.Next.writer(name) }
		return c.isStale(name, c.stored[name]) || slices.ContainsFunc(c.Old, writesOther)
	})
}

// Summary is the row for the data that is rewritten, if any.
func (c *Change) Summary() []event.Change {
	switch names := c.Rewritten(); len(names) {
	case 0:
		return nil
	case 1:
		return []event.Change{{Object: "Stored " + names[0], To: "rewritten with " + c.Next.writer(names[0]).String()}}
	default:
		to := op.Count(len(names), "resource") + " rewritten with the new keys"
		return []event.Change{{Object: "Stored data", To: to}}
	}
}

const rewriteID = "rewrite"

// IsRewrite reports whether an earlier run's step is that of Rewrite.
func IsRewrite(s op.PastStep) bool { return s.ID == rewriteID }

// Rewrite is the stage that stores all data again, and ends once etcd itself shows only the new keys.
func (c *Change) Rewrite(s *cluster.Survey) op.Stage {
	names := c.Rewritten()
	if len(names) == 0 {
		return op.Stage{}
	}
	rewrite := engine.Step{
		ID: rewriteID, Title: "Rewrite " + finding.Some(names), Timeout: s.Timeouts.Upgrade, Interruptible: true,
		Permissions: []string{kube.Everything},
		Do: func(ctx context.Context) error {
			isNamed := func(r kube.Resource) bool { return slices.Contains(names, nameOf(r)) }
			for _, r := range lists.Filter(c.resources, isNamed) {
				if err := c.rewrite(ctx, s, r); err != nil {
					return err
				}
			}
			return nil
		},
	}
	return op.Once("rewrite", "Rewrite stored data", op.LocalLane, rewrite)
}

func (c *Change) rewrite(ctx context.Context, s *cluster.Survey, r kube.Resource) error {
	name := nameOf(r)
	stored, err := scan(ctx, s, etcdKeys(r)...)
	if err != nil || !c.isStale(name, stored) {
		return err
	}
	progress := func(done int) { engine.Logf(ctx, "%s: %d rewritten", name, done) }
	rewrite := func() error { return s.API.Rewrite(ctx, r, progress) }
	if err := engine.During(ctx, name+" to be rewritten", rewrite); err != nil {
		return err
	}
	if stored, err = scan(ctx, s, etcdKeys(r)...); err == nil && c.isStale(name, stored) {
		return engine.NotYet("etcd still has %s that are not stored with %s", name, c.Next.writer(name))
	}
	return err
}
