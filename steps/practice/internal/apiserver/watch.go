package apiserver

import (
	"context"
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
)

// versioned gives a list the UIDs of its items for a version. From that a watch
// can tell what has gone since, and the cluster need keep no history.
func versioned(answer runtime.Object) runtime.Object {
	if list, is := answer.(metav1.ListInterface); is && meta.IsListType(answer) {
		var uids []string
		for uid := range itemsOf(answer) {
			uids = append(uids, string(uid))
		}
		list.SetResourceVersion(strings.Join(uids, ","))
	}
	return answer
}

func itemsOf(list runtime.Object) map[types.UID]runtime.Object {
	items := map[types.UID]runtime.Object{}
	_ = meta.EachListItem(list, func(item runtime.Object) error {
		items[item.(metav1.Object).GetUID()] = withKind(item)
		return nil
	})
	return items
}

// watch lists again and again, and sends the differences.
func (c *Cluster) watch(w http.ResponseWriter, r *http.Request, list func() runtime.Object) {
	w.Header().Set("Content-Type", "application/json")
	send := func(change watch.EventType, object runtime.Object) {
		event := metav1.WatchEvent{Type: string(change), Object: runtime.RawExtension{Object: object}}
		_ = json.NewEncoder(w).Encode(event)
	}
	known := map[types.UID]runtime.Object{}
	for uid := range strings.FieldsFuncSeq(r.FormValue("resourceVersion"), func(c rune) bool { return c == ',' }) {
		known[types.UID(uid)] = nil
	}
	sendChanges := func(context.Context) {
		answer := list()
		now := itemsOf(answer)
		for uid, object := range now {
			if before, was := known[uid]; !was {
				send(watch.Added, object)
			} else if !reflect.DeepEqual(before, object) {
				send(watch.Modified, object)
			}
		}
		for uid := range known {
			if now[uid] == nil {
				send(watch.Deleted, tombstone(answer, uid))
			}
		}
		known = now
		_ = http.NewResponseController(w).Flush()
	}
	wait.UntilWithContext(r.Context(), sendChanges, min(max(c.podDelay/6, 5*time.Millisecond), 250*time.Millisecond))
}

// tombstone is an item of the list's kind, with nothing but a UID.
func tombstone(list runtime.Object, uid types.UID) runtime.Object {
	item := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{UID: uid}}
	kind := withKind(list).GetObjectKind().GroupVersionKind()
	item.SetGroupVersionKind(kind.GroupVersion().WithKind(strings.TrimSuffix(kind.Kind, "List")))
	return item
}
