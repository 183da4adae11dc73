package kube

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/test/bufconn"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"kwiz/engine"
)

func TestOnlyAReadyServerForbidsForGood(t *testing.T) {
	for _, ready := range []bool{false, true} {
		servers := oneServer(t, func(w http.ResponseWriter, r *http.Request) {
			if !ready || r.URL.Path != "/readyz" {
				w.WriteHeader(http.StatusForbidden)
			}
		})
		client := Client{api: kubernetes.NewForConfigOrDie(&rest.Config{Host: "https://kubernetes", Transport: servers}), servers: servers}

		if _, _, err := client.Node(t.Context(), "cp1"); err == nil || engine.IsRetryable(err) == ready {
			t.Errorf("with the server ready: %t, the error %v is retryable: %t", ready, err, engine.IsRetryable(err))
		}
	}
}

func TestAReadyServerThatSitsOnAReadIsAskedAgain(t *testing.T) {
	for _, c := range []struct {
		name, method      string
		ready             bool
		silences, wantGot int32
	}{
		{"one member of etcd is dead", http.MethodGet, true, 1, 2},
		{"two are", http.MethodGet, true, 2, 3},
		{"it never answers", http.MethodGet, true, 9, 3},
		{"it has no etcd at all", http.MethodGet, false, 9, 1},
		{"a write is its step's to repeat", http.MethodDelete, true, 1, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			var got atomic.Int32
			servers := oneServer(t, func(w http.ResponseWriter, r *http.Request) {
				switch {
				case r.URL.Path == "/readyz" && !c.ready:
					w.WriteHeader(http.StatusInternalServerError)
				case r.URL.Path != "/readyz" && got.Add(1) <= c.silences:
					<-r.Context().Done()
				}
			})
			resp, err := servers.RoundTrip(httptest.NewRequestWithContext(t.Context(), c.method, "https://kubernetes/api", nil))
			if err == nil {
				_ = resp.Body.Close()
			}
			if got.Load() != c.wantGot || (err == nil) != (c.wantGot > c.silences) {
				t.Errorf("%s: the server got %d requests, want %d; error: %v", c.name, got.Load(), c.wantGot, err)
			}
		})
	}
}

// oneServer serves in memory, and so on a virtual clock too.
func oneServer(t *testing.T, handler http.HandlerFunc) *failover {
	listener := bufconn.Listen(1 << 16)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}, EnableHTTP2: true}
	server.StartTLS()
	t.Cleanup(server.Close)
	dial := func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }
	trust := server.Client().Transport.(*http.Transport).TLSClientConfig
	return newFailover([]Server{{Name: "cp1", Address: "example.com:6443", Dial: dial}}, trust, time.Minute)
}
