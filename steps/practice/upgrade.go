package practice

import (
	"encoding/base64"
	"fmt"
	"strings"

	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
)

// The scripts with which an upgrade asks programs about settings, and keeps what a rollback needs.

func (c call) inspect() error {
	const kubelet = binDir + "kubelet"
	c.print("network 10-practice.conflist\nprograms %d", 40<<20)
	c.print("kubelet ExecStart={ path=%s ; argv[]=%[1]s --config=%s ; ignore_errors=no }", kubelet, host.KubeletConfig)
	return nil
}

func (c call) render() error {
	if c.program(c.args[0]).IsZero() {
		return fmt.Errorf("cannot run %s", c.args[0])
	}
	cluster, found := kubeadm.ClusterConfigIn(c.stdin)
	if !found {
		c.print("refused error: no ClusterConfiguration")
		return nil
	}
	show := func(name string, content []byte) {
		c.print("file %s %s", base64.StdEncoding.EncodeToString(content), name)
	}
	for _, part := range c.args[1:] {
		switch host.Part(part) {
		case host.ControlPlaneManifests:
			for _, component := range components[1:] {
				show(component+".yaml", c.manifest(component, cluster))
			}
		case host.EtcdManifest:
			show("etcd.yaml", c.manifest(kubeadm.Etcd, cluster))
		case host.KubeletFiles:
			show("config.yaml", append([]byte("kind: KubeletConfiguration\n"), c.world.api.Get(kube.KubeletConfig)...))
		case host.ImageList:
			names := append([]string{kube.CoreDNS.Name, kube.KubeProxy.Name, "pause"}, components...)
			images := lists.Map(names, func(name string) string { return image(name, cluster) })
			show(part, []byte(strings.Join(images, "\n")))
		case host.MigratedConfig:
			show(part, cluster.Text())
		}
	}
	return nil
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
