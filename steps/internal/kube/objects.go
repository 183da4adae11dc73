package kube

import (
	"context"
	"encoding/json"
	"path"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// Ref names an object of one of the built-in kinds that kubeadm writes.
type Ref struct{ APIVersion, Kind, Namespace, Name string }

// RefOf names the object in some JSON.
func RefOf(text []byte) Ref {
	var o Object
	_ = json.Unmarshal(text, &o) // what cannot be read names nothing
	if strings.HasPrefix(o.Kind, "Cluster") {
		o.Metadata.Namespace = ""
	}
	return Ref{o.APIVersion, o.Kind, o.Metadata.Namespace, o.Metadata.Name}
}

func (r Ref) String() string { return r.Kind + " " + path.Join(r.Namespace, r.Name) }

func (c *Client) request(verb string, r Ref) *rest.Request {
	version, _ := schema.ParseGroupVersion(r.APIVersion) // kubeadm has written it
	return c.resource(verb, version.WithResource(strings.ToLower(r.Kind)+"s"), r.Namespace).Suffix(r.Name)
}

// Get reads an object as JSON. It returns nil if there is none.
func (c *Client) Get(ctx context.Context, r Ref) ([]byte, error) {
	result := c.request("GET", r).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, ignoreNotFound(err)
	}
	return result.Raw()
}

// TryUpdate returns what the API would store if the object were replaced, by a dry run.
func (c *Client) TryUpdate(ctx context.Context, r Ref, text []byte) ([]byte, error) {
	stored, err := c.request("PUT", r).Param("dryRun", metav1.DryRunAll).Body(text).Do(ctx).Raw()
	return stored, classify(err)
}

// Update changes an object, if it exists. A concurrent change gives a retryable error.
func (c *Client) Update(ctx context.Context, r Ref, change func([]byte) ([]byte, error)) error {
	text, err := c.Get(ctx, r)
	if err != nil || text == nil {
		return err
	}
	if text, err = change(text); err != nil {
		return err
	}
	return classify(c.request("PUT", r).Body(text).Do(ctx).Error())
}

// Remove deletes an object, if it exists.
func (c *Client) Remove(ctx context.Context, r Ref) error {
	return ignoreNotFound(c.request("DELETE", r).Do(ctx).Error())
}
