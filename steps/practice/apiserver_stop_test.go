package practice

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"kwiz/engine/remote"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
)

func TestAnAPIServerStopsAheadOfItsMemberUnlessItIsTheEndpoint(t *testing.T) {
	for _, c := range []struct{ endpoint, resolvesTo, stopped string }{
		{"10.77.0.11", "", "cp2 cp3"},
		{"api.example", "10.77.0.12", "cp1 cp3"},
		{"api.example", "10.77.0.11 10.77.0.12 10.77.0.13", "cp1 cp2 cp3"},
		{"api.example", "10.77.0.100", "cp1 cp2 cp3"},
	} {
		t.Run(c.endpoint+" "+c.resolvesTo, func(t *testing.T) {
			virtually(t, Options{Workers: 2}, func(r *rig) {
				config := r.api.Get(kube.KubeadmConfig)
				r.api.Set(kube.KubeadmConfig, bytes.ReplaceAll(config, []byte(firstEndpoint), []byte(c.endpoint+":6443")))
				var stopped []string
				r.intercept = func(on string, cmd remote.Command, run func() error) error {
					if cmd.Name == "resolve" {
						_, err := fmt.Fprintln(cmd.Stdout, c.resolvesTo)
						return err
					}
					if cmd.Name == "park" && cmd.Args[0] == "in" {
						r.locked(func() { stopped = append(stopped, on) })
					}
					return run()
				}
				r.do(etcdUpgrade("3.7.6"))
				if got := strings.Join(slices.Sorted(slices.Values(stopped)), " "); got != c.stopped {
					r.Errorf("the API servers of %q were stopped, want those of %q", got, c.stopped)
				}
			})
		})
	}
}

// A real one would let the request hang until kwiz's timeout.
func TestKwizAsksNothingOfAnAPIServerWhoseMemberItRestarts(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		cp1 := r.machine("cp1") // the endpoint, so its API server stays up
		r.intercept = func(on string, cmd remote.Command, run func() error) error {
			if on == "cp1" && cmd.Name == "place" && cmd.Args[0] == host.ManifestOf(kubeadm.Etcd) {
				r.etcd.Stop("cp1")
				time.Sleep(3 * time.Second)
			}
			return run()
		}
		r.do(upgrade("v1.34.3"))
		if cp1.unserved > 0 {
			r.Errorf("%d requests went to cp1's API server while its member was down", cp1.unserved)
		}
	})
}
