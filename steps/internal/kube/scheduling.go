package kube

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
)

// SchedulingState is what decides whether pods may leave their nodes, and where their replacements fit.
type SchedulingState struct {
	Pods         []Pod // of all nodes, and of none
	PDBs         []PDB
	Volumes      map[string]*corev1.PersistentVolume // by claim, as NAMESPACE/NAME
	Namespaces   map[string]map[string]string        // their labels
	Webhooks     []Webhook
	Services     []Service
	Objections   map[types.UID]Objection // by pod; see DryRunEvictions
	Replacements map[types.UID]Objection // by owner; see DryRunReplacements
	Owners                               // of the pods to drain
}

// SchedulingState reads the fields that do not depend on which pods are drained.
func (c *Client) SchedulingState(ctx context.Context, podsPerPage int64) (SchedulingState, error) {
	s := SchedulingState{Volumes: map[string]*corev1.PersistentVolume{}, Namespaces: map[string]map[string]string{}}
	core, all := c.api.CoreV1(), metav1.ListOptions{}
	var reading errgroup.Group
	reading.Go(func() error {
		paged, pods := metav1.ListOptions{Limit: podsPerPage}, compactor{}
		return eachItem(ctx, core.Pods(metav1.NamespaceAll).List, paged, func(pod *corev1.Pod) {
			s.Pods = append(s.Pods, pods.compact(pod))
		})
	})
	reading.Go(func() (err error) {
		s.PDBs, err = c.PDBs(ctx)
		return err
	})
	reading.Go(func() (err error) {
		s.Webhooks, err = c.webhooks(ctx)
		return err
	})
	reading.Go(func() (err error) {
		s.Services, err = c.Services(ctx)
		return err
	})
	reading.Go(func() error {
		list := core.PersistentVolumes().List
		return eachItem(ctx, list, all, func(pv *corev1.PersistentVolume) { s.Volumes[claimOn(pv)] = pv })
	})
	reading.Go(func() error {
		list := core.Namespaces().List
		return eachItem(ctx, list, all, func(ns *corev1.Namespace) { s.Namespaces[ns.Name] = ns.Labels })
	})
	err := reading.Wait()
	return s, err
}

// PDBs lists the PodDisruptionBudgets of all namespaces.
func (c *Client) PDBs(ctx context.Context) (pdbs []PDB, err error) {
	list := c.api.PolicyV1().PodDisruptionBudgets(metav1.NamespaceAll).List
	err = eachItem(ctx, list, metav1.ListOptions{}, func(pdb *policyv1.PodDisruptionBudget) {
		pdbs = append(pdbs, NewPDB(pdb))
	})
	return pdbs, err
}

// PodsByNode is NodePods for each of the nodes, from the pods in s. Left to itself, kubectl's drain
// helper would ask the API for every node's pods, and for the DaemonSet of each pod that has one.
func (c *Client) PodsByNode(
	ctx context.Context, s SchedulingState, nodes []string, filter Filter,
) (map[string]NodePods, error) {
	byNode := map[string][]Pod{}
	for _, p := range s.Pods {
		byNode[p.Object.Spec.NodeName] = append(byNode[p.Object.Spec.NodeName], p)
	}
	result, daemonSets := map[string]NodePods{}, map[string]error{}
	for _, node := range nodes {
		known := byNode[node]
		filtered, err := drainFilter(ctx, cachedAPI{c.api, known, daemonSets}, node, filter)
		if err != nil {
			return nil, err
		}
		for i, p := range filtered.Pods { // kubectl's copies would double the memory
			same := func(o Pod) bool { return o.Namespace == p.Namespace && o.Name == p.Name }
			filtered.Pods[i] = known[slices.IndexFunc(known, same)]
		}
		result[node] = filtered
	}
	return result, nil
}

// cachedAPI answers the two requests of kubectl's drain filters: it lists one node's pods from memory,
// and asks the API server for each DaemonSet only once.
type cachedAPI struct {
	kubernetes.Interface
	pods       []Pod
	daemonSets map[string]error // by NAMESPACE/NAME; nil if the DaemonSet exists
}

func (c cachedAPI) CoreV1() coreclient.CoreV1Interface { return cachedPods{pods: c.pods} }

func (c cachedAPI) AppsV1() appsclient.AppsV1Interface {
	return cachedDaemonSets{AppsV1Interface: c.Interface.AppsV1(), seen: c.daemonSets}
}

type cachedPods struct {
	coreclient.CoreV1Interface
	coreclient.PodInterface
	pods []Pod
}

func (c cachedPods) Pods(string) coreclient.PodInterface { return c }

func (c cachedPods) List(_ context.Context, options metav1.ListOptions) (*corev1.PodList, error) {
	selector, err := labels.Parse(options.LabelSelector)
	list := &corev1.PodList{Items: make([]corev1.Pod, 0, len(c.pods))}
	for _, p := range c.pods {
		if err == nil && selector.Matches(labels.Set(p.Labels)) {
			list.Items = append(list.Items, *p.Object)
		}
	}
	return list, err
}

type cachedDaemonSets struct {
	appsclient.AppsV1Interface
	appsclient.DaemonSetInterface
	namespace string
	seen      map[string]error
}

func (c cachedDaemonSets) DaemonSets(namespace string) appsclient.DaemonSetInterface {
	c.namespace, c.DaemonSetInterface = namespace, c.AppsV1Interface.DaemonSets(namespace)
	return c
}

// Get returns an empty DaemonSet: the filter only wants to know whether it exists.
func (c cachedDaemonSets) Get(ctx context.Context, name string, options metav1.GetOptions) (*appsv1.DaemonSet, error) {
	key := c.namespace + "/" + name
	err, asked := c.seen[key]
	if !asked {
		_, err = c.DaemonSetInterface.Get(ctx, name, options)
	}
	if err == nil || apierrors.IsNotFound(err) {
		c.seen[key] = err
	}
	return new(appsv1.DaemonSet), err
}
