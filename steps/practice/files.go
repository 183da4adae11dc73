package practice

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
	"kwiz/steps/practice/internal/pki"
)

const (
	binDir   = "/usr/local/bin/"
	pkiDir   = "/etc/kubernetes/pki/"
	unitFile = "/etc/systemd/system/kubelet.service"
	etcdDir  = "/var/lib/etcd"

	jobsDir         = "/var/lib/kwiz/jobs/"
	oldCertificates = "/var/lib/kwiz/old-certificates/"

	firstEndpoint = "10.77.0.11:6443"
)

var (
	sharedKeys = []string{
		"ca.key", "sa.key", "sa.pub", "front-proxy-ca.crt", "front-proxy-ca.key", "etcd/ca.crt", "etcd/ca.key",
	}
	components = []string{kubeadm.Etcd, kubeadm.APIServer, kubeadm.ControllerManager, kubeadm.Scheduler}
	noUser     pki.Pair
)

func image(component string, c kubeadm.ClusterConfig) string {
	tag := c.Version.String()
	switch component {
	case kubeadm.Etcd:
		tag = cmp.Or(c.EtcdTag, etcdTags[c.Version])
	case kube.CoreDNS.Name:
		tag = fmt.Sprintf("v1.12.%d", c.Version.Minor-startVersion.Minor)
	case "pause":
		tag = release.Of(c.Version).Pause
	}
	return fmt.Sprintf("images.invalid/%s:%s", component, tag)
}

// publish writes the ConfigMaps that kubeadm init leaves.
func (w *World) publish(clusterConfig []byte, endpoint string) {
	w.api.Set(kube.KubeadmConfig, clusterConfig)
	w.api.Set(kube.KubeletConfig, []byte("apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"+
		"authentication: {anonymous: {enabled: false}}\nclusterDomain: cluster.local\n"+
		"staticPodPath: /etc/kubernetes/manifests\nsyncFrequency: 0s\n"))
	anonymous := w.kubeconfig(endpoint, noUser)
	w.api.Set(kube.ClusterInfo, anonymous)
	w.api.Set(kube.ProxyConfig, anonymous)
}

// clusterConfig is what kubeadm-config holds now.
func (w *World) clusterConfig() (kubeadm.ClusterConfig, error) {
	return kubeadm.ParseClusterConfig(w.api.Get(kube.KubeadmConfig))
}

func (w *World) kubeconfig(endpoint string, user pki.Pair) []byte {
	cluster := &clientcmdapi.Cluster{Server: "https://" + endpoint, CertificateAuthorityData: w.ca.Certificate}
	login := &clientcmdapi.AuthInfo{ClientCertificateData: user.Certificate, ClientKeyData: user.Key}
	text, _ := clientcmd.Write(clientcmdapi.Config{
		CurrentContext: "practice",
		Contexts:       map[string]*clientcmdapi.Context{"practice": {Cluster: "practice", AuthInfo: "user"}},
		Clusters:       map[string]*clientcmdapi.Cluster{"practice": cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"user": login},
	})
	return text
}

// manifest is a component's manifest as kubeadm writes it for a configuration.
func (m *machine) manifest(component string, c kubeadm.ClusterConfig) []byte {
	peer, client := m.world.etcd.URLs(m.name)
	servers := client
	if c.External {
		servers = strings.Join(c.Etcd.Endpoints, ",")
	}
	flags := map[string][]string{
		kubeadm.Etcd: {
			"--name=" + m.name, "--data-dir=" + etcdDir,
			"--initial-advertise-peer-urls=" + peer, "--advertise-client-urls=" + client,
		},
		kubeadm.APIServer: {
			"--advertise-address=" + m.address, "--secure-port=6443", "--client-ca-file=" + pkiDir + "ca.crt",
			"--tls-cert-file=" + pkiDir + "apiserver.crt", "--etcd-cafile=" + pkiDir + "etcd/ca.crt",
			"--etcd-servers=" + servers, "--etcd-certfile=" + pkiDir + "apiserver-etcd-client.crt",
			"--etcd-keyfile=" + pkiDir + "apiserver-etcd-client.key", "--service-cluster-ip-range=" + serviceRange,
		},
		kubeadm.ControllerManager: {"--kubeconfig=" + kubeconfigOf(component)},
		kubeadm.Scheduler:         {"--kubeconfig=" + kubeconfigOf(component)},
	}
	command := append([]string{component}, flags[component]...)
	container := corev1.Container{Name: component, Image: image(component, c), Command: command}
	text, _ := yaml.Marshal(corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{container}}})
	return text
}

// writeSharedKeys writes the missing keys that control planes share. The world's CA signs everything regardless.
func (m *machine) writeSharedKeys() {
	m.world.locked(func() {
		for _, name := range sharedKeys {
			if m.files[pkiDir+name] == nil {
				m.files[pkiDir+name] = m.world.ca.Key
			}
		}
		m.files[pkiDir+"etcd/ca.crt"] = m.world.ca.Certificate
		m.files[pkiDir+"front-proxy-ca.crt"] = m.world.ca.Certificate
	})
}

// writeControlPlane writes the manifests for a configuration, and certificates that last so many days.
func (m *machine) writeControlPlane(c kubeadm.ClusterConfig, days time.Duration, withEtcd bool) {
	manifests := map[string][]byte{}
	for _, component := range components {
		if component != kubeadm.Etcd || withEtcd {
			manifests[host.ManifestOf(component)] = m.configured(component, c)
		}
	}
	endpoint, _, _ := net.SplitHostPort(c.Endpoint)
	names := []string{m.name, m.address, endpoint, "10.96.0.1"}
	pair := m.world.ca.Issue(days*24*time.Hour, slices.Concat(names, c.ServiceNames(kubeadm.StaticPod{}), c.SANs)...)
	m.world.locked(func() {
		maps.Copy(m.files, manifests)
		for _, name := range []string{"apiserver", "apiserver-etcd-client", "etcd/peer", "etcd/server"} {
			m.files[pkiDir+name+".crt"], m.files[pkiDir+name+".key"] = pair.Certificate, pair.Key
		}
		admin := m.world.kubeconfig(c.Endpoint, pair)
		for _, name := range []string{"admin", kubeadm.ControllerManager, kubeadm.Scheduler} {
			m.files[kubeconfigOf(name)] = admin
		}
		clear(m.readings.changed)
		m.files[etcdDir+"/member"] = []byte("the first data")
	})
}
