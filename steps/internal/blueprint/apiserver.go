package blueprint

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"path"
	"slices"

	"sigs.k8s.io/yaml"

	"kwiz/steps/internal/kubeadm"
)

// The API servers' files. Each has its own directory, because a mounted file would not show a later edit.
const (
	AuditPolicyFile = "/etc/kubernetes/audit/policy.yaml"
	EncryptionFile  = "/etc/kubernetes/encryption/config.yaml"
	auditLog        = "/var/log/kubernetes/audit/audit.log"
)

// The API server's flags for those files.
const (
	AuditFlag      = "audit-policy-file"
	EncryptionFlag = "encryption-provider-config"
)

// APIServer returns the flags and mounts that the spec needs.
func (s Spec) APIServer() (flags map[string]string, mounts []kubeadm.Mount) {
	flags = map[string]string{}
	if s.AuditPolicy != nil {
		flags = map[string]string{
			AuditFlag: AuditPolicyFile, "audit-log-path": auditLog,
			"audit-log-maxage": "30", "audit-log-maxbackup": "10", "audit-log-maxsize": "100",
		}
		mounts = append(mounts, kubeadm.Mount{Name: "audit-policy", Dir: path.Dir(AuditPolicyFile)})
		mounts = append(mounts, kubeadm.Mount{Name: "audit-log", Dir: path.Dir(auditLog), Writable: true})
	}
	if s.Encrypt {
		flags[EncryptionFlag] = EncryptionFile
		mounts = append(mounts, kubeadm.Mount{Name: "encryption", Dir: path.Dir(EncryptionFile)})
	}
	return flags, mounts
}

// UsualAuditPolicy records who did what, and never a body, which could be a Secret.
const UsualAuditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
# Health checks, heartbeats, and the reads of the cluster's own parts would drown all else.
- level: None
  nonResourceURLs: ["/healthz*", "/livez*", "/readyz*", "/version"]
- level: None
  verbs: [get, update]
  resources: [{group: coordination.k8s.io, resources: [leases]}]
- level: Metadata
  resources: [{group: "", resources: [secrets]}]
- level: None
  verbs: [get, list, watch]
  users: ["system:apiserver", "system:kube-controller-manager", "system:kube-scheduler"]
- level: None
  verbs: [get, list, watch]
  userGroups: ["system:nodes"]
- level: Metadata
`

type auditPolicy struct {
	APIVersion, Kind  string
	Metadata          map[string]any
	OmitStages        []string
	OmitManagedFields bool
	Rules             []struct {
		Level                                                             string
		Users, UserGroups, Verbs, Namespaces, NonResourceURLs, OmitStages []string
		OmitManagedFields                                                 bool
		Resources                                                         []struct {
			Group                    string
			Resources, ResourceNames []string
		}
	}
}

// CheckAuditPolicy finds what an API server would not start with, which kubeadm takes four minutes to notice.
func CheckAuditPolicy(text []byte) error {
	var p auditPolicy
	err := yaml.UnmarshalStrict(text, &p)
	switch {
	case err != nil:
		return fmt.Errorf("the file is not an audit policy: %.200s", err.Error())
	case p.APIVersion != "audit.k8s.io/v1" || p.Kind != "Policy":
		return errors.New("the file is not a Policy of audit.k8s.io/v1")
	case len(p.Rules) == 0:
		return errors.New("the policy has no rules")
	}
	stages := p.OmitStages
	for i, rule := range p.Rules {
		if !slices.Contains([]string{"None", "Metadata", "Request", "RequestResponse"}, rule.Level) {
			return fmt.Errorf(
				"rule %d has the level %.40q; use None, Metadata, Request or RequestResponse", i+1, rule.Level)
		}
		if len(rule.NonResourceURLs) > 0 && len(rule.Resources)+len(rule.Namespaces) > 0 {
			return fmt.Errorf("rule %d has both resources and nonResourceURLs", i+1)
		}
		stages = append(stages, rule.OmitStages...)
	}
	for _, stage := range stages {
		if !slices.Contains([]string{"RequestReceived", "ResponseStarted", "ResponseComplete", "Panic"}, stage) {
			return fmt.Errorf("%.40q is not an audit stage", stage)
		}
	}
	return nil
}

// NewEncryption generates a key, and returns an EncryptionFile that encrypts Secrets with it.
func NewEncryption() []byte {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // it never fails
	return fmt.Appendf(nil, `apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- resources: [secrets]
  providers:
  - secretbox: {keys: [{name: key1, secret: %q}]}
  - identity: {}
`, base64.StdEncoding.EncodeToString(key))
}
