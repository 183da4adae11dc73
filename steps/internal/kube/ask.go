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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"kwiz/engine"
)

// askAtOnce bounds the evictions in flight.
const askAtOnce = 16

// askEviction returns nil also for a pod that is gone.
func (c *Client) askEviction(ctx context.Context, p Pod, options metav1.DeleteOptions) error {
	// Without MaxRetries(0), client-go sleeps through a Retry-After of ten seconds.
	request := c.api.CoreV1().RESTClient().Post().Namespace(p.Namespace).Resource("pods").Name(p.Name).SubResource("eviction").MaxRetries(0)
	for _, stage := range options.DryRun {
		request.Param("dryRun", stage) // webhooks learn of it from here, not from the body
	}
	return ignoreNotFound(request.Body(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name}, DeleteOptions: &options}).Do(ctx).Error())
}

func byBudget(err error) bool { return apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause) }

func byOverlap(err error) bool {
	return strings.Contains(err.Error(), "more than one PodDisruptionBudget")
}

func byNamespace(err error) bool {
	return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// Objection is a refusal to evict that comes from no budget: from a webhook, say, or a policy.
type Objection struct {
	Message string
	Firm    bool // it is not of the kind that asks to be tried again
}

// DryRunEvictions asks for evictions as a dry run. Pods of one controller with equal labels are taken to get
// equal answers. It takes one request's timeout at most, and a pod without an answer has no objection.
func (c *Client) DryRunEvictions(ctx context.Context, loads map[string]NodePods) map[types.UID]Objection {
	alike := map[string][]Pod{}
	for _, load := range loads {
		for _, p := range load.Pods {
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
	var (
		objections = map[types.UID]Objection{}
		mu         sync.Mutex
		asking     errgroup.Group
	)
	asking.SetLimit(askAtOnce)
	for _, pods := range alike {
		asking.Go(func() error {
			err := c.askEviction(ctx, pods[0], metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
			if !errors.As(err, new(*apierrors.StatusError)) || byBudget(err) || byOverlap(err) || byNamespace(err) {
				return nil
			}
			mu.Lock()
			defer mu.Unlock()
			for _, p := range pods {
				objections[p.UID] = Objection{Message: strings.ReplaceAll(err.Error(), pods[0].Name, p.Name), Firm: !engine.IsRetryable(err)}
			}
			return nil
		})
	}
	_ = asking.Wait()
	return objections
}
