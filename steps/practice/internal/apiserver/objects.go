package apiserver

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"kwiz/steps/internal/kube"
)

func (c *Cluster) listNodes(*http.Request) runtime.Object {
	list := new(corev1.NodeList)
	for _, node := range c.nodes {
		list.Items = append(list.Items, *node)
	}
	return list
}

func (c *Cluster) patchNode(r *http.Request) runtime.Object {
	node := c.nodes[r.PathValue("name")]
	if node == nil {
		return notFound("nodes", r)
	}
	patch, _ := io.ReadAll(r.Body)
	before, _ := json.Marshal(node)
	after, err := jsonpatch.MergePatch(before, patch)
	patched := new(corev1.Node)
	if err == nil {
		err = json.Unmarshal(after, patched)
	}
	if err != nil {
		return badRequest(err)
	}
	c.nodes[node.Name] = patched
	return patched
}

// getHeartbeat gives the lease of a node. A kubelet renews it as it starts, and then every ten seconds.
func (c *Cluster) getHeartbeat(r *http.Request) runtime.Object {
	const every = 10 * time.Second
	node := c.nodes[r.PathValue("name")]
	if node == nil {
		return notFound("leases", r)
	}
	last := c.reported[node.Name]
	if nodeReady(node) {
		last = last.Add(time.Since(last).Truncate(every))
	}
	return &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{
		RenewTime: &metav1.MicroTime{Time: last}, LeaseDurationSeconds: new(int32(4 * every / time.Second)),
	}}
}

// leaderLease is that of a component whose leader never fails, unless SetLeader has named one.
func (c *Cluster) leaderLease(r *http.Request) runtime.Object {
	if lease := c.leases[path.Base(r.URL.Path)]; lease != nil {
		return lease
	}
	held := coordinationv1.LeaseSpec{HolderIdentity: new("steady"), RenewTime: new(metav1.NowMicro())}
	return &coordinationv1.Lease{Spec: held}
}

// SetLeader gives a component's Lease a holder, and returns the one before.
func (c *Cluster) SetLeader(component, holder string) (before string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if lease := c.leases[component]; lease != nil {
		before = *lease.Spec.HolderIdentity
	}
	held := coordinationv1.LeaseSpec{HolderIdentity: &holder, RenewTime: new(metav1.NowMicro())}
	c.storeLease(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: component}, Spec: held})
	return before
}

// leaseName is the Lease in kube-system that kwiz uses as its lock.
const leaseName = "kwiz"

// ChangeLease replaces the Lease, or its absence, with what change returns.
func (c *Cluster) ChangeLease(change func(*coordinationv1.Lease) *coordinationv1.Lease) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if lease := change(c.leases[leaseName].DeepCopy()); lease != nil {
		c.storeLease(lease)
	} else {
		delete(c.leases, leaseName)
	}
}

func (c *Cluster) storeLease(lease *coordinationv1.Lease) {
	c.revision++
	lease.ResourceVersion, c.leases[cmp.Or(lease.Name, leaseName)] = strconv.Itoa(c.revision), lease
}

func (c *Cluster) writeLease(r *http.Request) runtime.Object {
	lease, current := new(coordinationv1.Lease), ""
	if err := decode(r, lease); err != nil {
		return badRequest(err)
	}
	if old := c.leases[lease.Name]; old != nil {
		current = old.ResourceVersion
	}
	if lease.ResourceVersion != current {
		modified := errors.New("the object has been modified")
		return &apierrors.NewConflict(coordinationv1.Resource("leases"), lease.Name, modified).ErrStatus
	}
	c.storeLease(lease)
	return lease
}

// Set writes a key of a ConfigMap.
func (c *Cluster) Set(s kube.Setting, value []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settings[s] = string(value)
}

// Get reads a key of a ConfigMap.
func (c *Cluster) Get(s kube.Setting) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	return []byte(c.settings[s])
}

func (c *Cluster) getConfigMap(r *http.Request) runtime.Object {
	for s, value := range c.settings {
		if s.Namespace == r.PathValue("namespace") && s.Name == r.PathValue("name") {
			return new(configMap(s, value))
		}
	}
	return notFound("configmaps", r)
}

func (c *Cluster) listConfigMaps(r *http.Request) runtime.Object {
	list := new(corev1.ConfigMapList)
	for s, value := range c.settings {
		if s.Namespace == r.PathValue("namespace") {
			list.Items = append(list.Items, configMap(s, value))
		}
	}
	slices.SortFunc(list.Items, func(a, b corev1.ConfigMap) int { return strings.Compare(a.Name, b.Name) })
	return list
}

func configMap(s kube.Setting, value string) corev1.ConfigMap {
	meta := metav1.ObjectMeta{Namespace: s.Namespace, Name: s.Name}
	return corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{s.Key: value}}
}

func (c *Cluster) putConfigMap(r *http.Request) runtime.Object {
	written := new(corev1.ConfigMap)
	if err := decode(r, written); err != nil {
		return badRequest(err)
	}
	for key, value := range written.Data {
		c.settings[kube.Setting{Namespace: written.Namespace, Name: written.Name, Key: key}] = value
	}
	return written
}

func (c *Cluster) deleteConfigMap(r *http.Request) runtime.Object {
	maps.DeleteFunc(c.settings, func(s kube.Setting, _ string) bool { return s.Name == r.PathValue("name") })
	return success
}

// restartProxies stands for the deletion of kube-proxy's pods, whose successors read the ConfigMap.
func (c *Cluster) restartProxies(*http.Request) runtime.Object {
	c.proxyConfig = c.settings[kube.ProxyConfig]
	return success
}

func (c *Cluster) createSecret(r *http.Request) runtime.Object {
	secret := new(corev1.Secret)
	if err := decode(r, secret); err != nil {
		return badRequest(err)
	}
	c.secrets[secret.Name] = secret
	return secret
}

// AcceptsToken reports whether a bootstrap token exists with this ID and secret.
func (c *Cluster) AcceptsToken(id, secret string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	token := c.secrets["bootstrap-token-"+id]
	return token != nil && token.StringData["token-secret"] == secret
}
