package cluster

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"kwiz/engine/remote"
)

func TestAskerAsksOnceForAllHosts(t *testing.T) {
	for name, c := range map[string]struct {
		answers, problems []string
		reached           int32
	}{
		"right":          {[]string{"right"}, []string{""}, 20},
		"right at last":  {[]string{"malformed", "wrong", "right"}, []string{"", "no good", "refused"}, 20},
		"always wrong":   {[]string{"wrong", "wrong", "wrong"}, []string{"", "refused", "refused"}, 0},
		"nothing is put": {[]string{""}, []string{""}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			var problems []string
			var given atomic.Value
			asker := Asker{Ask: func(_ context.Context, _, problem string) (string, error) {
				problems = append(problems, problem)
				return c.answers[len(problems)-1], nil
			}}
			give := func(secret string) error {
				if secret == "malformed" {
					return errors.New("no good")
				}
				given.Store(secret)
				return nil
			}
			var reached atomic.Int32
			Each(make([]int, 20), func(int) {
				asker.While(t.Context(), func() error {
					switch given.Load() {
					case "right":
						reached.Add(1)
						return nil
					case "wrong":
						return &remote.SecretError{Name: "password", Problem: "refused", Give: give}
					}
					return &remote.SecretError{Name: "password", Give: give}
				})
			})
			if !slices.Equal(problems, c.problems) || reached.Load() != c.reached {
				t.Errorf("asked with %q, and reached %d hosts", problems, reached.Load())
			}
		})
	}
}
