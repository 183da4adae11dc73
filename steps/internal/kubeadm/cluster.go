// Package kubeadm reads what kubeadm wrote, and writes what it reads. It does no I/O.
package kubeadm

import (
	"bytes"
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/release"
)

// ClusterConfig is the ClusterConfiguration in the ConfigMap kubeadm-config.
// The fields read here are the same in v1beta3 and v1beta4.
type ClusterConfig struct {
	Version  release.Version
	Endpoint string // controlPlaneEndpoint; may be empty
	CertsDir string
	EtcdDir  string
	External bool // etcd is not kubeadm's
	Etcd     ExternalEtcd
	EtcdTag  string   // of the stacked members' image, if that is pinned
	SANs     []string // the API servers' extra ones
	Disabled []string // the phases of add-ons

	text []byte
}

// ExternalEtcd is how the API servers reach an etcd that is not kubeadm's.
type ExternalEtcd struct {
	Endpoints []string `json:"endpoints"`
	CAFile    string   `json:"caFile"`
	CertFile  string   `json:"certFile"`
	KeyFile   string   `json:"keyFile"`
}

// ParseClusterConfig reads a ClusterConfiguration.
func ParseClusterConfig(text []byte) (ClusterConfig, error) {
	var doc struct {
		KubernetesVersion, ControlPlaneEndpoint, CertificatesDir string

		Etcd struct {
			Local    struct{ DataDir, ImageTag string }
			External *ExternalEtcd
		}
		APIServer  struct{ CertSANs []string }
		DNS, Proxy struct{ Disabled bool }
	}
	if err := yaml.Unmarshal(text, &doc); err != nil {
		return ClusterConfig{}, fmt.Errorf("kubeadm-config: %w", err)
	}
	c := ClusterConfig{
		Version:  release.Reported(doc.KubernetesVersion),
		Endpoint: doc.ControlPlaneEndpoint,
		CertsDir: cmp.Or(doc.CertificatesDir, "/etc/kubernetes/pki"),
		External: doc.Etcd.External != nil,
		EtcdTag:  doc.Etcd.Local.ImageTag,
		SANs:     doc.APIServer.CertSANs,
		text:     text,
	}
	if doc.DNS.Disabled {
		c.Disabled = append(c.Disabled, CoreDNS)
	}
	if doc.Proxy.Disabled {
		c.Disabled = append(c.Disabled, KubeProxy)
	}
	if c.External {
		c.Etcd = *doc.Etcd.External
	} else {
		c.EtcdDir = path.Clean(cmp.Or(doc.Etcd.Local.DataDir, "/var/lib/etcd"))
	}
	if c.Version.IsZero() {
		return ClusterConfig{}, fmt.Errorf("kubeadm-config: %q is not a version", doc.KubernetesVersion)
	}
	return c, nil
}

// ClusterConfigIn finds the ClusterConfiguration among several documents.
func ClusterConfigIn(documents []byte) (ClusterConfig, bool) {
	for document := range bytes.SplitSeq(documents, []byte("\n---\n")) {
		if c, err := ParseClusterConfig(document); err == nil {
			return c, true
		}
	}
	return ClusterConfig{}, false
}

// Text is the configuration as YAML.
func (c ClusterConfig) Text() []byte { return c.text }

// At is the configuration as it will be at version v.
func (c ClusterConfig) At(v release.Version) (ClusterConfig, error) {
	return parsed(Set(c.text, v.String(), "kubernetesVersion"))
}

// WithEtcdTag is the configuration with the stacked members' image pinned, or with an empty tag unpinned.
func (c ClusterConfig) WithEtcdTag(tag string) (ClusterConfig, error) {
	return parsed(SetEtcdTag(c.text, tag))
}

// WithCertsDir is the configuration with another certificatesDir.
func (c ClusterConfig) WithCertsDir(dir string) (ClusterConfig, error) {
	return parsed(Set(c.text, dir, "certificatesDir"))
}

// Empty is a configuration that leaves all but the version and certificatesDir to kubeadm's defaults.
func (c ClusterConfig) Empty() (ClusterConfig, error) {
	var own metav1.TypeMeta
	if err := yaml.Unmarshal(c.text, &own); err != nil {
		return ClusterConfig{}, err
	}
	return parsed(yaml.Marshal(object{
		"apiVersion": own.APIVersion, "kind": ClusterKind,
		"kubernetesVersion": c.Version.String(), "certificatesDir": c.CertsDir,
	}))
}

func parsed(text []byte, err error) (ClusterConfig, error) {
	if err != nil {
		return ClusterConfig{}, err
	}
	return ParseClusterConfig(text)
}

// IsOutdatedFor reports whether the kubeadm of version v will store the configuration in a newer API version.
func (c ClusterConfig) IsOutdatedFor(v release.Version) bool {
	return !bytes.Contains(c.text, []byte(apiVersion(v)))
}

// SetEtcdTag is WithEtcdTag for the text of a ClusterConfiguration.
func SetEtcdTag(text []byte, tag string) ([]byte, error) {
	if tag == "" {
		return Set(text, nil, "etcd", "local", "imageTag")
	}
	return Set(text, tag, "etcd", "local", "imageTag")
}

// Set gives the field at a path in a ClusterConfiguration a value, or with nil takes the field out.
func Set(text []byte, value any, field ...string) ([]byte, error) {
	doc := object{}
	if err := yaml.Unmarshal(text, &doc); err != nil {
		return nil, err
	}
	within := doc
	for _, name := range field[:len(field)-1] {
		if _, isObject := within[name].(object); !isObject {
			within[name] = object{}
		}
		within = within[name].(object)
	}
	if name := field[len(field)-1]; value == nil {
		delete(within, name)
	} else {
		within[name] = value
	}
	return yaml.Marshal(doc)
}

// SharedKeys lists the files that are the same on every control plane.
func (c ClusterConfig) SharedKeys() []string {
	inCertsDir := func(name string) string { return path.Join(c.CertsDir, name) }
	names := []string{"ca.crt", "ca.key", "sa.pub", "sa.key", "front-proxy-ca.crt", "front-proxy-ca.key"}
	if !c.External {
		return lists.Map(append(names, "etcd/ca.crt", "etcd/ca.key"), inCertsDir)
	}
	return lists.Without(append(lists.Map(names, inCertsDir), c.Etcd.CAFile, c.Etcd.CertFile, c.Etcd.KeyFile), "")
}

// Network is a cluster's own ranges, and the domain of its services.
type Network struct {
	Subnets []string // the services', then the pods'
	Domain  string
}

// Network reads the configuration's networking section.
func (c ClusterConfig) Network() Network {
	var doc struct {
		Networking struct{ ServiceSubnet, PodSubnet, DNSDomain string }
	}
	_ = yaml.Unmarshal(c.text, &doc) // it has been read before
	n := doc.Networking
	both := cmp.Or(n.ServiceSubnet, "10.96.0.0/12") + "," + n.PodSubnet
	subnets := strings.FieldsFunc(both, func(r rune) bool { return r == ',' || r == ' ' })
	return Network{subnets, cmp.Or(n.DNSDomain, "cluster.local")}
}

// HasIPv6 reports whether pods or services have IPv6 addresses.
func (n Network) HasIPv6() bool { return strings.Contains(strings.Join(n.Subnets, ","), ":") }

// CertificateLife is the certificateValidityPeriod, or kubeadm's default of a year.
func (c ClusterConfig) CertificateLife() time.Duration {
	var doc struct{ CertificateValidityPeriod metav1.Duration }
	_ = yaml.Unmarshal(c.text, &doc) // what cannot be read is unset
	return cmp.Or(max(0, doc.CertificateValidityPeriod.Duration), 365*24*time.Hour)
}

// ServiceNames are the names and the address by which pods reach an API server.
// Without a configuration, the name with the cluster's domain is unknown.
func (c ClusterConfig) ServiceNames(api StaticPod) []string {
	names := []string{"kubernetes", "kubernetes.default", "kubernetes.default.svc"}
	if c.text != nil {
		names = append(names, "kubernetes.default.svc."+c.Network().Domain)
	}
	// With two families, the Service has an address in the first alone.
	first, _, _ := strings.Cut(api.Flag("service-cluster-ip-range"), ",")
	if services, err := netip.ParsePrefix(first); err == nil {
		names = append(names, services.Masked().Addr().Next().String())
	}
	return names
}

// ForNode is the configuration from which kubeadm would write a node's files at version v.
// Like an upgrade, it takes the node's address from the API server's annotation.
func (c ClusterConfig) ForNode(node, runtime, patches string, apiServer []byte, v release.Version) ([]byte, error) {
	var own metav1.TypeMeta
	var annotated metav1.PartialObjectMetadata
	if err := cmp.Or(yaml.Unmarshal(c.text, &own), yaml.Unmarshal(apiServer, &annotated)); err != nil {
		return nil, err
	}
	pod := ParseStaticPod(APIServer, apiServer)
	const annotation = "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint"
	address := cmp.Or(annotated.Annotations[annotation], pod.Address())
	colon := strings.LastIndexByte(address, ':')
	port, _ := strconv.Atoi(address[colon+1:])
	doc := object{
		"apiVersion": own.APIVersion, "kind": "InitConfiguration",
		"nodeRegistration": object{"name": node, "criSocket": runtime},
		"localAPIEndpoint": object{"advertiseAddress": strings.Trim(address[:max(0, colon)], "[]"), "bindPort": port},
	}
	if patches != "" {
		doc["patches"] = object{"directory": patches}
	}
	first, err := yaml.Marshal(doc)
	if err != nil {
		return nil, err
	}
	cluster, err := Set(c.text, v.String(), "kubernetesVersion")
	for field, flag := range map[string]string{"certFile": "etcd-certfile", "keyFile": "etcd-keyfile"} {
		if err == nil && c.HasOwnEtcdClientCert(node, pod) {
			cluster, err = Set(cluster, pod.Flag(flag), "etcd", "external", field)
		}
	}
	return slices.Concat(first, []byte("---\n"), cluster), err
}

// HasOwnEtcdClientCert reports whether a node's API server has a client certificate in its own name.
func (c ClusterConfig) HasOwnEtcdClientCert(node string, apiServer StaticPod) bool {
	own := apiServer.Flag("etcd-certfile")
	return c.External && own != c.Etcd.CertFile && path.Dir(own) == path.Dir(c.Etcd.CertFile) &&
		strings.Contains(path.Base(own), node)
}
