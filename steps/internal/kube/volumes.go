package kube

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"

	"kwiz/engine"
)

// AwaitDetached waits until a node has no attached volumes but those of its remaining pods, such as a DaemonSet's.
func (c *Client) AwaitDetached(ctx context.Context, node string) error {
	changed := make(chan struct{}, 1)
	defer c.attachments.follow(changed)()
	return engine.Watch(ctx, node+"'s volumes to be detached", changed, func(ctx context.Context) error {
		volumes, err := c.Detaching(ctx, node)
		if len(volumes) > 0 {
			return engine.WithFix(engine.NotYet("still attached: %s", strings.Join(volumes, ", ")),
				"See kubectl describe volumeattachment, and the storage driver's log.")
		}
		return err
	})
}

// Detaching names the volumes that are attached to a node, and that no pod there uses.
func (c *Client) Detaching(ctx context.Context, node string) ([]string, error) {
	defer c.attachments.follow(make(chan struct{}))()
	attachments, err := c.attachments.read(ctx)
	var attached []string
	for _, a := range attachments {
		if volume := a.Spec.Source.PersistentVolumeName; a.Spec.NodeName == node && volume != nil {
			attached = append(attached, *volume)
		}
	}
	if len(attached) == 0 {
		return nil, err
	}
	pods, err := c.podsOn(ctx, node)
	if err != nil {
		return nil, err
	}
	var unused []string
	for _, name := range slices.Sorted(slices.Values(attached)) {
		volume, err := c.api.CoreV1().PersistentVolumes().Get(ctx, name, metav1.GetOptions{})
		if ignoreNotFound(err) != nil {
			return nil, classify(err)
		}
		if err != nil || !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return uses(pod, claimOn(volume)) }) {
			unused = append(unused, name)
		}
	}
	return unused, nil
}

// claimOn is NAMESPACE/NAME, or empty for a volume that nobody has claimed.
func claimOn(volume *corev1.PersistentVolume) string {
	if claim := volume.Spec.ClaimRef; claim != nil {
		return claim.Namespace + "/" + claim.Name
	}
	return ""
}

func uses(pod *corev1.Pod, claim string) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && claim == pod.Namespace+"/"+v.PersistentVolumeClaim.ClaimName ||
			v.Ephemeral != nil && claim == pod.Namespace+"/"+ephemeral.VolumeClaimName(pod, &v)
	})
}
