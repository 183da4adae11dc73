package kube

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// NodeWatch follows the nodes. Unlike a watchCache it continues where its last watch ended,
// since listing a thousand nodes again would cost more than all else that an idle screen does.
type NodeWatch struct {
	Client *Client

	nodes   []Node // by name
	version string // empty if they must be listed
}

// Follow calls changed with all the nodes, at once and after every change, until ctx or the watch ends.
// The slices are never changed afterwards.
func (w *NodeWatch) Follow(ctx context.Context, changed func([]Node)) error {
	api := w.Client.api.CoreV1().Nodes()
	if w.version == "" {
		items, version, err := allItems[*corev1.Node](ctx, api.List, metav1.ListOptions{})
		if err != nil {
			return err
		}
		w.nodes, w.version = make([]Node, len(items)), version
		for i, item := range items {
			w.nodes[i] = summarize(item)
		}
		slices.SortFunc(w.nodes, func(a, b Node) int { return strings.Compare(a.Name, b.Name) })
	}
	events, err := api.Watch(ctx, metav1.ListOptions{ResourceVersion: w.version, AllowWatchBookmarks: true})
	if err != nil {
		w.version = ""
		return classify(err)
	}
	defer events.Stop()
	changed(w.nodes)
	for e := range events.ResultChan() {
		node, isNode := e.Object.(*corev1.Node)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case !isNode: // the Status of an error, such as that the version is too old
			w.version = ""
			return apierrors.FromObject(e.Object)
		}
		if w.version = node.ResourceVersion; e.Type != watch.Bookmark && w.apply(e.Type, summarize(node)) {
			changed(w.nodes)
		}
	}
	return errors.New("the API server has closed the watch")
}

// apply reports whether the event changes anything that kwiz uses. A kubelet's periodic status does not.
func (w *NodeWatch) apply(what watch.EventType, node Node) bool {
	if what == watch.Deleted {
		w.nodes = slices.DeleteFunc(slices.Clone(w.nodes), func(n Node) bool { return n.UID == node.UID })
		return true
	}
	byName := func(n Node, name string) int { return strings.Compare(n.Name, name) }
	switch i, found := slices.BinarySearchFunc(w.nodes, node.Name, byName); {
	case !found:
		w.nodes = slices.Insert(slices.Clone(w.nodes), i, node)
	case reflect.DeepEqual(w.nodes[i], node):
		return false
	default:
		w.nodes = slices.Replace(slices.Clone(w.nodes), i, i+1, node)
	}
	return true
}
