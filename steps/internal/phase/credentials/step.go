package credentials

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"kwiz/engine"
	"kwiz/steps/internal/blueprint"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
)

// searched are the directories in which installers and operators keep credentials, and their backups.
var searched = []string{
	"/etc", "/root", "/home", "/var/lib/kwiz", "/var/backups", "/backup", "/backups", "/usr/local/etc", "/opt", "/srv",
	"/tmp", "/var/tmp",
}

// Delete takes the cluster's credentials off a machine that has been reset, and notes what stays for the report.
// The keys on the staying machines show what may go. Nothing in the volumes' directories does.
func Delete(s *cluster.Survey, m *cluster.Machine, staying []*cluster.Machine, volumes []string) engine.Step {
	return engine.Step{
		ID: "credentials", Title: "Delete cluster credentials", Timeout: s.Timeouts.Ready, Skippable: true,
		Do: func(ctx context.Context) error {
			h := s.Host(m)
			c, paths, err := read(ctx, s, m, staying)
			if err != nil {
				return err
			}
			c.Volumes = volumes
			var found host.Credentials
			err = engine.During(ctx, "the search for credentials on "+m.Name, func() (err error) {
				etcdDir := cmp.Or(m.Etcd().DataDir(), s.Facts.Kubeadm.EtcdDir, blueprint.EtcdData)
				found, err = h.FindCredentials(ctx, etcdDir, append(slices.Clone(searched), paths...))
				return err
			})
			if err != nil {
				return err
			}
			verdicts := c.Judge(found.Files)
			if err := carryOut(ctx, h, verdicts); err != nil {
				return err
			}
			noteWhatStays(ctx, m.Name, verdicts, found)
			return nil
		},
	}
}

// read learns the cluster's credentials from the staying machines. It also lists the paths, beyond the usual
// directories, at which m may have some.
func read(ctx context.Context, s *cluster.Survey, m *cluster.Machine, staying []*cluster.Machine,
) (c Cluster, paths []string, err error) {
	f := s.Facts
	c = Cluster{CAs: [][]byte{f.Admin.CA()}, Certificates: slices.Collect(maps.Values(m.Files))}
	if !f.EtcdOnly && !cluster.IsLoopbackName(f.Endpoint()) {
		c.Servers = []string{f.Endpoint()}
	}
	if m.HasNodeRole() || f.IsNode(m) {
		c.OwnDirs = lists.Distinct([]string{"/etc/kubernetes", "/var/lib/kwiz", f.Kubeadm.CertsDir})
	}
	var cas, secrets []string
	for _, peer := range append(slices.Clone(staying), m) {
		if f.IsControlPlane(peer) {
			c.Servers = append(c.Servers, f.OwnAddresses(peer)...)
		}
		cas, secrets = append(cas, peer.Trust()...), append(secrets, secretsOf(f, peer)...)
	}
	if !f.EtcdOnly && !f.External() {
		cas = append(cas, path.Join(f.Kubeadm.CertsDir, "etcd/ca.crt"))
	}
	cas = lists.Distinct(cas)
	secrets = lists.Distinct(append(secrets, cluster.KeysBeside(cas...)...))

	var mu sync.Mutex
	answered := false
	cluster.Each(staying, func(peer *cluster.Machine) { // what cannot be read is no copy
		files, unread := s.Host(peer).Read(ctx, slices.Concat(cas, secrets)...)
		mu.Lock()
		defer mu.Unlock()
		answered, err = answered || unread == nil, cmp.Or(err, unread)
		for file, content := range files {
			if slices.Contains(cas, file) {
				c.CAs = append(c.CAs, content)
			} else {
				c.Kept = append(c.Kept, content)
			}
		}
	})
	if err != nil && !answered {
		return c, nil, fmt.Errorf("cannot read the cluster's keys on a remaining host: %w", err)
	}

	paths = append(lists.Map(cas, path.Dir), secrets...)
	for _, pair := range m.Etcd().Pairs() {
		paths = append(paths, pair.Certificate, pair.Key)
	}
	for _, r := range m.References {
		paths = append(paths, path.Dir(r.File))
	}
	return c, lists.Filter(lists.Distinct(paths), path.IsAbs), nil
}

// secretsOf lists the files, besides the CAs' keys, of which all control planes have the same copy.
func secretsOf(f *cluster.Facts, m *cluster.Machine) []string {
	if !m.RunsAPIServer() {
		return nil
	}
	flags := []string{"service-account-signing-key-file", "token-auth-file", blueprint.EncryptionFlag}
	return append(lists.Map(flags, m.APIServer().Flag), path.Join(f.Kubeadm.CertsDir, "sa.key"))
}

func carryOut(ctx context.Context, h host.Host, verdicts map[string]Verdict) error {
	var doomed []string
	for _, file := range slices.Sorted(maps.Keys(verdicts)) {
		if v := verdicts[file]; v.Delete {
			doomed = append(doomed, file)
		} else if v.Rewrite != nil {
			if err := h.Replace(ctx, file, v.Rewrite); err != nil {
				return err
			}
			engine.Logf(ctx, "removed this cluster's users from %s", file)
		}
	}
	if doomed == nil {
		return nil
	}
	if err := h.DeleteCredentials(ctx, doomed); err != nil {
		return err
	}
	for _, file := range doomed {
		engine.Logf(ctx, "deleted %s", file)
	}
	return nil
}

func noteWhatStays(ctx context.Context, name string, verdicts map[string]Verdict, found host.Credentials) {
	byReason := map[string][]string{}
	for _, file := range slices.Sorted(maps.Keys(verdicts)) {
		if why := verdicts[file].Stays; why != "" {
			byReason[why] = append(byReason[why], file)
		}
	}
	for _, why := range slices.Sorted(maps.Keys(byReason)) {
		engine.Note(ctx, "On %s, a credential remains in %s: %s.", name, strings.Join(byReason[why], ", "), why)
	}
	if found.EtcdData != nil {
		engine.Note(ctx, "On %s, etcd's data remains in %s. The data contains every Secret, "+
			"so delete it when you no longer need it.", name, strings.Join(found.EtcdData, ", "))
	}
	if found.Shared != nil {
		engine.Note(ctx, "On %s, kwiz did not search %s for credentials, because other hosts share that storage.",
			name, strings.Join(found.Shared, ", "))
	}
	if found.Unfinished != nil {
		engine.Note(ctx, "On %s, kwiz searched only part of %s for credentials, because there are too many files.",
			name, strings.Join(found.Unfinished, ", "))
	}
}
