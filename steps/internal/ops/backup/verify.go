package backup

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/client-go/util/keyutil"

	"kwiz/steps/internal/archive"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/encryption"
	"kwiz/steps/internal/pki"
	"kwiz/steps/internal/prepare"
)

// Check finds what would keep the file from bringing a cluster back.
func (f *File) Check() (fs finding.List) {
	if f.Backup == nil {
		fs.Add(finding.IncompleteBackup, f.Path, "the file is a plain snapshot, with no CA, and no key of any kind")
		return fs
	}
	fs = CheckHosts(f.Backup.Hosts)
	for _, h := range lists.Filter(f.Backup.Hosts, isControlPlane) {
		if err := f.Unreadable(EncryptionOf(h)); err != nil {
			fs.Merge(finding.MissingEncryptionKey, h.Name, "with the keys in the backup, %v", err)
		}
		if !SameCA(f.Snapshot.KubernetesCA, CAOf(h)) {
			fs.Merge(finding.ForeignSnapshot, h.Name, "the snapshot is from a Kubernetes cluster with another CA")
		}
	}
	if f.Backup.Kubernetes != "" && f.Snapshot.KubeadmConfig.Key == "" {
		fs.Add(finding.IncompleteBackup, f.Path, "the snapshot has no kubeadm-config: etcd may have lost its data")
	}
	return fs
}

// SecretTest says what has come of reading a Secret with the keys in the file.
func (f *File) SecretTest() string {
	result := "none in the snapshot"
	for _, sample := range f.Snapshot.Samples {
		key := encryption.KeyOf(sample)
		if !sample.IsSecret() {
			continue
		} else if key.Prefix == "" {
			result = "not encrypted at rest"
			continue
		}
		result = "encrypted with " + key.String() + ", which the file does not have"
		for _, h := range f.hosts() {
			switch _, err := EncryptionOf(h).Decrypt(sample); {
			case err == nil:
				return fmt.Sprintf("decrypted %s with %s", sample.Key, key)
			case errors.Is(err, encryption.ErrKMS):
				return "not tested: only the KMS plugin has " + key.String()
			}
		}
		return result
	}
	return result
}

func (f *File) hosts() []archive.Host {
	if f.Backup == nil {
		return nil
	}
	return f.Backup.Hosts
}

func isControlPlane(h archive.Host) bool { return h.ControlPlane }

// SameCA is true unless both are known, and neither includes the other.
func SameCA(a, b []byte) bool {
	a, b = bytes.TrimSpace(a), bytes.TrimSpace(b)
	return bytes.Contains(a, b) || bytes.Contains(b, a)
}

// CAOf is the cluster's CA as a control plane has it.
func CAOf(h archive.Host) []byte { return h.Files[apiServerFile(h, "client-ca-file")].Content }

func apiServerFile(h archive.Host, flag string) string {
	manifest := h.Files[host.ManifestOf(kubeadm.APIServer)].Content
	if file := prepare.HostFile(manifest, flag); file != "" {
		return file
	}
	return kubeadm.ParseStaticPod(kubeadm.APIServer, manifest).Flag(flag)
}

// CheckHosts finds the keys that are missing, or that do not match their certificates.
func CheckHosts(hosts []archive.Host) (fs finding.List) {
	ring := Ring(hosts)
	for _, h := range hosts {
		for _, key := range mismatchedKeys(h.Files) {
			fs.Merge(finding.KeyMismatch, h.Name, "%s does not match its certificate", key)
		}
		if len(h.Omitted) > 0 {
			fs.Merge(finding.IncompleteBackup, h.Name, "too large for a backup: %s", finding.Some(h.Omitted))
		}
		if !h.ControlPlane {
			continue
		}
		for _, flag := range []string{"service-account-signing-key-file", "encryption-provider-config"} {
			if file := apiServerFile(h, flag); file != "" && h.Files[file].Content == nil {
				fs.Merge(finding.KeyMismatch, h.Name, "%s is missing", file)
			}
		}
		if !signsTokens(h) {
			fs.Merge(finding.KeyMismatch, h.Name, "the service-account key does not match its public key")
		}
		for _, flag := range []string{"client-ca-file", "requestheader-client-ca-file", "etcd-cafile"} {
			file := apiServerFile(h, flag)
			if ca, err := pki.Parse(h.Files[file].Content); err == nil && !ring.Signs(ca) {
				fs.Merge(finding.IncompleteBackup, h.Name,
					"no host has the key of %s, so a recovery needs the same names and addresses", file)
			}
		}
	}
	return fs
}

// Ring is all the CAs that the hosts have, with their keys.
func Ring(hosts []archive.Host) pki.Ring {
	contents := slices.Concat(lists.Map(hosts, func(h archive.Host) [][]byte { return h.Files.Contents() })...)
	isCA := func(text []byte) bool { c, err := pki.Parse(text); return err == nil && c.IsCA }
	return pki.NewRing(lists.Filter(contents, isCA), contents)
}

// mismatchedKeys lists the keys that lie beside certificates, and belong to none of those.
func mismatchedKeys(files archive.Files) (mismatched []string) {
	beside := map[string][]pki.KeyID{}
	for name, file := range files {
		for _, key := range cluster.KeysBeside(name) {
			beside[key] = append(beside[key], lists.Map(pki.Certificates(file.Content), pki.IDOfCertificate)...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		key := files[name].Content
		fits := slices.ContainsFunc(pki.Keys(key), func(id pki.KeyID) bool { return slices.Contains(beside[name], id) })
		if len(beside[name]) > 0 && !fits && !bytes.Contains(key, []byte("ENCRYPTED")) {
			mismatched = append(mismatched, name)
		}
	}
	return mismatched
}

// signsTokens is false if the API server would not accept the tokens that it signs.
func signsTokens(h archive.Host) bool {
	private := pki.Keys(h.Files[apiServerFile(h, "service-account-signing-key-file")].Content)
	known, _ := keyutil.ParsePublicKeysPEM(h.Files[apiServerFile(h, "service-account-key-file")].Content)
	for _, file := range h.Files { // the flag may be given twice, while the key is being replaced
		if bytes.Contains(file.Content, []byte("PUBLIC KEY")) {
			public, _ := keyutil.ParsePublicKeysPEM(file.Content)
			known = append(known, public...)
		}
	}
	matches := func(public any) bool { return slices.Contains(private, pki.IDOf(public)) }
	return len(known) == 0 || slices.ContainsFunc(known, matches)
}
