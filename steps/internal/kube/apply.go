package kube

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"

	"kwiz/engine"
)

// Object is one object of a manifest.
type Object struct {
	APIVersion, Kind string
	Metadata         struct{ Name, Namespace string }
	Items            []json.RawMessage // of a List

	text []byte
}

func (o Object) String() string { return o.Kind + " " + o.Metadata.Name }

// ParseManifest reads documents of YAML or JSON. It puts CustomResourceDefinitions and Namespaces first.
func ParseManifest(text []byte) (objects []Object, _ error) {
	// Without a final line break, the reader drops a last line that just fills its buffer.
	documents := yaml.NewYAMLReader(bufio.NewReader(io.MultiReader(bytes.NewReader(text), strings.NewReader("\n"))))
	for n := 1; ; n++ {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			document, err = yaml.ToJSON(document)
		}
		if err == nil {
			objects, err = appendObjects(objects, document, true)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %.200s", n, err.Error())
		}
	}
	if objects == nil {
		return nil, errors.New("the manifest contains no objects")
	}
	rank := func(o Object) int { return -slices.Index([]string{"CustomResourceDefinition", "Namespace"}, o.Kind) }
	slices.SortStableFunc(objects, func(a, b Object) int { return rank(a) - rank(b) })
	return objects, nil
}

func appendObjects(objects []Object, text []byte, outermost bool) (_ []Object, err error) {
	o := Object{text: text}
	switch err := json.Unmarshal(text, &o); {
	case string(text) == "null": // only comments
		return objects, nil
	case err == nil && outermost && strings.HasSuffix(o.Kind, "List") && o.Metadata.Name == "":
	case err != nil || o.APIVersion == "" || o.Kind == "" || o.Metadata.Name == "":
		return nil, errors.New("the document is not an object with an apiVersion, a kind and a name")
	case strings.Count(o.APIVersion, "/") > 1 ||
		rest.IsValidPathSegmentName(o.Metadata.Name) != nil || rest.IsValidPathSegmentName(o.Metadata.Namespace) != nil:
		return nil, fmt.Errorf("%q has an invalid apiVersion, name or namespace", o)
	default:
		return append(objects, o), nil
	}
	for _, item := range o.Items {
		if objects, err = appendObjects(objects, item, false); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// HasAll reports whether every one of the objects exists. It does not compare their contents.
func (c *Client) HasAll(ctx context.Context, objects []Object) (bool, error) {
	kinds := map[string][]metav1.APIResource{}
	for _, o := range objects {
		at, err := c.locate(ctx, kinds, o)
		if err == nil && at != "" {
			err = c.api.Discovery().RESTClient().Get().AbsPath(at).Do(ctx).Error()
		}
		if err != nil || at == "" {
			return false, ignoreNotFound(err)
		}
	}
	return true, nil
}

// Apply is kubectl apply --server-side. It waits for a kind that an earlier object, or its operator, has yet to define.
func (c *Client) Apply(ctx context.Context, objects []Object) error {
	kinds := map[string][]metav1.APIResource{}
	for _, o := range objects {
		err := engine.Await(ctx, "the API to accept "+o.String(), func(ctx context.Context) error {
			at, err := c.locate(ctx, kinds, o)
			if err != nil {
				return classify(err)
			} else if at == "" {
				return engine.NotYet("the API has no kind %s in %s", o.Kind, o.APIVersion)
			}
			return classify(c.api.Discovery().RESTClient().Patch(types.ApplyPatchType).AbsPath(at).
				Param("fieldManager", "kwiz").Param("force", "true").Body(o.text).Do(ctx).Error())
		})
		if err != nil {
			return fmt.Errorf("%s: %w", o, err)
		}
		engine.Logf(ctx, "applied %s", o)
	}
	return nil
}

// locate finds an object's path, which is empty if the API has no such kind. It remembers kinds by their API version.
func (c *Client) locate(ctx context.Context, kinds map[string][]metav1.APIResource, o Object) (string, error) {
	base := path.Join("/apis", o.APIVersion)
	if o.APIVersion == "v1" {
		base = "/api/v1"
	}
	fits := func(r metav1.APIResource) bool { return r.Kind == o.Kind && !strings.Contains(r.Name, "/") }
	if !slices.ContainsFunc(kinds[base], fits) {
		var list metav1.APIResourceList
		text, err := c.api.Discovery().RESTClient().Get().AbsPath(base).
			SetHeader("Accept", "application/json").DoRaw(ctx)
		if err == nil {
			err = json.Unmarshal(text, &list)
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return "", err
		}
		kinds[base] = list.APIResources
	}
	at := slices.IndexFunc(kinds[base], fits)
	if at < 0 {
		return "", nil
	}
	resource := kinds[base][at]
	if resource.Namespaced {
		base = path.Join(base, "namespaces", cmp.Or(o.Metadata.Namespace, metav1.NamespaceDefault))
	}
	return path.Join(base, resource.Name, o.Metadata.Name), nil
}
