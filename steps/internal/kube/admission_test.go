package kube

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

func TestWhichWebhooksBearOnADrain(t *testing.T) {
	const create = "operations: [CREATE], apiGroups: [''], "
	for fields, want := range map[string]struct{ acts, admits bool }{
		"sideEffects: None, rules: [{" + create + "resources: [pods/eviction]}]":               {acts: true},
		"sideEffects: NoneOnDryRun, rules: [{" + create + "resources: [pods, pods/eviction]}]": {acts: true, admits: true},
		"sideEffects: None, rules: [{" + create + "resources: ['*', pods/eviction]}]":          {admits: true},
		"failurePolicy: Ignore, rules: [{" + create + "resources: [pods]}]":                    {},
		"matchConditions: [{name: a}], rules: [{" + create + "resources: [pods]}]":             {},
		"rules: [{operations: [UPDATE], apiGroups: [''], resources: [pods]}]":                  {},
		"rules: [{operations: ['*'], apiGroups: [apps], resources: ['*']}]":                    {},
	} {
		var w admissionv1.ValidatingWebhook
		if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), &w); err != nil {
			t.Fatal(err)
		}
		if acts, admits := actsOnEvictions(w), mustAdmitPods(w); acts != want.acts || admits != want.admits {
			t.Errorf("%s: acts on evictions: %t, must admit pods: %t", fields, acts, admits)
		}
	}
}

func TestOnlyAdmissionObjectsToAReplacement(t *testing.T) {
	answer := func(code int32, message string) error {
		return &apierrors.StatusError{ErrStatus: metav1.Status{Code: code, Message: message}}
	}
	for err, want := range map[error]struct{ objected, firm bool }{
		answer(403, `pods "a-x" is forbidden: violates PodSecurity "restricted:latest"`):    {true, true},
		answer(422, `ValidatingAdmissionPolicy 'a' with binding 'a' denied request: no`):    {true, true},
		answer(500, `Internal error occurred: failed calling webhook "a"`):                  {true, false},
		answer(403, `pods "a-x" is forbidden: exceeded quota: compute`):                     {true, false},
		answer(403, `serviceaccounts "a" is forbidden: User "ops" cannot impersonate that`): {},
		answer(422, `Pod "a-x" is invalid`):                                                 {},
		errors.New("connection refused"):                                                    {},
	} {
		if got, objected := replacementObjection(err); objected != want.objected || got.Firm != want.firm {
			t.Errorf("%v: got %+v, %t", err, got, objected)
		}
	}
}

func TestASlowWriteToANodeIsAwaitedOnlyFromAReadyServer(t *testing.T) {
	for _, ready := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			var servers *failover
			servers = oneServer(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != "/readyz" {
					select {
					case <-time.After(servers.timeout + LongestWebhook):
					case <-r.Context().Done():
					}
				} else if !ready {
					w.WriteHeader(http.StatusInternalServerError)
				}
			})
			resp, err := servers.RoundTrip(httptest.NewRequestWithContext(t.Context(), http.MethodPatch, "https://kubernetes/api/v1/nodes/w1", nil))
			if err == nil {
				_ = resp.Body.Close()
			}
			if (err == nil) != ready {
				t.Errorf("with the server ready: %t, the error is %v", ready, err)
			}
		})
	}
}
