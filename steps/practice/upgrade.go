package practice

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
)

// The scripts with which an upgrade asks programs about settings, and keeps what a rollback needs.

func (c call) inspect() error {
	const kubelet = binDir + "kubelet"
	c.print("network 10-practice.conflist\nprograms %d", 40<<20)
	c.print("kubelet ExecStart={ path=%s ; argv[]=%[1]s --config=%s ; ignore_errors=no }", kubelet, host.KubeletConfig)
	c.world.locked(func() {
		for _, name := range []string{host.KubeletConfig, host.KubeletFlags, host.DriftRecord} {
			if c.files[name] != nil {
				c.printFile(name)
			}
		}
	})
	return nil
}

// rehearse refuses what upgrade would.
func (c call) rehearse() error {
	if c.program(c.args[0]).IsZero() {
		return fmt.Errorf("cannot run %s", c.args[0])
	}
	c.world.pause(c.ctx, 2)
	if !c.exists(host.KubeletConf) {
		return errors.New("error: cannot load " + host.KubeletConf)
	}
	if !slices.Contains(c.args, "addon") {
		return nil
	}
	cluster, err := c.world.clusterConfig()
	if err == nil && c.world.allControlPlanesAt(cluster.Version) {
		c.world.installAddons(cluster, kubeadm.KubeProxy)
	}
	return err
}

// upgradeStaticPods replaces all but etcd.
func (c call) upgradeStaticPods(cluster kubeadm.ClusterConfig) error {
	c.writeControlPlane(cluster, 365, false)
	before := c.file(host.ManifestOf(kubeadm.APIServer))
	for _, component := range components[1:] {
		stock := c.configured(component, cluster)
		if err := c.writePatched(host.ManifestOf(component), component, stock); err != nil {
			return err
		}
	}
	if bytes.Equal(before, c.file(host.ManifestOf(kubeadm.APIServer))) {
		return nil
	}
	return c.restartStaticPods(false)
}

func (c call) writeKubeletConfig() error {
	stock := c.world.api.Get(kube.KubeletConfig)
	return c.writePatched(host.KubeletConfig, kubeletTarget, stock)
}

// try simulates programs that take every setting.
func (c call) try() error {
	c.world.pause(c.ctx, 2)
	c.print("status 0")
	return nil
}

// backup keeps only the binary, since a practice kubelet has no files.
func (c call) backup() (err error) {
	action, dir, binary := c.args[0], c.args[1], c.args[3]
	kept := dir + "/backup"
	c.world.locked(func() {
		switch old, exists := c.programs[kept]; {
		case action == "save":
			c.programs[kept] = c.programs[binary]
		case exists:
			c.programs[c.args[2]], c.programs[binary] = c.programs[binary], old
		default:
			err = fmt.Errorf("there is no backup of %s", binary)
		}
	})
	return err
}
