package act

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
)

// HandOnCAKey copies a key that only a leaving machine has, the nth of them. Without it no certificate could be
// renewed, and no host added, so the step cannot be skipped.
func (a Actor) HandOnCAKey(m, keeper *cluster.Machine, file string, nth int) engine.Step {
	id := "ca-key"
	if nth > 0 {
		id = fmt.Sprint(id, "-", nth+1)
	}
	return engine.Step{
		ID: id, Title: "Copy " + file + " to " + keeper.Name, Timeout: a.Config.Timeouts.Step,
		Do: func(ctx context.Context) error {
			h, key := a.Host(keeper), m.CAKeys[file]
			f, err := h.QuickProbe(ctx)
			if err != nil {
				return err
			}
			// Beside the keeper's own copy of the CA, which is where it will be looked for.
			target := file
			if trust := f.Etcd().Trust(); m.IsEtcdCAKey(file) && len(trust) > 0 && path.Dir(file) != path.Dir(trust[0]) {
				target = strings.TrimSuffix(trust[0], path.Ext(trust[0])) + ".key"
			}
			had, err := h.Read(ctx, target)
			if err != nil {
				return err
			}
			if len(had[target]) > 0 && !bytes.Equal(had[target], key) { // that may be a last copy too
				target += ".from-" + m.Name
			}
			if err := h.Write(ctx, target, key, 0o600); err != nil {
				return err
			}
			engine.Logf(ctx, "%s has it as %s", keeper.Name, target)
			return nil
		},
	}
}
