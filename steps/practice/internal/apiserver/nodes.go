package apiserver

import (
	"encoding/json"
	"io"
	"net/http"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func (c *Cluster) listNodes(*http.Request) runtime.Object {
	list := new(corev1.NodeList)
	for _, node := range c.nodes {
		list.Items = append(list.Items, *node)
	}
	return list
}

func (c *Cluster) patchNode(r *http.Request) runtime.Object {
	node := c.nodes[r.PathValue("name")]
	if node == nil {
		return notFound("nodes", r)
	}
	patch, _ := io.ReadAll(r.Body)
	before, _ := json.Marshal(node)
	after, err := jsonpatch.MergePatch(before, patch)
	patched := new(corev1.Node)
	if err == nil {
		err = json.Unmarshal(after, patched)
	}
	if err != nil {
		return badRequest(err)
	}
	c.nodes[node.Name] = patched
	return patched
}
