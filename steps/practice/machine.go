package practice

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"

	"google.golang.org/grpc/test/bufconn"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kwiz/steps/config"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
)

const controlPlaneRole = "node-role.kubernetes.io/control-plane"

// machine is a simulated host. The world's lock guards what can change; its name changes only as it joins.
type machine struct {
	world         *World
	name, address string

	off         bool
	files       map[string][]byte          // by path; one that ends in a slash is an empty directory
	programs    map[string]release.Version // by path
	owners      map[string]string          // likewise, as MANAGER:PACKAGE
	kubelet     release.Version            // the one that is running
	runtime     release.Version            // the containerd that is running, unless that is the first one
	apiOverride bool
	jobs        map[string]*job
	hooks       [][]string // those that were run: the command, then its variables
	lock        hostLock
	listening   string // the port that a test of the network has opened
	restore     restore
	bare        bare
	rebootDue   bool
	isolated    bool // its pods reach nothing
	losesStatus bool // its kubelet has no status for the API server's container
	boots       int

	readings readings
	restarts int // of the static pods
	unserved int // requests to its API server while that had no etcd, health checks aside
	server   *http.Server
	listener *bufconn.Listener
}

func (w *World) newMachine(h config.Host) *machine {
	m := &machine{
		world: w, name: h.Name, address: h.Address, jobs: map[string]*job{},
		readings: readings{changed: map[string]int{}, started: map[string]int{}, ended: map[string]int{}},
		files:    map[string][]byte{}, programs: map[string]release.Version{}, owners: map[string]string{},
	}
	w.machines[h.Address] = m
	return m
}

func (m *machine) id() string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(m.address))) }

func (m *machine) file(name string) (content []byte) {
	m.world.locked(func() { content = m.files[name] })
	return content
}

func (m *machine) put(name string, content []byte) {
	m.world.locked(func() { m.files[name] = content })
}

func (m *machine) program(name string) (v release.Version) {
	m.world.locked(func() { v = m.programs[name] })
	return v
}

// below reports whether name is dir, or lies somewhere in it.
func below(name, dir string) bool { return strings.HasPrefix(name+"/", path.Clean(dir)+"/") }

// paths lists the files and binaries at or below dir. The world's lock must be held.
func (m *machine) paths(dir string) (found []string) {
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(m.files)), maps.Keys(m.programs)) {
		if below(name, dir) {
			found = append(found, name)
		}
	}
	return found
}

// remove deletes files, binaries and directories. The world's lock must be held.
func (m *machine) remove(names ...string) {
	for _, name := range names {
		for _, file := range m.paths(name) {
			delete(m.files, file)
			delete(m.programs, file)
		}
	}
}

// move renames a file or a directory, if there is one.
func (m *machine) move(from, to string) (found bool) {
	m.world.locked(func() {
		for _, file := range m.paths(from) {
			m.files[to+strings.TrimPrefix(file, from)], found = m.files[file], true
		}
		m.remove(from)
	})
	return found
}

func (m *machine) exists(name string) (found bool) {
	m.world.locked(func() { found = m.paths(name) != nil })
	return found
}

func (m *machine) staticPod(component string) kubeadm.StaticPod {
	return kubeadm.ParseStaticPod(component, m.file(host.ManifestOf(component)))
}

// provision makes the machine a node from the start.
func (m *machine) provision(cluster kubeadm.ClusterConfig, isControlPlane bool) {
	for _, name := range []string{"kubeadm", "kubelet", "kubectl"} {
		m.programs[binDir+name] = startVersion
	}
	m.files[unitFile] = []byte("[Service]\n")
	if isControlPlane {
		m.writeSharedKeys()
		m.writeControlPlane(cluster, 212, true)
		m.startAPIServer()
	}
	m.register(cluster.Endpoint, isControlPlane, defaultTaints(isControlPlane))
	m.report()
}

func defaultTaints(isControlPlane bool) []corev1.Taint {
	if !isControlPlane {
		return nil
	}
	return []corev1.Taint{{Key: controlPlaneRole, Effect: corev1.TaintEffectNoSchedule}}
}

// register starts the kubelet, which makes its Node.
func (m *machine) register(endpoint string, isControlPlane bool, taints []corev1.Taint) {
	config := m.world.api.Get(kube.KubeletConfig)
	m.world.locked(func() {
		m.files[host.KubeletConfig] = config
		m.restartProcess("kubelet")
		m.kubelet = m.programs[binDir+"kubelet"]
		m.files[host.KubeletConf], m.files[pkiDir+"ca.crt"] = m.kubeletConf(endpoint), m.world.ca.Certificate
	})
	m.world.api.Register(m.newNode(isControlPlane, taints))
}

func (m *machine) newNode(isControlPlane bool, taints []corev1.Taint) *corev1.Node {
	starting := corev1.NodeCondition{
		Type: corev1.NodeReady, Reason: "KubeletNotReady", Message: "the CNI plugin is starting",
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: m.name, Labels: map[string]string{corev1.LabelHostname: m.name}},
		Spec:       corev1.NodeSpec{Taints: taints},
		Status: corev1.NodeStatus{
			Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: m.address}},
			NodeInfo:   corev1.NodeSystemInfo{MachineID: m.id(), ContainerRuntimeVersion: runtimeName(firstContainerd)},
			Conditions: []corev1.NodeCondition{starting},
		},
	}
	if isControlPlane {
		node.Labels[controlPlaneRole], node.Labels[kube.NoBalancer] = "", ""
	}
	return node
}

// report brings the machine's Node up to date with its kubelet.
func (m *machine) report() {
	m.world.mu.Lock()
	running, boot, runtime := m.kubelet, m.bootID(), m.runtime
	m.world.mu.Unlock()
	m.world.api.UpdateNode(m.nodeName(), func(node *corev1.Node) {
		node.Status.Conditions[0] = corev1.NodeCondition{
			Type: corev1.NodeReady, Status: corev1.ConditionUnknown,
			Reason: "NodeStatusUnknown", Message: "Kubelet stopped posting node status.",
		}
		if !running.IsZero() {
			node.Status.Conditions[0] = corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue}
			node.Status.NodeInfo.KubeletVersion, node.Status.NodeInfo.BootID = running.String(), boot
		}
		if !runtime.IsZero() {
			node.Status.NodeInfo.ContainerRuntimeVersion = runtimeName(runtime)
		}
	})
}

// later runs do in the background after some beats of the pace, unless the world is closed first.
func (m *machine) later(beats int, do func()) {
	m.world.background.Go(func() {
		if m.world.pause(m.world.ctx, beats); m.world.ctx.Err() == nil {
			do()
		}
	})
}

func (m *machine) startAPIServer() {
	api, members := m.world.api.Handler(), m.staticPod(kubeadm.APIServer).List("etcd-servers")
	listener := bufconn.Listen(64 << 10)
	server := &http.Server{
		ErrorLog: log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			id, secret, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), ".")
			switch {
			case !slices.ContainsFunc(members, m.world.etcd.Serving):
				if r.URL.Path != "/readyz" {
					m.world.locked(func() { m.unserved++ })
				}
				http.Error(w, "[-]etcd failed: reason withheld", http.StatusInternalServerError)
			case r.URL.Path != "/readyz" && len(r.TLS.PeerCertificates) == 0 && !m.world.api.AcceptsToken(id, secret):
				http.Error(w, "Unauthorized", http.StatusUnauthorized)
			default:
				api.ServeHTTP(w, r)
			}
		}),
	}
	secure := tls.NewListener(listener, m.world.ca.Server(m.servingPair))
	go func() { _ = server.Serve(secure) }()
	m.swapAPIServer(server, listener) // a reboot and the kubelet may both start one
}

func (m *machine) stopAPIServer() { m.swapAPIServer(nil, nil) }

// swapAPIServer makes server the machine's API server, and closes the one before it.
func (m *machine) swapAPIServer(server *http.Server, listener *bufconn.Listener) {
	var old *http.Server
	m.world.locked(func() { old, m.server, m.listener = m.server, server, listener })
	if old != nil {
		_ = old.Close()
	}
}

// servingPair is read for every connection, as an API server reloads it.
func (m *machine) servingPair() (certificate, key []byte) {
	return m.file(pkiDir + "apiserver.crt"), m.file(pkiDir + "apiserver.key")
}

func (m *machine) dialAPIServer(ctx context.Context) (net.Conn, error) {
	var listener *bufconn.Listener
	if m.world.locked(func() { listener = m.listener }); listener == nil {
		return nil, errRefused
	}
	return listener.DialContext(ctx)
}

// nodeName reads the name under the lock, for code that may run while a join renames the machine.
func (m *machine) nodeName() (name string) {
	m.world.locked(func() { name = m.name })
	return name
}
