package reconfigure

import (
	"bytes"
	"context"
	"slices"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/encryption"
	"kwiz/steps/internal/phase/rollout"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/op"
)

const (
	encryptionFlag = "encryption-provider-config"
	// pendingEncryption holds the operator's file, for as long as the API server has one that only reads with its keys.
	pendingEncryption = "/var/lib/kwiz/pending-encryption.yaml"
)

// encryptionFiles is one API server's EncryptionConfiguration, now and as it is wanted. Nil is none.
type encryptionFiles struct {
	path        string // of the wanted one
	old, wanted []byte
	isPending   bool
}

func (n *Node) readEncryptionFiles(ctx context.Context, s *cluster.Survey, copies host.Files) (encryptionFiles, error) {
	_, manifest := n.Manifest(kubeadm.APIServer)
	oldPath := prepare.HostFile(manifest, encryptionFlag)
	path := prepare.HostFile(n.nextManifest(kubeadm.APIServer), encryptionFlag)
	if oldPath == "" && path == "" {
		return encryptionFiles{}, nil
	}
	files, err := s.Host(n.Machine).Read(ctx, lists.Distinct([]string{oldPath, path, pendingEncryption})...)
	e := encryptionFiles{path: path, old: files[oldPath], isPending: files[pendingEncryption] != nil}
	for _, wanted := range [][]byte{files[path], files[pendingEncryption], copies[path]} {
		if wanted != nil && path != "" {
			e.wanted = wanted
		}
	}
	return e, err
}

// readEncryption finds whether the encryption at rest changes. If some API server could not read what another would
// write, the change is split: the first rollout teaches every server the new keys, and the second makes them write.
// A single server goes the same way, since a rollback must be able to read what it has written.
func (a *Facts) readEncryption(ctx context.Context, e *op.Env) error {
	s := e.Survey
	servers := lists.Filter(a.nodes, func(n *Node) bool { return n.RunsAPIServer() && a.concernsPods() })
	all, changes := map[*Node]encryptionFiles{}, e.Earlier.AnyPending(encryption.IsRewrite)
	for _, n := range servers {
		files, err := n.readEncryptionFiles(ctx, s, a.copies)
		if err != nil {
			return err
		} else if files.path != "" && files.wanted == nil { // the API server's own refusal says so
			return nil
		}
		all[n], changes = files, changes || !bytes.Equal(files.old, files.wanted) || a.copies[files.path] != nil
	}
	if !changes || len(servers) == 0 {
		return nil
	}

	wanted := all[servers[0]].wanted
	next, err := encryption.Parse(wanted)
	if err != nil {
		return op.Usagef("%s: %v", all[servers[0]].path, err)
	}
	var old []encryption.Config
	for _, n := range servers {
		if !bytes.Equal(all[n].wanted, wanted) {
			kind := finding.KeysDiffer
			kind.Weight, kind.Fix = finding.Final, "Set --file to copy one file to every control plane."
			return op.Refusal{kind.New(n.Name, "%s differs from the file on %s", all[n].path, servers[0].Name)}
		}
		own, err := encryption.Parse(all[n].old)
		if err != nil {
			return op.Refusal{finding.EditsUnknown.New(n.Name, "the current --%s: %v", encryptionFlag, err)}
		}
		old = append(old, own)
	}
	if a.encryption, err = encryption.Read(ctx, s, old, next); err != nil {
		return op.Refusal{finding.NoEtcd.New("etcd", "kwiz cannot read which keys the stored data needs: %v", err)}
	}

	allRead := !slices.ContainsFunc(old, func(own encryption.Config) bool { return !own.Reads(next) })
	for i, n := range servers {
		first, second, files := a.rollout.Changes[n.Name], rollout.Change{}, all[n]
		last := &first
		if !allRead && wanted != nil {
			first.Set(files.path, old[i].ReadingAlso(next).Text(), kubeadm.APIServer)
			first.Set(pendingEncryption, wanted)
			last, files.old, files.isPending = &second, nil, true
		}
		if wanted != nil && !bytes.Equal(files.old, wanted) {
			last.Set(files.path, wanted, kubeadm.APIServer)
		}
		if files.isPending {
			last.Set(pendingEncryption, nil)
		}
		a.rollout.Changes[n.Name], a.newKey.Changes[n.Name] = first, second
	}
	return nil
}
