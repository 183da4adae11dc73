// Package apiserver simulates as much of Kubernetes as kwiz meets: the API, and
// the controllers that keep a workload running behind a PodDisruptionBudget.
package apiserver

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"

	"kwiz/steps/internal/kube"
)

// Cluster is the objects behind every API server. It is safe for concurrent use.
type Cluster struct {
	podDelay   time.Duration // for a pod to become ready, or to stop
	staticPods func(node string) []corev1.Pod

	endpointWatches atomic.Int64

	mu          sync.Mutex
	nodes       map[string]*corev1.Node
	pods        []*corev1.Pod
	secrets     map[string]*corev1.Secret
	settings    map[kube.Setting]string
	addons      map[string]string        // the image of each
	crashing    map[string]bool          // images
	degradedOn  string                   // the node on which the add-ons' pods always crash
	stalledAt   map[string]string        // the images of the add-ons' other pods, if they are not replaced
	proxyConfig string                   // as kube-proxy read it at its last restart, if any
	reported    map[string]time.Time     // by node: when its kubelet last posted its status
	volumes     map[string]string        // the node that each is attached to
	lastUsed    map[string]time.Time     // by volume, if a pod has ever used it
	refusals    map[string]metav1.Status // a webhook's, by the name of the pod
	leases      map[string]*coordinationv1.Lease
	brokenCNI   map[string]string // the error, by node
	forbidden   []string
	unmirrored  string // a static pod
	objects     []Object
	webhook     func(r *http.Request, pod string)
	revision    int

	deployments   []*deployment
	evictions     map[string]int  // by app
	unschedulable map[string]bool // the pods that have ever found no node
}

// New makes an empty cluster. staticPods answers for a node's kubelet.
func New(podDelay time.Duration, staticPods func(node string) []corev1.Pod) *Cluster {
	return &Cluster{
		podDelay: podDelay, staticPods: staticPods, addons: map[string]string{}, crashing: map[string]bool{},
		refusals: map[string]metav1.Status{}, leases: map[string]*coordinationv1.Lease{},
		nodes: map[string]*corev1.Node{}, secrets: map[string]*corev1.Secret{}, settings: map[kube.Setting]string{},
		reported: map[string]time.Time{}, volumes: map[string]string{}, lastUsed: map[string]time.Time{},
		brokenCNI: map[string]string{}, evictions: map[string]int{}, unschedulable: map[string]bool{},
	}
}

// SetUnmirrored names the one static pod that has no mirror pod, or none.
func (c *Cluster) SetUnmirrored(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unmirrored = name
}

func (c *Cluster) mirrorPods(node string) []corev1.Pod {
	pods := c.staticPods(node)
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return pod.Name == c.unmirrored })
}

// Register adds a node, with its pod of the kube-proxy DaemonSet.
func (c *Cluster) Register(node *corev1.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	node.Status.Allocatable = corev1.ResourceList{
		"cpu": resource.MustParse("4"), "memory": resource.MustParse("16Gi"), "pods": resource.MustParse("110"),
	}
	node.UID, node.CreationTimestamp = types.UID(rand.String(16)), metav1.Now()
	c.nodes[node.Name] = node
	c.addPod(newPod("kube-system", "kube-proxy", "DaemonSet"), node.Name)
}

// UpdateNode changes a node, if it exists.
func (c *Cluster) UpdateNode(name string, change func(*corev1.Node)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if node := c.nodes[name]; node != nil {
		change(node)
		c.reported[name] = time.Now()
	}
}

// AddPod runs a pod on a node.
func (c *Cluster) AddPod(pod *corev1.Pod, node string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.addPod(pod, node)
}

func (c *Cluster) addPod(pod *corev1.Pod, node string) {
	pod.UID, pod.Spec.NodeName = types.UID(rand.String(16)), node
	setReady(pod)
	c.pods = append(c.pods, pod)
}

// Snapshot is the cluster's state, for tests that must not rely on what kwiz reports.
type Snapshot struct {
	Nodes         map[string]corev1.Node
	WebPods       map[string]int // by node
	TestPods      int
	Secrets       []string
	Lease         *coordinationv1.Lease
	ProxyConfig   string            // as kube-proxy read it at its last restart, if any
	Volumes       map[string]string // the node that each is attached to
	FewestReady   int               // of web's replicas, ever
	Workloads     map[string]Workload
	Unschedulable []string // the pods that have ever found no node
}

// Snapshot copies the cluster's state.
func (c *Cluster) Snapshot() Snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reconcile()
	s := Snapshot{
		Nodes: map[string]corev1.Node{}, WebPods: c.webPods(), Secrets: slices.Sorted(maps.Keys(c.secrets)),
		Lease: c.leases[leaseName].DeepCopy(), ProxyConfig: c.proxyConfig, Volumes: maps.Clone(c.volumes),
		Workloads: c.workloads(), Unschedulable: slices.Sorted(maps.Keys(c.unschedulable)),
		TestPods: c.count(func(p *corev1.Pod) bool { return p.Labels["kwiz/verify"] != "" }),
	}
	s.FewestReady = s.Workloads["web"].FewestReady
	for name, node := range c.nodes {
		s.Nodes[name] = *node.DeepCopy()
	}
	return s
}

func newPod(namespace, owner, kind string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: fmt.Sprintf("%s-%s", owner, rand.String(5)), UID: types.UID(rand.String(16)),
			Labels: map[string]string{"app": owner}, CreationTimestamp: metav1.Now(),
			OwnerReferences: []metav1.OwnerReference{
				{APIVersion: "apps/v1", Kind: kind, Name: owner, UID: types.UID(owner), Controller: new(true)},
			},
		},
		Status: corev1.PodStatus{Phase: corev1.PodPending},
	}
}

// HasNode reports whether there is such a Node.
func (c *Cluster) HasNode(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.nodes[name] != nil
}
