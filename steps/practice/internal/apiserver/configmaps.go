package apiserver

import (
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"kwiz/steps/internal/kube"
)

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

// restartProxies stands for the deletion of kube-proxy's pods, whose successors read the ConfigMap.
func (c *Cluster) restartProxies(*http.Request) runtime.Object {
	c.proxyConfig = c.settings[kube.ProxyConfig]
	return success
}
