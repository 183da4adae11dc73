package practice

import (
	"fmt"

	"kwiz/steps/internal/kubeadm"
)

func (m *machine) bootID() string { return fmt.Sprint(m.id(), "-", m.boots) }

func (c call) reboot() error {
	var goesDown bool
	c.world.locked(func() {
		switch c.args[0] {
		case "mark":
			c.rebootDue = true
		case "ask":
			c.print("%s %s", c.bootID(), map[bool]string{true: "due"}[c.rebootDue])
		case "now":
			goesDown, c.off = c.rebootDue, c.rebootDue
		}
	})
	if goesDown {
		c.later(0, c.powerCycle)
	}
	return nil
}

// powerCycle is a reboot so quick that the Node stays Ready throughout, as a real one can.
func (m *machine) powerCycle() {
	if m.staticPod(kubeadm.APIServer).Exists() {
		_ = m.restartStaticPods(m.staticPod(kubeadm.Etcd).Exists())
	}
	m.world.pause(m.world.ctx, 12)
	m.world.locked(func() { m.off, m.rebootDue, m.apiOverride, m.boots = false, false, false, m.boots+1 })
	m.later(8, m.report)
}
