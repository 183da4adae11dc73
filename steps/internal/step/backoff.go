package step

import (
	"context"
	"time"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
)

// backOffTimeout is longer than a kubelet takes over a container that has not been crashing.
const backOffTimeout = 15 * time.Second

// BackOffEnder returns a function to call at every poll, with whether a static pod runs. After many crashes a kubelet
// waits up to five minutes before the next start, and forgets that when it restarts. So the function restarts the
// kubelet, once: at the start if the pod was down already, and otherwise when the pod has been away for too long.
func BackOffEnder(s *cluster.Survey, m *cluster.Machine, down bool) func(ctx context.Context, runs bool) error {
	seen, restarted := time.Now(), false
	return func(ctx context.Context, runs bool) error {
		if runs {
			seen, down = time.Now(), false
		}
		if runs || restarted || !down && time.Since(seen) < backOffTimeout {
			return nil
		}
		restarted = true
		engine.Logf(ctx, "restarting the kubelet to end the crash-loop back-off")
		return s.Host(m).RestartKubelet(ctx, "")
	}
}
