package mirror

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func serve(t *testing.T, sum string) (dir string, sent *atomic.Int32) {
	sent = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case password == "hunter2" && r.URL.Path == "/kubeadm.sha256":
			_, _ = io.WriteString(w, sum)
		case password == "hunter2" && r.URL.Path == "/kubeadm":
			sent.Add(1)
			_, _ = io.WriteString(w, "program")
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return strings.Replace(server.URL, "//", "//ops:hunter2@", 1), sent
}

func TestAProgramIsFetchedOnce(t *testing.T) {
	dir, sent := serve(t, fmt.Sprintf("%X  kubeadm\n", sha256.Sum256([]byte("program"))))
	var cache Cache
	if _, err := cache.Get(t.Context(), dir, "kubeadm", false); err != nil || sent.Load() != 0 {
		t.Fatalf("a question got %v, and fetched %d binaries", err, sent.Load())
	}
	var hosts sync.WaitGroup
	for range 8 {
		hosts.Go(func() {
			file, err := cache.Get(t.Context(), dir, "kubeadm", true)
			if err != nil {
				t.Error(err)
			} else if got, _ := io.ReadAll(file.Open()); string(got) != "program" {
				t.Errorf("got %q", got)
			}
		})
	}
	if hosts.Wait(); sent.Load() != 1 {
		t.Errorf("the mirror sent it %d times", sent.Load())
	}
}

func TestWhatCannotBeFetched(t *testing.T) {
	for _, c := range []struct{ sum, name, want string }{
		{strings.Repeat("0", 64), "kubeadm", "wrong checksum: the mirror lists"},
		{"<html>", "kubeadm", "wrong checksum: the mirror's .sha256"},
		{"", "kubelet", "404"},
	} {
		dir, _ := serve(t, c.sum)
		_, err := new(Cache).Get(t.Context(), dir, c.name, true)
		if text := fmt.Sprint(err); !strings.Contains(text, c.want) || strings.Contains(text, "hunter2") || errors.Is(err, ErrChecksum) != (c.name == "kubeadm") {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
