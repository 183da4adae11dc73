package kube

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

const sampleManifest = `# A plug-in.
---
{"apiVersion": "net.example/v1", "kind": "Pool", "metadata": {"name": "pods"}}
---
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
- {apiVersion: v1, kind: Namespace, metadata: {name: network}}
`

func TestParseManifest(t *testing.T) {
	for text, want := range map[string]string{
		sampleManifest:                  "[Namespace network Pool pods ConfigMap settings]",
		"# nothing\n":                   "the manifest contains no objects",
		sampleManifest + "---\nkind: A": "document 4: the document is not an object",
		"<html>":                        "document 1: the document is not an object",
		"a: [":                          "document 1: ",
		strings.Repeat("[", 1<<16):      "exceeded max depth",
		"apiVersion: v1\nkind: Pod\nmetadata: {name: ../nodes}": "has an invalid apiVersion, name or namespace",
	} {
		objects, err := ParseManifest([]byte(text))
		if got := fmt.Sprint(objects, err); !strings.Contains(got, want) {
			t.Errorf("%.40q: got %s, want %s", text, got, want)
		}
	}
}

func TestApplyWaitsForAKind(t *testing.T) {
	var (
		applied []string
		asked   int
	)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.Method == http.MethodPatch && r.Header.Get("Content-Type") == "application/apply-patch+yaml":
			applied = append(applied, r.URL.Path)
		case r.URL.Path == "/api/v1":
			_, _ = io.WriteString(w, `{"resources": [{"name": "namespaces/status", "kind": "Namespace"}, {"name": "namespaces", "kind": "Namespace"},
				{"name": "configmaps", "kind": "ConfigMap", "namespaced": true}]}`)
		case r.URL.Path == "/apis/net.example/v1" && asked > 1:
			_, _ = io.WriteString(w, `{"resources": [{"name": "pools", "kind": "Pool"}]}`)
		case !slices.Contains(applied, r.URL.Path):
			asked++
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	c := &Client{api: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL, QPS: -1})}
	objects, _ := ParseManifest([]byte(sampleManifest))

	before, _ := c.HasAll(t.Context(), objects)
	err := c.Apply(t.Context(), objects)
	after, _ := c.HasAll(t.Context(), objects)
	want := []string{"/api/v1/namespaces/network", "/apis/net.example/v1/pools/pods", "/api/v1/namespaces/default/configmaps/settings"}
	if err != nil || before || !after || !slices.Equal(applied, want) {
		t.Errorf("applied %v (%v); all were there before: %t, and after: %t", applied, err, before, after)
	}
}
