package kube

import (
	"context"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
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

// LocalVolume is a PersistentVolume whose data is on a node, or can be reached only from there.
type LocalVolume struct {
	Name     string
	Claim    string // NAMESPACE/NAME, if it has one
	Path     string // on the node, unless a driver keeps it
	Anywhere bool   // other nodes can use it too, so its data is on whichever has run its pods
}

// LocalVolumes lists, for each of the leaving nodes, the volumes that have a path there, or that no other node can use.
func (c *Client) LocalVolumes(ctx context.Context, nodes []Node, leaving []string) (map[string][]LocalVolume, error) {
	found := map[string][]LocalVolume{}
	add := func(pv *corev1.PersistentVolume) {
		volume := LocalVolume{Name: pv.Name, Claim: claimOn(pv)}
		if pv.Spec.Local != nil {
			volume.Path = path.Clean(pv.Spec.Local.Path)
		} else if pv.Spec.HostPath != nil {
			volume.Path = path.Clean(pv.Spec.HostPath.Path)
		}
		fits := func(Node) bool { return true }
		if affinity := pv.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
			selector := nodeaffinity.NewLazyErrorNodeSelector(affinity.Required)
			fits = func(n Node) bool {
				matches, _ := selector.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{
					Name:   n.Name,
					Labels: n.Labels,
				}})
				return matches
			}
		}
		var on []string
		for _, n := range nodes {
			if slices.Contains(leaving, n.Name) && fits(n) {
				on = append(on, n.Name)
			}
		}
		if on == nil {
			return
		}
		volume.Anywhere = slices.ContainsFunc(nodes,
			func(n Node) bool { return !slices.Contains(leaving, n.Name) && fits(n) })
		if volume.Path != "" || !volume.Anywhere {
			for _, name := range on {
				found[name] = append(found[name], volume)
			}
		}
	}
	err := eachItem(ctx, c.api.CoreV1().PersistentVolumes().List, metav1.ListOptions{}, add)
	return found, err
}
