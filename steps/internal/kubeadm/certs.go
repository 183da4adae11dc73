package kubeadm

import (
	"cmp"
	"net/netip"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// CertificateLife is how long kubeadm has a certificate last: a year, unless it is told otherwise.
func (c ClusterConfig) CertificateLife() time.Duration {
	var doc struct {
		Life metav1.Duration `json:"certificateValidityPeriod"`
	}
	_ = yaml.Unmarshal(c.text, &doc) // what cannot be read is unset
	return cmp.Or(max(0, doc.Life.Duration), 365*24*time.Hour)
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
