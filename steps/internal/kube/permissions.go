package kube

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Everything is the permission of a cluster-admin, which kubeadm needs for an upgrade.
const Everything = "* *.*"

// Denied lists those of the permissions that the client lacks. Each is "VERB RESOURCE[.GROUP][/SUBRESOURCE]", and
// then " in NAMESPACE" unless it is for all namespaces. Asking changes nothing.
func (c *Client) Denied(ctx context.Context, permissions ...string) ([]string, error) {
	if len(permissions) == 0 {
		return nil, nil
	}
	if allowed, err := c.may(ctx, Everything); allowed || err != nil {
		return nil, err
	}
	denied := make([]string, len(permissions))
	var asking errgroup.Group
	for i, permission := range permissions {
		asking.Go(func() error {
			allowed, err := c.may(ctx, permission)
			if !allowed {
				denied[i] = permission
			}
			return err
		})
	}
	if err := asking.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(denied, func(permission string) bool { return permission == "" }), nil
}

func (c *Client) may(ctx context.Context, permission string) (bool, error) {
	var a authorizationv1.ResourceAttributes
	permission, a.Namespace, _ = strings.Cut(permission, " in ")
	a.Verb, permission, _ = strings.Cut(permission, " ")
	permission, a.Subresource, _ = strings.Cut(permission, "/")
	a.Resource, a.Group, _ = strings.Cut(permission, ".")
	review := &authorizationv1.SelfSubjectAccessReview{}
	review.Spec.ResourceAttributes = &a
	review, err := c.api.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, classify(err)
}
