package kube

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// LongestWebhook is the greatest timeoutSeconds that the API accepts for an admission webhook.
const LongestWebhook = 30 * time.Second

// Webhook is an admission webhook that bears on a drain. A nil selector matches everything.
type Webhook struct {
	Name            string
	ActsOnEvictions bool      // it may answer a request by moving the pod itself
	Backends        *Backends // if no pod that it sees can be created while these are down

	namespaces, objects labels.Selector
}

// Backends are the pods behind a Service.
type Backends struct {
	Namespace string
	Labels    map[string]string
}

// Has reports whether the pod is one of them.
func (b Backends) Has(p Pod) bool {
	return p.Namespace == b.Namespace && labels.ValidatedSetSelector(b.Labels).Matches(labels.Set(p.Labels))
}

// Sees reports whether the webhook is called for an object with these labels, in a namespace with those.
func (w Webhook) Sees(object, namespace map[string]string) bool {
	matches := func(s labels.Selector, set labels.Set) bool { return s == nil || s.Matches(set) }
	return matches(w.objects, object) && matches(w.namespaces, namespace)
}

// webhooks lists those that bear on a drain.
func (c *Client) webhooks(ctx context.Context) ([]Webhook, error) {
	specs, err := c.webhookSpecs(ctx)
	if err != nil {
		return nil, err
	}
	found, everything := make([]Webhook, len(specs)), &metav1.LabelSelector{}
	var reading errgroup.Group
	for i, spec := range specs {
		found[i] = Webhook{
			Name: spec.Name, ActsOnEvictions: actsOnEvictions(spec),
			namespaces: SelectorOf(cmp.Or(spec.NamespaceSelector, everything)),
			objects:    SelectorOf(cmp.Or(spec.ObjectSelector, everything)),
		}
		if name := spec.ClientConfig.Service; name != nil && mustAdmitPods(spec) {
			reading.Go(func() error {
				service, err := c.api.CoreV1().Services(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
				if err == nil && len(service.Spec.Selector) > 0 {
					found[i].Backends = &Backends{name.Namespace, service.Spec.Selector}
				}
				return ignoreNotFound(err)
			})
		}
	}
	err = reading.Wait()
	return slices.DeleteFunc(found, func(w Webhook) bool { return !w.ActsOnEvictions && w.Backends == nil }), err
}

// webhookSpecs gives the mutating webhooks the type of the validating ones, with the fields that kwiz reads.
func (c *Client) webhookSpecs(ctx context.Context) ([]admissionv1.ValidatingWebhook, error) {
	api, all := c.api.AdmissionregistrationV1(), metav1.ListOptions{}
	var validating, mutating []admissionv1.ValidatingWebhook
	var reading errgroup.Group
	reading.Go(func() error {
		list := api.ValidatingWebhookConfigurations().List
		return eachItem(ctx, list, all, func(set *admissionv1.ValidatingWebhookConfiguration) {
			validating = append(validating, set.Webhooks...)
		})
	})
	reading.Go(func() error {
		list := api.MutatingWebhookConfigurations().List
		return eachItem(ctx, list, all, func(set *admissionv1.MutatingWebhookConfiguration) {
			for _, w := range set.Webhooks {
				mutating = append(mutating, admissionv1.ValidatingWebhook{
					Name: w.Name, Rules: w.Rules, SideEffects: w.SideEffects, FailurePolicy: w.FailurePolicy,
					ClientConfig: w.ClientConfig, MatchConditions: w.MatchConditions,
					NamespaceSelector: w.NamespaceSelector, ObjectSelector: w.ObjectSelector,
				})
			}
		})
	})
	err := reading.Wait()
	return append(mutating, validating...), err
}

// actsOnEvictions is true of a webhook that has a rule for evictions alone, or names them and declares side effects.
// That leaves out the policy engines, which see every request and only judge it.
func actsOnEvictions(w admissionv1.ValidatingWebhook) bool {
	const evictions = "pods/eviction"
	hasEffects := ptr.Deref(w.SideEffects, "") != admissionv1.SideEffectClassNone
	return slices.ContainsFunc(w.Rules, func(rule admissionv1.RuleWithOperations) bool {
		alone := slices.Equal(rule.Resources, []string{evictions})
		return alone || hasEffects && slices.Contains(rule.Resources, evictions)
	})
}

// mustAdmitPods is true of a webhook for new pods that fails closed. Of one with matchConditions, kwiz cannot tell.
func mustAdmitPods(w admissionv1.ValidatingWebhook) bool {
	createsPods := func(r admissionv1.RuleWithOperations) bool {
		return hasAny(r.Operations, admissionv1.Create, admissionv1.OperationAll) &&
			hasAny(r.APIGroups, "", "*") && hasAny(r.Resources, "pods", "*", "*/*")
	}
	failsClosed := ptr.Deref(w.FailurePolicy, admissionv1.Fail) == admissionv1.Fail
	return failsClosed && len(w.MatchConditions) == 0 && slices.ContainsFunc(w.Rules, createsPods)
}

func hasAny[T comparable](all []T, wanted ...T) bool {
	return slices.ContainsFunc(all, func(item T) bool { return slices.Contains(wanted, item) })
}
