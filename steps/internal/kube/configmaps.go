package kube

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Setting is one key of a ConfigMap.
type Setting struct{ Namespace, Name, Key string }

func (s Setting) String() string { return s.Namespace + "/" + s.Name }

// The settings that kubeadm keeps in the cluster.
var (
	KubeadmConfig = Setting{metav1.NamespaceSystem, "kubeadm-config", "ClusterConfiguration"}
	KubeletConfig = Setting{metav1.NamespaceSystem, "kubelet-config", "kubelet"}
	ClusterInfo   = Setting{metav1.NamespacePublic, "cluster-info", "kubeconfig"}
	Corefile      = Setting{metav1.NamespaceSystem, "coredns", "Corefile"}
	ProxyConfig   = Setting{metav1.NamespaceSystem, "kube-proxy", "kubeconfig.conf"}
)

// EtcdPins lists the values of etcd.local.imageTag that kwiz has set. It is a ConfigMap of
// its own, since kubeadm drops whatever else it finds in kubeadm-config.
var EtcdPins = Setting{metav1.NamespaceSystem, "kwiz-etcd-pins", "tags"}

// Read reads a setting that must exist.
func (c *Client) Read(ctx context.Context, s Setting) ([]byte, error) {
	value, err := c.ReadIfAny(ctx, s)
	if err == nil && len(value) == 0 {
		err = fmt.Errorf("there is no ConfigMap %s with the key %s", s, s.Key)
	}
	return value, err
}

// ReadIfAny reads a setting. It returns nothing if the ConfigMap or the key is absent.
func (c *Client) ReadIfAny(ctx context.Context, s Setting) ([]byte, error) {
	value, _, err := c.ReadWithUpdate(ctx, s)
	return value, err
}

// Update is the last change of a setting. The zero value is one that the API does not know of.
type Update struct {
	Time      time.Time
	ByKubeadm bool
}

// ReadWithUpdate is ReadIfAny, and also tells when the setting last changed.
func (c *Client) ReadWithUpdate(ctx context.Context, s Setting) (value []byte, last Update, _ error) {
	cm, err := c.api.CoreV1().ConfigMaps(s.Namespace).Get(ctx, s.Name, metav1.GetOptions{})
	if err != nil {
		return nil, last, ignoreNotFound(err)
	}
	for _, entry := range cm.ManagedFields {
		owns := entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.String(), "f:"+s.Key)
		if owns && entry.Time != nil && entry.Time.After(last.Time) {
			last = Update{entry.Time.Time, entry.Manager == "kubeadm"}
		}
	}
	return []byte(cm.Data[s.Key]), last, nil
}

// Edit changes a setting. A concurrent change gives a retryable error.
func (c *Client) Edit(ctx context.Context, s Setting, edit func([]byte) ([]byte, error)) error {
	maps := c.api.CoreV1().ConfigMaps(s.Namespace)
	cm, err := maps.Get(ctx, s.Name, metav1.GetOptions{})
	if err != nil {
		return classify(err)
	}
	value, err := edit([]byte(cm.Data[s.Key]))
	if err != nil || string(value) == cm.Data[s.Key] {
		return err
	}
	cm.Data[s.Key] = string(value)
	_, err = maps.Update(ctx, cm, metav1.UpdateOptions{})
	return classify(err)
}

// Write sets the one setting of a ConfigMap, which it makes if need be.
func (c *Client) Write(ctx context.Context, s Setting, value string) error {
	maps := c.api.CoreV1().ConfigMaps(s.Namespace)
	cm := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: s.Name}, Data: map[string]string{s.Key: value},
	}
	_, err := maps.Update(ctx, cm, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = maps.Create(ctx, cm, metav1.CreateOptions{})
	}
	return classify(err)
}

// Delete deletes a setting's ConfigMap, if it exists.
func (c *Client) Delete(ctx context.Context, s Setting) error {
	return ignoreNotFound(c.api.CoreV1().ConfigMaps(s.Namespace).Delete(ctx, s.Name, metav1.DeleteOptions{}))
}

// Mentions lists, for each text, the keys of kube-system's ConfigMaps that contain it.
func (c *Client) Mentions(ctx context.Context, texts []string) (map[string][]Setting, error) {
	patterns, found := map[string]*regexp.Regexp{}, map[string][]Setting{}
	for _, text := range texts {
		patterns[text] = regexp.MustCompile(`(^|[^\w.-])` + regexp.QuoteMeta(text) + `\b`)
	}
	list := c.api.CoreV1().ConfigMaps(metav1.NamespaceSystem).List
	err := eachItem(ctx, list, metav1.ListOptions{}, func(cm *corev1.ConfigMap) {
		for _, key := range slices.Sorted(maps.Keys(cm.Data)) {
			for text, pattern := range patterns {
				if pattern.MatchString(cm.Data[key]) {
					found[text] = append(found[text], Setting{cm.Namespace, cm.Name, key})
				}
			}
		}
	})
	return found, err
}

// IsOwnEtcdPin reports whether kwiz has set this value of etcd.local.imageTag.
func (c *Client) IsOwnEtcdPin(ctx context.Context, tag string) (bool, error) {
	pins, err := c.ReadIfAny(ctx, EtcdPins)
	return slices.Contains(strings.Fields(string(pins)), tag), err
}
