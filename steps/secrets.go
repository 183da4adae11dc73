package steps

import (
	"os"

	"kwiz/engine/redact"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/prepare"
)

// Redactor knows this cluster's secrets and names: those of the configuration and the
// environment, and whatever has been read from the hosts or typed since. All runs share it.
func (c *Cluster) Redactor() *redact.Redactor {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.announced == nil {
		c.redactor.LearnEnvironment(os.Environ()) // which hooks inherit
		c.redactor.Keep(c.options.Invocation...)
		c.redactor.Keep(Resume.Name)
	}
	if c.announced != c.config {
		c.config.Announce(c.redactor)
		c.announced = c.config
	}
	return c.redactor
}

// tellRedactor tells the Redactor the names that a survey found, and the passwords of the hosts' proxies.
func (c *Cluster) tellRedactor(f *cluster.Facts) {
	for _, node := range f.Nodes {
		c.redactor.Keep(node.Name)
	}
	for _, member := range f.Etcd {
		c.redactor.Keep(member.Name)
	}
	for _, m := range f.Machines {
		if m.Facts == nil {
			continue
		}
		runtime, _ := prepare.RuntimeProxy(m.Facts)
		apiServer := prepare.APIServerProxy(m.Facts)
		for _, address := range []string{runtime.HTTP, runtime.HTTPS, apiServer.HTTP, apiServer.HTTPS} {
			c.redactor.LearnProxy(address)
		}
	}
}
