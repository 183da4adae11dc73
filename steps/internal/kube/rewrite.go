package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// Resource is a kind of object, in the API version that its group prefers.
type Resource = schema.GroupVersionResource

// StoredResources lists those that can be listed and updated. It leaves out the groups that do not answer.
func (c *Client) StoredResources() (resources []Resource, _ error) {
	groups, err := c.api.Discovery().ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, classify(err)
	}
	for _, group := range groups {
		version, _ := schema.ParseGroupVersion(group.GroupVersion) // the API has written it
		for _, r := range group.APIResources {
			if slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "update") {
				resources = append(resources, version.WithResource(r.Name))
			}
		}
	}
	slices.SortFunc(resources, func(a, b Resource) int { return strings.Compare(a.String(), b.String()) })
	return resources, nil
}

// Rewrite updates every object of a resource without a change, so that the API server stores it with its newest key.
// An object that somebody else has changed or deleted meanwhile needs no update.
func (c *Client) Rewrite(ctx context.Context, r Resource, progress func(done int)) error {
	const page, atOnce = "200", 8
	done := 0
	for next, more := "", true; more; more = next != "" {
		var list struct {
			Metadata struct{ Continue string }
			Items    []json.RawMessage
		}
		text, err := c.resource("GET", r, "").Param("limit", page).Param("continue", next).DoRaw(ctx)
		if err != nil {
			return classify(err)
		} else if err := json.Unmarshal(text, &list); err != nil {
			return err
		}
		var updates errgroup.Group
		updates.SetLimit(atOnce)
		for _, item := range list.Items {
			updates.Go(func() error { return c.rewrite(ctx, r, item) })
		}
		if err := updates.Wait(); err != nil {
			return err
		}
		done, next = done+len(list.Items), list.Metadata.Continue
		progress(done)
	}
	return nil
}

func (c *Client) rewrite(ctx context.Context, r Resource, item []byte) error {
	var o Object
	_ = json.Unmarshal(item, &o) // it is part of a list that was read
	ref := o.Metadata
	err := c.resource("PUT", r, ref.Namespace).Suffix(ref.Name).Body(item).Do(ctx).Error()
	if err == nil || apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return fmt.Errorf("cannot update %s %s: %w", r.Resource, path.Join(ref.Namespace, ref.Name), classify(err))
}

func (c *Client) resource(verb string, r Resource, namespace string) *rest.Request {
	at := path.Join("/apis", r.Group, r.Version)
	if r.Group == "" {
		at = "/api/" + r.Version
	}
	if namespace != "" {
		at = path.Join(at, "namespaces", namespace)
	}
	return c.api.Discovery().RESTClient().Verb(verb).AbsPath(at, r.Resource).
		SetHeader("Accept", "application/json").SetHeader("Content-Type", "application/json")
}
