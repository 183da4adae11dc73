package kube

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
)

// PodsByNode is NodePods for each of the nodes, from the pods of a scene. Left to itself, kubectl
// would ask the API for every node's pods, and for the DaemonSet of each pod that has one.
func (c *Client) PodsByNode(ctx context.Context, s SchedulingState, nodes []string, filter Filter) (map[string]NodePods, error) {
	byNode := map[string][]Pod{}
	for _, p := range s.Pods {
		byNode[p.Object.Spec.NodeName] = append(byNode[p.Object.Spec.NodeName], p)
	}
	loads, known := map[string]NodePods{}, &recollection{Interface: c.api, daemonSets: map[[2]string]error{}}
	for _, node := range nodes {
		known.pods = byNode[node]
		load, err := sift(ctx, known, node, filter)
		if err != nil {
			return nil, err
		}
		for i, p := range load.Pods { // so that kubectl's copies can go
			load.Pods[i] = known.pods[slices.IndexFunc(known.pods, func(o Pod) bool { return o.Namespace == p.Namespace && o.Name == p.Name })]
		}
		loads[node] = load
	}
	return loads, nil
}

// recollection is an API that answers the two questions of kubectl's filters from what is known.
type recollection struct {
	kubernetes.Interface
	pods       []Pod               // of the node in question
	daemonSets map[[2]string]error // nil for one that exists
}

type (
	recalledCore struct {
		coreclient.CoreV1Interface
		*recollection
	}
	recalledPods struct {
		coreclient.PodInterface
		*recollection
	}
	recalledApps struct {
		appsclient.AppsV1Interface
		*recollection
	}
	recalledSets struct {
		appsclient.DaemonSetInterface
		*recollection
		namespace string
	}
)

func (r *recollection) CoreV1() coreclient.CoreV1Interface {
	return recalledCore{r.Interface.CoreV1(), r}
}

func (r *recollection) AppsV1() appsclient.AppsV1Interface {
	return recalledApps{r.Interface.AppsV1(), r}
}

func (r recalledCore) Pods(namespace string) coreclient.PodInterface {
	return recalledPods{r.CoreV1Interface.Pods(namespace), r.recollection}
}

func (r recalledApps) DaemonSets(namespace string) appsclient.DaemonSetInterface {
	return recalledSets{r.AppsV1Interface.DaemonSets(namespace), r.recollection, namespace}
}

func (r recalledPods) List(_ context.Context, options metav1.ListOptions) (*corev1.PodList, error) {
	selector, err := labels.Parse(options.LabelSelector)
	list := new(corev1.PodList)
	for _, p := range r.pods {
		if err == nil && selector.Matches(labels.Set(p.Labels)) {
			list.Items = append(list.Items, *p.Object)
		}
	}
	return list, err
}

// Get tells only whether there is one.
func (r recalledSets) Get(ctx context.Context, name string, options metav1.GetOptions) (*appsv1.DaemonSet, error) {
	key := [2]string{r.namespace, name}
	err, asked := r.daemonSets[key]
	if !asked {
		if _, err = r.DaemonSetInterface.Get(ctx, name, options); err == nil || apierrors.IsNotFound(err) {
			r.daemonSets[key] = err
		}
	}
	return new(appsv1.DaemonSet), err
}
