package kube

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

// These read objects as etcd stores them. What cannot be decoded gives the zero value.

// StoredNode reads a Node.
func StoredNode(value []byte) Node { return summarize(decode(value, new(corev1.Node))) }

// StoredSetting reads a setting from its ConfigMap.
func StoredSetting(value []byte, s Setting) []byte {
	return []byte(decode(value, new(corev1.ConfigMap)).Data[s.Key])
}

// StoredHeartbeat reads when a Lease was last renewed.
func StoredHeartbeat(value []byte) time.Time {
	if renewed := decode(value, new(coordinationv1.Lease)).Spec.RenewTime; renewed != nil {
		return renewed.Time
	}
	return time.Time{}
}

func decode[T runtime.Object](value []byte, into T) T {
	_, _, _ = scheme.Codecs.UniversalDeserializer().Decode(value, nil, into)
	return into
}
