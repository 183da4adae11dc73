package kube

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ControlPlaneFiles lists, a path a line, the files that kwiz config apply has copied to every control plane.
var ControlPlaneFiles = Setting{metav1.NamespaceSystem, "kwiz-control-plane-files", "paths"}

// RunningKubeletConfig is the KubeletConfiguration that the node's kubelet has in effect, as JSON.
func (c *Client) RunningKubeletConfig(ctx context.Context, node string) ([]byte, error) {
	body, err := c.api.CoreV1().RESTClient().Get().Resource("nodes").Name(node).SubResource("proxy").
		Suffix("configz").MaxRetries(0).DoRaw(ctx)
	if err != nil {
		return nil, classify(err)
	}
	var answer struct{ KubeletConfig json.RawMessage }
	err = json.Unmarshal(body, &answer)
	return answer.KubeletConfig, err
}

// CountPods counts the node's pods that have not finished.
func (c *Client) CountPods(ctx context.Context, node string) (count int, _ error) {
	list := c.api.CoreV1().Pods(metav1.NamespaceAll).List
	err := eachItem(ctx, list, metav1.ListOptions{FieldSelector: onNode(node)}, func(pod *corev1.Pod) {
		if pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			count++
		}
	})
	return count, err
}
