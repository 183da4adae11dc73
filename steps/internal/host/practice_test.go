package host_test

import (
	"testing"

	"kwiz/engine/remote"
	"kwiz/steps/internal/host"
	"kwiz/steps/practice"
)

// TestScripts is outside the package host because the practice cluster imports that package.
func TestScripts(t *testing.T) {
	host.RunScriptCases(t, func(t *testing.T, inCluster bool) remote.Conn {
		world, err := practice.Start(practice.Options{Bare: !inCluster})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(world.Close)
		return world.Open(remote.Target{Address: world.Config().Hosts[0].Address})
	})
}
