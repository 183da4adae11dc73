package practice

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"kwiz/engine/remote"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/inventory"
)

// Hosts as kubespray lays them out, well enough to plan on. testdata/plans/README.md lists what is missing.

const (
	sprayedEtcdEnv    = "/etc/etcd.env"
	sprayedEtcdUnit   = "/etc/systemd/system/etcd.service"
	sprayedEtcdPKI    = "/etc/ssl/etcd/ssl/"
	sprayedKubeletEnv = "/etc/kubernetes/kubelet.env"
	sprayedKubelet    = "/etc/kubernetes/kubelet-config.yaml"

	sprayedContainerdUnit = "/etc/systemd/system/containerd.service"
	rootKubeconfig        = "/root/.kube/config"
	anyBinary             = "\x7fELF"

	sprayedInventory = `[all]
cp1 ansible_host=10.77.0.11 ip=10.77.0.11
cp2 ansible_host=10.77.0.12 ip=10.77.0.12
cp3 ansible_host=10.77.0.13 ip=10.77.0.13
w1 ansible_host=10.77.0.21 ip=10.77.0.21
w2 ansible_host=10.77.0.22 ip=10.77.0.22
w3 ansible_host=10.77.0.23 ip=10.77.0.23

[kube_control_plane]
cp1
cp2
cp3

[etcd:children]
kube_control_plane

[kube_node]
w1
w2
w3

[all:vars]
kube_version=1.33.4
dl_k8s_io_url=https://mirror.invalid
github_url=https://mirror.invalid
`
	sprayedEtcdSettings = `ETCD_NAME={name}
ETCD_DATA_DIR=/var/lib/etcd
ETCD_ADVERTISE_CLIENT_URLS=http://{name}:2379
ETCD_INITIAL_ADVERTISE_PEER_URLS=http://{name}:2380
ETCD_INITIAL_CLUSTER_STATE=existing
ETCD_ENABLE_V2=true
ETCD_EXPERIMENTAL_INITIAL_CORRUPT_CHECK=True
ETCD_INITIAL_CLUSTER=cp1=http://cp1:2380,cp2=http://cp2:2380,cp3=http://cp3:2380
ETCD_TRUSTED_CA_FILE=/etc/ssl/etcd/ssl/ca.pem
ETCD_CERT_FILE=/etc/ssl/etcd/ssl/member-{name}.pem
ETCD_KEY_FILE=/etc/ssl/etcd/ssl/member-{name}-key.pem
ETCD_PEER_TRUSTED_CA_FILE=/etc/ssl/etcd/ssl/ca.pem
ETCD_PEER_CERT_FILE=/etc/ssl/etcd/ssl/member-{name}.pem
ETCD_PEER_KEY_FILE=/etc/ssl/etcd/ssl/member-{name}-key.pem
ETCDCTL_CERT=/etc/ssl/etcd/ssl/admin-{name}.pem
ETCDCTL_KEY=/etc/ssl/etcd/ssl/admin-{name}-key.pem
`
	sprayedInit = `apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint:
  advertiseAddress: {address}
nodeRegistration:
  name: {name}
---
`
	sprayedCluster = `apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.33.4
controlPlaneEndpoint: {address}:6443
dns:
  disabled: true
etcd:
  external:
    endpoints:
    - http://cp1:2379
    - http://cp2:2379
    - http://cp3:2379
    caFile: /etc/ssl/etcd/ssl/ca.pem
    certFile: /etc/ssl/etcd/ssl/node-{name}.pem
    keyFile: /etc/ssl/etcd/ssl/node-{name}-key.pem
apiServer:
  certSANs:
  - localhost
  - 127.0.0.1
  - cp1
  - cp2
  - cp3
  - 10.77.0.11
  - 10.77.0.12
  - 10.77.0.13
`
	sprayedOtherDocuments = `---
apiVersion: kubeadm.k8s.io/v1beta4
kind: UpgradeConfiguration
apply:
  kubernetesVersion: v1.33.4
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
`
	sprayedSpec       = "/etc/containerd/cri-base.json"
	sprayedContainerd = `version = 3
[plugins."io.containerd.cri.v1.images".pinned_images]
sandbox = "images.invalid/pause:3.10"
[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
base_runtime_spec = "` + sprayedSpec + `"
options = { SystemdCgroup = true, BinaryName = "/usr/local/bin/runc" }
`
	sprayedNginx = `stream {
  upstream kube_apiserver {
    server 10.77.0.11:6443;
    server 10.77.0.12:6443;
    server 10.77.0.13:6443;
  }
  server {
    listen 127.0.0.1:6443;
    proxy_pass kube_apiserver;
  }
}
`
	sprayedNginxPod = `apiVersion: v1
kind: Pod
metadata: {name: nginx-proxy, namespace: kube-system}
spec:
  hostNetwork: true
  containers:
  - name: nginx-proxy
    image: images.invalid/nginx:1
    volumeMounts: [{name: settings, mountPath: /etc/nginx}]
  volumes: [{name: settings, hostPath: {path: /etc/nginx}}]
`
)

// sprayedFlags gives every API server the first control plane's certificate for etcd, as kubespray's joins do.
var sprayedFlags = strings.NewReplacer(
	pkiDir+"etcd/ca.crt", sprayedEtcdPKI+"ca.pem",
	pkiDir+"apiserver-etcd-client.crt", sprayedEtcdPKI+"node-cp1.pem",
	pkiDir+"apiserver-etcd-client.key", sprayedEtcdPKI+"node-cp1-key.pem",
)

var sprayedBinaries = []string{"containerd", "containerd-shim-runc-v2", "ctr", "runc", "crictl"}

// This runs after the init of debian_test.go, whose probe it extends: Go takes the files in order of name.
func init() {
	scripts["probe"] = call.probeSprayed
	scripts["setup"] = instant(call.setupSprayed)
	scripts["tune"] = instant(call.tuneSprayed)
	scripts["service"] = call.serviceSprayed
	scripts["state"] = instant(call.stateSprayed)
	scripts["render"] = call.renderSprayed
}

// useInventory has kwiz read an Ansible inventory in the place of kwiz.yaml.
func (r *rig) useInventory() {
	r.must(os.Mkdir(filepath.Join(r.dir, "practice"), 0o700)) // the cluster takes the directory's name
	r.writeLocal("practice/inventory.ini", sprayedInventory)
	cfg, err := inventory.Load(filepath.Join(r.dir, "practice/inventory.ini"))
	r.must(err)
	r.config = cfg
	r.kwiz = r.open("ops", r.journals, func(target remote.Target) remote.Conn {
		return withLoopback{r.Open(target), r.World, target.Address}
	})
}

// withLoopback reaches an API server on a host's loopback: its own, or through its nginx that of cp2.
type withLoopback struct {
	remote.Conn
	world   *World
	address string
}

func (c withLoopback) Dial(ctx context.Context, address string) (net.Conn, error) {
	if m, _ := c.world.resolve(c.address); m != nil && (address == "localhost:6443" || address == "127.0.0.1:6443") {
		if address = m.address + ":6443"; m.file(host.Manifests+"/nginx-proxy.yml") != nil {
			address = "cp2:6443"
		}
	}
	return c.Conn.Dial(ctx, address)
}

func (r *rig) spray() {
	r.api.Set(kube.KubeadmConfig, r.machine("cp1").fill(sprayedCluster))
	r.api.Set(kube.ProxyConfig, r.kubeconfig("127.0.0.1:6443", noUser))
	cluster, err := r.clusterConfig()
	r.must(err)
	certificates := host.Files{}
	for _, name := range controlPlanes {
		for _, use := range []string{"member-", "admin-", "node-"} {
			pair := r.ca.Issue(3000*24*time.Hour, append([]string{"etcd-" + use + name, "localhost"}, controlPlanes...)...)
			stem := sprayedEtcdPKI + use + name
			certificates[stem+".pem"], certificates[stem+"-key.pem"] = pair.Certificate, pair.Key
		}
	}
	for _, name := range controlPlanes {
		r.sprayPlane(r.machine(name), cluster, certificates)
	}
	for _, name := range []string{"w1", "w2", "w3"} {
		r.sprayKubelet(r.machine(name), "localhost:6443")
		r.put(name, "/etc/nginx/nginx.conf", []byte(sprayedNginx))
		r.put(name, host.Manifests+"/nginx-proxy.yml", []byte(sprayedNginxPod))
		mirror := new(corev1.Pod)
		r.must(yaml.Unmarshal([]byte(sprayedNginxPod), mirror))
		mirror.Name, mirror.Annotations = mirror.Name+"-"+name, map[string]string{corev1.MirrorPodAnnotationKey: "1"}
		r.api.AddPod(mirror, name)
	}
}

func (m *machine) fill(template string) []byte {
	return []byte(strings.NewReplacer("{name}", m.name, "{address}", m.address).Replace(template))
}

func (r *rig) sprayKubelet(m *machine, server string) {
	for _, name := range sprayedBinaries {
		r.put(m.name, binDir+name, []byte(anyBinary))
	}
	r.put(m.name, containerdConfig, []byte(sprayedContainerd))
	r.put(m.name, reservedPorts, []byte("30000-32767"))
	r.put(m.name, sprayedSpec, []byte("{}"))
	r.put(m.name, sprayedContainerdUnit, []byte("[Service]\nExecStart="+binDir+"containerd\n"))
	r.put(m.name, "/etc/crictl.yaml", []byte("timeout: 30\n"))
	r.put(m.name, host.KubeletConf, m.kubeletConf(server))
	r.put(m.name, unitFile, []byte("[Service]\nEnvironmentFile=-"+sprayedKubeletEnv+"\n"+
		"ExecStart="+binDir+"kubelet $KUBELET_ADDRESS $KUBELET_HOSTNAME $KUBELET_ARGS\n"))
	r.put(m.name, sprayedKubeletEnv, m.fill(`KUBELET_ADDRESS="--node-ip={address}"
KUBELET_HOSTNAME="--hostname-override={name}"
KUBELET_ARGS="--config=`+sprayedKubelet+` --kubeconfig=/etc/kubernetes/kubelet.conf"
`))
	r.put(m.name, sprayedKubelet, m.fill("apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"+
		"address: {address}\ncgroupDriver: systemd\nprotectKernelDefaults: true\n"))
}

func (r *rig) sprayPlane(m *machine, cluster kubeadm.ClusterConfig, certificates host.Files) {
	cluster.Endpoint = "127.0.0.1:6443"
	m.writeControlPlane(cluster, 212, false)
	r.sprayKubelet(m, cluster.Endpoint)
	r.locked(func() {
		for name := range m.files {
			if strings.HasPrefix(name, pkiDir) && strings.Contains(name, "etcd") || name == host.ManifestOf(kubeadm.Etcd) {
				delete(m.files, name)
			}
		}
		apiServer := host.ManifestOf(kubeadm.APIServer)
		m.files[apiServer] = []byte(sprayedFlags.Replace(string(m.files[apiServer])))
		m.files[host.KubeadmFile] = m.fill(sprayedInit + sprayedCluster + sprayedOtherDocuments)
		m.files[binDir+"etcd"] = []byte(anyBinary)
		m.files[binDir+"etcdctl.sh"] = m.fill("etcdctl --cert " + sprayedEtcdPKI + "admin-{name}.pem\n")
		m.files[rootKubeconfig] = m.files[host.AdminConf]
		m.files[sprayedEtcdEnv] = m.fill(sprayedEtcdSettings)
		m.files[sprayedEtcdUnit] = []byte("[Service]\nEnvironmentFile=/etc/etcd.env\nExecStart=" + binDir + "etcd\n")
		m.files[sprayedEtcdPKI+"ca.pem"], m.files[sprayedEtcdPKI+"ca-key.pem"] = r.ca.Certificate, r.ca.Key
		maps.Copy(m.files, certificates)
	})
	r.must(m.restartStaticPods(false))
}

func (c call) probeSprayed() error {
	if c.file(sprayedKubeletEnv) != nil {
		for _, name := range []string{unitFile, sprayedKubeletEnv, sprayedKubelet} {
			c.print("kubelet-file %s", name)
			c.world.locked(func() { c.printFile(name) })
		}
		c.print("pki-link /etc/kubernetes/ssl")
	}
	if server := kube.ServerIn(c.file(rootKubeconfig)); server != "" {
		c.print("server %s %s", server, rootKubeconfig)
	}
	if c.file(sprayedEtcdEnv) != nil {
		state := map[bool]string{true: "active", false: "inactive"}[c.world.etcd.Running(c.name)]
		c.print("etcd Id=etcd.service\netcd ActiveState=%s\netcd Version=3.7.4", state)
		c.print("etcd ExecStart={ path=%s ; argv[]=%[1]s ; ignore_errors=no }", binDir+"etcd")
		c.print("etcd FragmentPath=%s\netcd EnvironmentFiles=%s", sprayedEtcdUnit, sprayedEtcdEnv)
		for _, name := range []string{sprayedEtcdUnit, sprayedEtcdEnv, host.KubeadmFile} {
			if c.exists(name) {
				c.world.locked(func() { c.printFile(name) })
			}
		}
	}
	return c.probeWithUnit()
}

const reservedPorts = "/proc/sys/net/ipv4/ip_local_reserved_ports"

// setupSprayed adds upstream's containerd, whose CRI stays down without the file that its settings name.
func (c call) setupSprayed() {
	c.noteCopiedContainerd()
	c.setup()
	for _, name := range sprayedBinaries {
		c.printIf(c.files[binDir+name] != nil, "program %s %s", name, binDir+name)
	}
	c.printIf(c.files[sprayedContainerdUnit] != nil, "unit FragmentPath=%s", sprayedContainerdUnit)
	namesSpec := bytes.Contains(c.files[containerdConfig], []byte(sprayedSpec))
	c.printIf(!c.bare.stopped && namesSpec && string(c.files[sprayedSpec]) != "{}", "cri-down")
	c.printIf(c.files[reservedPorts] != nil, "sysctl net/ipv4/ip_local_reserved_ports %s", c.files[reservedPorts])
	for line := range strings.Lines(string(c.files["/etc/sysctl.d/zz-kwiz.conf"])) {
		c.print("at-boot /etc/sysctl.d/zz-kwiz.conf:%s", strings.TrimSpace(line))
	}
}

func (c call) noteCopiedContainerd() {
	c.bare.uninstalled = c.bare.uninstalled && c.files[sprayedContainerdUnit] == nil
}

func (c call) tuneSprayed() {
	c.noteCopiedContainerd()
	for _, setting := range c.args[1:] {
		if key, value, _ := strings.Cut(setting, "="); "/proc/sys/"+key == reservedPorts {
			c.files[reservedPorts] = []byte(value)
		}
	}
	c.tune()
}

const timersDir = "/run/timers/"

// serviceSprayed starts timers, and a member that has its settings in etcd.env.
func (c call) serviceSprayed() error {
	switch verb, unit := c.args[0], c.args[1]; {
	case strings.HasSuffix(unit, ".timer"):
		c.put(timersDir+unit, []byte{})
		return nil
	case verb == "start" && c.file(sprayedEtcdEnv) != nil:
		c.put(etcdDefaults, c.file(sprayedEtcdEnv))
	}
	return c.service()
}

func (c call) stateSprayed() {
	c.printIf(strings.HasSuffix(c.args[0], ".timer") && c.files[timersDir+c.args[0]] == nil, "inactive")
	c.unitState()
}

// renderSprayed has kubeadm take the paths of etcd's certificates from the configuration, as the real one does.
func (c call) renderSprayed() error {
	if c.file(sprayedEtcdEnv) == nil {
		return c.render()
	}
	var stock bytes.Buffer
	inner := c
	inner.out = &stock
	err := inner.render()
	for line := range strings.Lines(stock.String()) {
		if encoded, found := strings.CutSuffix(line, " kube-apiserver.yaml\n"); found {
			manifest, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(encoded, "file "))
			manifest = []byte(sprayedFlags.Replace(string(manifest)))
			line = fmt.Sprintln("file", base64.StdEncoding.EncodeToString(manifest), "kube-apiserver.yaml")
		}
		c.print("%s", strings.TrimSuffix(line, "\n"))
	}
	return err
}
