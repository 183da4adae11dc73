package apiserver

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// Deployment is a workload in the namespace default. Its pods have its name as the label app.
type Deployment struct {
	Name           string
	Nodes          []string // where each replica starts
	MilliCPU       int64
	MaxUnavailable *int // of its PodDisruptionBudget, if it has one
}

type deployment struct {
	Deployment
	fewestReady int
}

const templateHash = "1"

// replicaSet is the name of the pods' ReplicaSet. That of web is so short that a screen has room for its pods' names.
func (d *deployment) replicaSet() string {
	if d.Name == "web" {
		return d.Name
	}
	return d.Name + "-" + templateHash
}

func (d *deployment) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": d.Name}}
}

func (d *deployment) newPod() *corev1.Pod {
	p := newPod(metav1.NamespaceDefault, d.replicaSet(), "ReplicaSet")
	p.Labels = map[string]string{"app": d.Name, appsv1.DefaultDeploymentUniqueLabelKey: templateHash}
	if d.MilliCPU > 0 {
		requests := corev1.ResourceList{"cpu": *resource.NewMilliQuantity(d.MilliCPU, resource.DecimalSI)}
		p.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}}
	}
	return p
}

// Deploy starts the workload web, whose PodDisruptionBudget lets one replica be away at a time.
func (c *Cluster) Deploy(replicas int) {
	c.mu.Lock()
	workers := c.schedulable()
	c.mu.Unlock()
	web := Deployment{Name: "web", MaxUnavailable: new(1)}
	for i := range replicas {
		web.Nodes = append(web.Nodes, workers[i%len(workers)])
	}
	c.Apply(web)
}

// Apply starts a workload whose pods are ready, in the place of any of its name.
func (c *Cluster) Apply(spec Deployment) {
	c.mu.Lock()
	defer c.mu.Unlock()
	d := &deployment{spec, len(spec.Nodes)}
	c.pods = slices.DeleteFunc(c.pods, func(p *corev1.Pod) bool { return p.Labels["app"] == d.Name })
	c.deployments = append(slices.DeleteFunc(c.deployments, func(o *deployment) bool { return o.Name == d.Name }), d)
	for _, node := range d.Nodes {
		p := d.newPod()
		scheduled := metav1.NewTime(time.Now().Add(-c.podDelay))
		p.Status.Conditions = []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: scheduled},
		}
		c.addPod(p, node)
	}
}

// scale does what the ReplicaSet's controller does. Of too many pods it deletes the newest.
func (c *Cluster) scale(d *deployment) {
	var own []*corev1.Pod
	for _, p := range c.pods {
		if p.Labels["app"] == d.Name && p.DeletionTimestamp == nil && metav1.GetControllerOfNoCopy(p) != nil {
			own = append(own, p)
		}
	}
	for range len(d.Nodes) - len(own) {
		c.pods = append(c.pods, d.newPod())
	}
	for _, p := range own[min(len(own), len(d.Nodes)):] {
		terminate(p)
	}
}

func (c *Cluster) deploymentPDBs() (pdbs []policyv1.PodDisruptionBudget) {
	ready := c.readyByApp()
	for _, d := range c.deployments {
		if d.MaxUnavailable == nil {
			continue
		}
		healthy, desired := int32(ready[d.Name]), int32(max(0, len(d.Nodes)-*d.MaxUnavailable))
		pdbs = append(pdbs, policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: metav1.NamespaceDefault, Name: d.Name, UID: types.UID("pdb-" + d.Name),
				ResourceVersion: fmt.Sprint(c.evictions[d.Name], "-", healthy),
			},
			Spec: policyv1.PodDisruptionBudgetSpec{
				MaxUnavailable: new(intstr.FromInt(*d.MaxUnavailable)), Selector: d.selector(),
			},
			Status: policyv1.PodDisruptionBudgetStatus{
				ExpectedPods: int32(len(d.Nodes)), CurrentHealthy: healthy, DesiredHealthy: desired,
				DisruptionsAllowed: max(0, healthy-desired),
			},
		})
	}
	return pdbs
}

func (c *Cluster) getReplicaSet(r *http.Request) runtime.Object {
	for _, d := range c.deployments {
		if d.replicaSet() == r.PathValue("name") {
			spec := appsv1.ReplicaSetSpec{Replicas: new(int32(len(d.Nodes))), Selector: d.selector()}
			return &appsv1.ReplicaSet{Spec: spec}
		}
	}
	return notFound("replicasets", r)
}

func (c *Cluster) listDeployments(*http.Request) runtime.Object {
	list := new(appsv1.DeploymentList)
	for _, d := range c.deployments {
		item := appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: d.Name}}
		item.Spec.Replicas, item.Spec.Template.Labels = new(int32(len(d.Nodes))), d.selector().MatchLabels
		list.Items = append(list.Items, item)
	}
	return list
}

func (c *Cluster) patchPod(r *http.Request) runtime.Object {
	i := c.findPod(r)
	if i < 0 {
		return notFound("pods", r)
	}
	patch, _ := io.ReadAll(r.Body)
	before, _ := json.Marshal(c.pods[i].ObjectMeta)
	after, err := strategicpatch.StrategicMergePatch(fmt.Appendf(nil, `{"metadata":%s}`, before), patch, corev1.Pod{})
	var patched corev1.Pod
	if err == nil {
		err = json.Unmarshal(after, &patched)
	}
	if err != nil {
		return badRequest(err)
	}
	c.pods[i].ObjectMeta = patched.ObjectMeta
	return c.pods[i]
}

// Workload is what has become of a Deployment.
type Workload struct {
	Nodes       []string // of its pods that are not terminating, sorted
	Orphans     int      // those of them that have no controller, or an annotation of kwiz's
	FewestReady int      // ever
}

func (c *Cluster) workloads() map[string]Workload {
	all := map[string]Workload{}
	for _, d := range c.deployments {
		w := Workload{FewestReady: d.fewestReady}
		for _, p := range c.pods {
			if p.Labels["app"] != d.Name || p.DeletionTimestamp != nil {
				continue
			}
			w.Nodes = append(w.Nodes, p.Spec.NodeName)
			if metav1.GetControllerOfNoCopy(p) == nil || strings.Contains(fmt.Sprint(p.Annotations), "kwiz") {
				w.Orphans++
			}
		}
		slices.Sort(w.Nodes)
		all[d.Name] = w
	}
	return all
}
