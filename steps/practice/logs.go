package practice

import (
	"fmt"
	"slices"
	"time"

	"kwiz/steps/internal/host"
)

// logs has one line for each component, since a practice host runs none of them.
func (c call) logs() error {
	component, runs := c.args[0], false
	c.world.locked(func() {
		isNode := c.files[host.KubeletConf] != nil
		runs = c.files[host.ManifestOf(component)] != nil ||
			isNode && (component == "kubelet" || component == "runtime")
	})
	if !runs {
		return fmt.Errorf("there is no log of %s on this host", component)
	}
	c.print("%s The %s of %s is simulated, and logs nothing more.", time.Now().Format(time.Stamp), component, c.name)
	if slices.Contains(c.args, "follow") {
		<-c.ctx.Done()
	}
	return nil
}
