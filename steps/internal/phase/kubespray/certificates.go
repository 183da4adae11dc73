package kubespray

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
)

// kubespray keeps every host's certificates for etcd on every member. If the first member lacks one, it signs anew.

// certificateDir is where the members have their certificates, if those are named in kubespray's way.
func certificateDir(f *cluster.Facts) string {
	template := f.TemplateMember()
	if template == nil || !f.External() {
		return ""
	}
	pairs := template.Etcd().Pairs()
	for _, pair := range pairs {
		dir, name := path.Split(pair.Certificate)
		if own, isAdmin := strings.CutPrefix(name, "admin-"); isAdmin && pairs[0].Certificate == dir+"member-"+own {
			return dir
		}
	}
	return ""
}

func getsCertificates(m *cluster.Machine) bool { return m.Is(config.Etcd) || m.Is(config.ControlPlane) }

// readCertificates reads the directory on the members, and on the joining hosts.
func readCertificates(ctx context.Context, s *cluster.Survey, joining []*cluster.Machine,
) (map[string]host.Files, map[string]error) {
	pattern := certificateDir(s.Facts) + "*.pem"
	hosts := lists.Distinct(slices.Concat(s.Facts.MemberHosts(), lists.Filter(joining, getsCertificates)))
	return cluster.ReadEach(ctx, s, hosts, func(ctx context.Context, m *cluster.Machine) (host.Files, error) {
		found, err := s.Host(m).FindFiles(ctx, pattern)
		files := host.Files{}
		for name, file := range found {
			files[name] = file.Content
		}
		return files, err
	})
}

// ownFiles lists the paths that a host's certificates and keys would have.
func ownFiles(f *cluster.Facts, m *cluster.Machine) (files []string) {
	for _, use := range []string{"member-", "admin-", "node-"} {
		stem := certificateDir(f) + use + m.NameInInventory()
		files = append(files, stem+"-key.pem", stem+".pem")
	}
	return files
}

// lackedBy gives, for each file that a member lacks, the host to copy it from: a joining host's own files, and for a
// joining member what all the others have alike. The CA's key thus spreads only where every member has it.
func lackedBy(f *cluster.Facts, files map[string]host.Files, to *cluster.Machine, joining []*cluster.Machine,
) map[string]*cluster.Machine {
	from, has := map[string]*cluster.Machine{}, files[to.Name]
	if others := lists.Without(f.MemberHosts(), joining...); slices.Contains(joining, to) && len(others) > 0 {
		for name, content := range files[others[0].Name] {
			differs := func(o *cluster.Machine) bool { return !bytes.Equal(files[o.Name][name], content) }
			if has[name] == nil && !slices.ContainsFunc(others, differs) {
				from[name] = others[0]
			}
		}
	}
	for _, m := range joining {
		for _, name := range ownFiles(f, m) {
			// The API servers read the pair that kubeadm-config names, which may be a link to a host's own.
			inUse := has[name] != nil && (name == f.Kubeadm.Etcd.CertFile || name == f.Kubeadm.Etcd.KeyFile)
			if own := files[m.Name][name]; own != nil && !inUse && !bytes.Equal(has[name], own) {
				from[name] = m
			}
		}
	}
	return from
}

// LacksCertificates reports whether a member will need ShareCertificates once the hosts have joined.
func (k *Facts) LacksCertificates(f *cluster.Facts, member *cluster.Machine, joining []*cluster.Machine) bool {
	if k.certificates == nil {
		return false
	}
	willGet := func(m *cluster.Machine) bool { return f.NeedsMember(m) || m.Is(config.ControlPlane) && f.NeedsNode(m) }
	return slices.ContainsFunc(joining, willGet) || len(lackedBy(f, k.certificates, member, joining)) > 0
}

// ShareCertificates gives a member the certificates of the hosts that have joined, and a new member those of the rest.
func ShareCertificates(s *cluster.Survey, member *cluster.Machine, joining []*cluster.Machine) engine.Step {
	var lacked map[string]*cluster.Machine
	return engine.Step{
		ID: "copy", Title: "Copy etcd certificates", Timeout: s.Timeouts.Step, Skippable: true,
		Done: func(ctx context.Context) (bool, error) {
			files, problems := readCertificates(ctx, s, joining)
			if len(problems) > 0 {
				return false, errors.Join(slices.Collect(maps.Values(problems))...)
			}
			lacked = lackedBy(s.Facts, files, member, joining)
			return len(lacked) == 0, nil
		},
		Do: func(ctx context.Context) error {
			for _, name := range slices.Sorted(maps.Keys(lacked)) {
				if err := s.Host(member).CopyFrom(ctx, s.Host(lacked[name]), name); err != nil {
					return err
				}
				engine.Logf(ctx, "copied %s from %s", name, lacked[name].Name)
			}
			return nil
		},
	}
}
