package kube

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"kwiz/engine"
	"kwiz/steps/internal/lists"
)

// maxInFlight bounds the concurrent eviction requests.
const maxInFlight = 16

// askEviction requests an eviction. It returns nil also for a pod that is gone.
func (c *Client) askEviction(ctx context.Context, p Pod, options metav1.DeleteOptions) error {
	// Without MaxRetries(0), client-go sleeps through a Retry-After of ten seconds.
	request := c.api.CoreV1().RESTClient().Post().Namespace(p.Namespace).Resource("pods").Name(p.Name).
		SubResource("eviction").MaxRetries(0)
	for _, stage := range options.DryRun {
		request.Param("dryRun", stage) // webhooks learn of it from here, not from the body
	}
	eviction := &policyv1.Eviction{DeleteOptions: &options}
	eviction.Namespace, eviction.Name = p.Namespace, p.Name
	return ignoreNotFound(request.Body(eviction).Do(ctx).Error())
}

func refusedByPDB(err error) bool {
	return apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause)
}

func refusedByMultiplePDBs(err error) bool {
	return strings.Contains(err.Error(), "more than one PodDisruptionBudget")
}

func refusedByWebhookFailure(err error) bool {
	return err != nil && strings.Contains(err.Error(), "failed calling webhook")
}

func namespaceTerminating(err error) bool {
	return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// Objection is a refusal that comes from a webhook or a policy, not from a PodDisruptionBudget.
type Objection struct {
	Message    string
	Firm       bool // the refusal is not retryable
	Unanswered bool // there was no answer in time, and so there is no message
	OverQuota  bool // a ResourceQuota has no room for the replacement until the old pod has gone
}

// DryRunEvictions asks for evictions as a dry run. Pods of one controller with equal labels are taken to get
// equal answers. It takes one request's timeout at most, though a webhook may take longer.
func (c *Client) DryRunEvictions(ctx context.Context, byNode map[string]NodePods) map[types.UID]Objection {
	alike := map[string][]Pod{}
	for _, nodePods := range byNode {
		for _, p := range nodePods.Pods {
			key := string(p.UID)
			if p.Owner != "" {
				key = fmt.Sprint(p.Owner, p.Labels)
			}
			if !p.Ending {
				alike[key] = append(alike[key], p)
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, c.servers.timeout)
	defer cancel()
	objections := map[types.UID]Objection{}
	var mu sync.Mutex
	var asking errgroup.Group
	asking.SetLimit(maxInFlight)
	for _, pods := range alike {
		asking.Go(func() error {
			err := c.askEviction(ctx, pods[0], metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
			if err == nil || refusedByPDB(err) || refusedByMultiplePDBs(err) || namespaceTerminating(err) {
				return nil
			}
			mu.Lock()
			defer mu.Unlock()
			for _, p := range pods {
				objections[p.UID] = Objection{Unanswered: true}
				if errors.As(err, new(*apierrors.StatusError)) {
					message := strings.ReplaceAll(err.Error(), pods[0].Name, p.Name)
					objections[p.UID] = Objection{Message: message, Firm: !engine.IsRetryable(err)}
				}
			}
			return nil
		})
	}
	_ = asking.Wait()
	return objections
}

// PDB is a PodDisruptionBudget.
type PDB struct {
	Namespace, Name            string
	Allowed                    int // evictions, at this moment
	Healthy, Desired, Expected int
	Stale                      bool   // the counts are from before its last edit
	Broken                     string // why its controller cannot count
	AlwaysAllow                bool   // unready pods may go, whatever the counts
	Owner                      string // the custom resource or workload that it belongs to, as "KIND NAME"

	selector labels.Selector
	version  string
}

// NewPDB summarizes a PodDisruptionBudget.
func NewPDB(pdb *policyv1.PodDisruptionBudget) PDB {
	s := pdb.Status
	b := PDB{
		Namespace: pdb.Namespace, Name: pdb.Name, selector: SelectorOf(pdb.Spec.Selector), version: pdb.ResourceVersion,
		Allowed: int(s.DisruptionsAllowed), Stale: s.ObservedGeneration < pdb.Generation,
		Healthy: int(s.CurrentHealthy), Desired: int(s.DesiredHealthy), Expected: int(s.ExpectedPods),
		AlwaysAllow: ptr.Deref(pdb.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow,
	}
	c := meta.FindStatusCondition(s.Conditions, policyv1.DisruptionAllowedCondition)
	if c != nil && c.Reason == policyv1.SyncFailedReason {
		b.Broken = c.Message
	}
	if owners := pdb.OwnerReferences; len(owners) > 0 {
		b.Owner = owners[0].Kind + " " + owners[0].Name
	}
	if b.Stale {
		b.Allowed = 0
	}
	return b
}

// SelectorOf parses a label selector. As in the API server, an invalid one matches nothing.
func SelectorOf(given *metav1.LabelSelector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(given)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

func (b PDB) String() string { return b.Namespace + "/" + b.Name }

// Selects reports whether the pod is one of those that the PDB counts.
func (b PDB) Selects(p Pod) bool {
	return p.Namespace == b.Namespace && b.selector.Matches(labels.Set(p.Labels))
}

// Keys lists the labels by which the PDB selects.
func (b PDB) Keys() []string {
	requirements, _ := b.selector.Requirements()
	return lists.Map(requirements, func(r labels.Requirement) string { return r.Key() })
}

// AllowsNone reports whether the PDB would allow no eviction even with all its pods healthy.
func (b PDB) AllowsNone() bool { return !b.Stale && (b.Broken != "" || b.Desired >= b.Expected) }

// Covers reports whether the eviction API checks the PDB for this pod.
func (b PDB) Covers(p Pod) bool { return p.Guarded && b.Selects(p) }

// SparesUnready reports whether, with so many pods healthy, an unready pod can be evicted without using up the PDB.
func (b PDB) SparesUnready(healthy int) bool {
	return b.AlwaysAllow || healthy >= b.Desired && b.Desired > 0
}

// Standing says why the PDB allows no eviction now.
func (b PDB) Standing() string {
	switch {
	case b.Broken != "":
		return fmt.Sprintf("PodDisruptionBudget %s cannot count its pods: %s", b, b.Broken)
	case b.Stale:
		return fmt.Sprintf("PodDisruptionBudget %s has changed, and its status is not updated yet", b)
	}
	return fmt.Sprintf(
		"PodDisruptionBudget %s has %d of %d pods healthy, and must keep %d", b, b.Healthy, b.Expected, b.Desired)
}
