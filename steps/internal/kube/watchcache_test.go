package kube

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// crowd has 1,200 pods, and notes what it is asked.
type crowd struct {
	asked  []string
	events *watch.FakeWatcher
}

func numbered(n int) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: types.UID(strconv.Itoa(n))}}
}

func (c *crowd) List(_ context.Context, o metav1.ListOptions) (*corev1.PodList, error) {
	const size = 1200
	c.asked = append(c.asked, fmt.Sprint("list ", o.Limit))
	page := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "7"}}
	at, _ := strconv.Atoi(o.Continue)
	for ; at < size && len(page.Items) < int(o.Limit); at++ {
		page.Items = append(page.Items, *numbered(at))
	}
	if at < size {
		page.Continue = strconv.Itoa(at)
	}
	return page, nil
}

func (c *crowd) Watch(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
	c.asked, c.events = append(c.asked, "watch from "+o.ResourceVersion), watch.NewFake()
	context.AfterFunc(ctx, c.events.Stop)
	return c.events, nil
}

func TestFollowersShareOnePagedListAndOneWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := new(crowd)
		m := newWatchCache[*corev1.Pod](api, "")
		wantPods := func(want int) {
			t.Helper()
			synctest.Wait()
			if pods, err := m.read(t.Context()); len(pods) != want || err != nil {
				t.Errorf("it has %d pods (%v), want %d", len(pods), err, want)
			}
		}
		first, second := make(chan struct{}, 1), make(chan struct{}, 1)
		leaveFirst, leaveSecond := m.follow(first), m.follow(second)
		wantPods(1200)
		<-second
		leaveFirst()
		api.events.Delete(numbered(3))
		<-second
		wantPods(1199)
		if got, want := fmt.Sprint(api.asked), "[list 500 list 500 list 500 watch from 7]"; got != want {
			t.Errorf("it asked for %s, want %s", got, want)
		}

		leaveSecond()
		if synctest.Wait(); !api.events.IsStopped() {
			t.Error("the watch outlives its followers")
		}
		defer m.follow(first)()
		wantPods(1200)
	})
}
