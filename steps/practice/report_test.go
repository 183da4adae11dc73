package practice

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kwiz/engine"
	"kwiz/engine/event"
)

func TestAReportIsReadBackFromTheCluster(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		time.Sleep(time.Minute) // so that no pod is new
		r.run(parsed("cordon", "w3"), event.Done)
		got := r.run(parsed("drain", "w1"), event.Done).Report
		// The drain ends when the last pod has gone, before its replacement is ready.
		const want = "&{[{Node w1 Ready Ready, cordoned}] [{default/web [{w1 4}] [{w2 4}] 1 false}] [w1 w3] " +
			"[When the maintenance is over, run `kwiz uncordon w1`.] }"
		if fmt.Sprint(got) != want {
			r.Errorf("the report is %v, want %s", got, want)
		}
	})
}

func TestAReportNamesTheNewEndpointAndTheSnapshot(t *testing.T) {
	r := newRig(t, Options{Workers: 3})
	request := parsed("node", "remove", "cp1")
	run := r.start(r.plan(request), request, engine.Unattended)
	changes := fmt.Sprint(r.ends(run, event.Done).Report.Changes)
	for _, want := range []string{"{Node cp1  removed}", "{controlPlaneEndpoint 10.77.0.11:6443 10.77.0.1", "{etcd members cp1, cp2, cp3 cp2, cp3}"} {
		if !strings.Contains(changes, want) {
			t.Errorf("%s is not in %s", want, changes)
		}
	}
	saved := r.await(run, func(e event.Event) bool { return e.Item != nil && e.Item.State == event.Saved }).Item
	if info, err := os.Stat(saved.Name); err != nil || info.Size() != saved.Bytes {
		t.Errorf("the snapshot is reported as %+v: %v", saved, err)
	}
}

func TestAnOperatorGetsPastAPodThatHoldsUpADrain(t *testing.T) {
	for _, choice := range []event.Choice{event.SkipPod, event.DeletePod} {
		for _, after := range []event.Type{event.WaitStart, event.Prompt} {
			virtually(t, Options{Workers: 3}, func(r *rig) {
				r.api.AddPod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "held"}}, "w1")
				r.api.Deny("held", http.StatusTooManyRequests, "not now")
				request := parsed("drain", "w1", "--timeout", "1m")
				request.Allow = []string{"bare-pods"}
				run := r.start(r.plan(request), request, engine.Attended)
				offer := r.await(run, func(e event.Event) bool { return e.Type == event.Offer && e.Text == "default/held" })
				if after == event.Prompt {
					r.await(run, func(e event.Event) bool { return e.Type == after })
				}
				if run.Take(offer.Step, "default/other", choice, "ops") == nil {
					r.Error("a pod was accepted that is not on offer")
				}
				r.must(run.Take(offer.Step, offer.Text, choice, "ops"))
				end := r.ends(run, event.Done)

				left := r.plan(request).Preview.Forecast
				if stays := len(left) == 1 && left[0].Pod == "default/held"; stays != (choice == event.SkipPod) || len(left) > 1 {
					r.Errorf("after %s, w1 has %+v", choice, left)
				}
				if !slices.ContainsFunc(end.Warnings, func(w string) bool { return strings.Contains(w, "default/held") }) {
					r.Errorf("after %s, the warnings are %q", choice, end.Warnings)
				}
				r.kwiz.Unrecorded()
				log, _ := os.ReadFile(filepath.Join(r.journals, "..", "admin.log"))
				if want := "[overridden: bare-pods on w1; " + string(choice) + " default/held]"; !strings.Contains(string(log), want) {
					r.Errorf("%s is not in the admin log:\n%s", want, log)
				}
			})
		}
	}
}
