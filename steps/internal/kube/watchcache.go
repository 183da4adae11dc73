package kube

import (
	"context"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/pager"
)

const (
	// watchLife is short, because a server that has lost its etcd keeps its watches open and silent.
	watchLife = 15 * time.Second
	// rewatchPause does not grow. An informer's does, to far longer than an API server takes to restart.
	rewatchPause = 250 * time.Millisecond
)

type apiObject interface {
	metav1.Object
	runtime.Object
}

type source[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// watchCache is a copy of some objects, kept current by one watch for as long as it has followers.
// Whenever the watch ends, it lists the objects again, from whichever server answers.
type watchCache[T apiObject] struct {
	list  func(context.Context) ([]T, string, error)
	watch func(ctx context.Context, version string) (watch.Interface, error)

	mu        sync.Mutex
	followers map[chan<- struct{}]bool
	stop      func()
	listed    chan struct{} // closed by the first listing
	objects   map[types.UID]T
	err       error // of the last listing
}

func newWatchCache[T apiObject, L runtime.Object](from source[L], selector string) *watchCache[T] {
	return &watchCache[T]{
		followers: map[chan<- struct{}]bool{},
		list: func(ctx context.Context) ([]T, string, error) {
			return allItems[T](ctx, from.List, metav1.ListOptions{FieldSelector: selector})
		},
		watch: func(ctx context.Context, version string) (watch.Interface, error) {
			return from.Watch(ctx, metav1.ListOptions{FieldSelector: selector, ResourceVersion: version})
		},
	}
}

// follow signals every change on the channel, without blocking, until leave is called.
func (m *watchCache[T]) follow(changed chan<- struct{}) (leave func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.followers[changed] = true
	if len(m.followers) == 1 {
		var ctx context.Context
		ctx, m.stop = context.WithCancel(context.Background())
		m.listed, m.objects = make(chan struct{}), nil
		go wait.UntilWithContext(ctx, m.listAndWatch, rewatchPause)
	}
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.followers, changed)
		if len(m.followers) == 0 {
			m.stop()
		}
	}
}

// read returns the objects, once they have been listed. The caller must be following.
func (m *watchCache[T]) read(ctx context.Context) (map[types.UID]T, error) {
	m.mu.Lock()
	listed := m.listed
	m.mu.Unlock()
	select {
	case <-listed:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.objects), m.err
}

// listAndWatch keeps the objects current until one watch ends.
func (m *watchCache[T]) listAndWatch(ctx context.Context) {
	items, version, err := m.list(ctx)
	m.update(ctx, func() {
		if m.objects == nil {
			close(m.listed)
		}
		m.objects, m.err = map[types.UID]T{}, err
		for _, item := range items {
			m.objects[item.GetUID()] = item
		}
	})
	if err != nil {
		return
	}

	ctx, cancel := context.WithTimeout(ctx, watchLife)
	defer cancel()
	events, err := m.watch(ctx, version)
	if err != nil {
		return // the next listing says what went wrong
	}
	defer events.Stop()
	for e := range events.ResultChan() {
		switch object, is := e.Object.(T); {
		case !is: // the Status of an error
			return
		case e.Type == watch.Deleted:
			m.update(ctx, func() { delete(m.objects, object.GetUID()) })
		default:
			m.update(ctx, func() { m.objects[object.GetUID()] = object })
		}
	}
}

// update does nothing for a watch that has been stopped, since another may have taken its place.
func (m *watchCache[T]) update(ctx context.Context, change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	change()
	for follower := range m.followers {
		select {
		case follower <- struct{}{}:
		default:
		}
	}
}

type lister[L runtime.Object] = func(context.Context, metav1.ListOptions) (L, error)

// pages reads a list in pages, of 500 items unless the options have a Limit.
func pages[L runtime.Object](list lister[L]) *pager.ListPager {
	return pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
}

// eachItem keeps no page, so that take can keep less than it is given.
func eachItem[T, L runtime.Object](ctx context.Context, list lister[L], opts metav1.ListOptions, take func(T)) error {
	return classify(pages(list).EachListItem(ctx, opts, func(item runtime.Object) error {
		take(item.(T))
		return nil
	}))
}

// allItems returns the items, and the resourceVersion from which a watch continues.
func allItems[T, L runtime.Object](ctx context.Context, list lister[L], opts metav1.ListOptions) ([]T, string, error) {
	var items []T
	whole, _, err := pages(list).List(ctx, opts)
	if err != nil {
		return nil, "", classify(err)
	}
	err = meta.EachListItem(whole, func(item runtime.Object) error {
		items = append(items, item.(T))
		return nil
	})
	return items, whole.(metav1.ListInterface).GetResourceVersion(), err
}
