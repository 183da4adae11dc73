package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Service is one that chooses its pods by their labels.
type Service struct {
	Backends
	Name           string
	Headless       bool
	SendsToUnready bool   // publishNotReadyAddresses
	LocalPolicy    string // the traffic policy that is Local, if one is
}

// NewService summarizes a Service.
func NewService(service *corev1.Service) Service {
	spec := service.Spec
	s := Service{
		Backends: Backends{service.Namespace, spec.Selector}, Name: service.Name,
		Headless: spec.ClusterIP == corev1.ClusterIPNone, SendsToUnready: spec.PublishNotReadyAddresses,
	}
	if spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal {
		s.LocalPolicy = "externalTrafficPolicy"
	}
	if ptr.Deref(spec.InternalTrafficPolicy, "") == corev1.ServiceInternalTrafficPolicyLocal {
		s.LocalPolicy = "internalTrafficPolicy"
	}
	return s
}

// Services lists those of all namespaces that have a selector.
func (c *Client) Services(ctx context.Context) (services []Service, err error) {
	list := c.api.CoreV1().Services(metav1.NamespaceAll).List
	err = eachItem(ctx, list, metav1.ListOptions{}, func(service *corev1.Service) {
		if len(service.Spec.Selector) > 0 {
			services = append(services, NewService(service))
		}
	})
	return services, err
}
