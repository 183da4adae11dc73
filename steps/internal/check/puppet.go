package check

import (
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
)

// KubernetesPins finds what Puppet would put back on a machine after kwiz has brought it to version v.
func KubernetesPins(fs *finding.List, c cluster.Catalogs, m *cluster.Machine, v release.Version) {
	var packages, files []string
	for _, binary := range []host.Binary{host.Kubeadm, host.Kubelet, host.Kubectl} {
		packages = append(packages, string(binary), m.Binaries[binary].Package)
		files = append(files, m.Path(binary))
	}
	for _, component := range []string{kubeadm.APIServer, kubeadm.ControllerManager, kubeadm.Scheduler} {
		files = append(files, host.ManifestOf(component))
	}
	pins(fs, c, m, v, packages, files)
}

// EtcdPins is KubernetesPins for the machine's member of etcd.
func EtcdPins(fs *finding.List, c cluster.Catalogs, m *cluster.Machine, v release.Version) {
	pins(fs, c, m, v, []string{"etcd", "etcd-server"}, []string{m.Etcd().Program, host.ManifestOf(kubeadm.Etcd)})
}

func pins(fs *finding.List, c cluster.Catalogs, m *cluster.Machine, v release.Version, packages, files []string) {
	if err := c.Unread[m.Name]; err != nil {
		fs.Merge(finding.Unchecked, m.Name, "kwiz cannot check Puppet's catalog for pinned versions: %v", err)
	}
	if pinned := c.ByHost[m.Name].Pins(v, packages, files); pinned != nil {
		fs.Merge(finding.PuppetPinned, m.Name,
			"Puppet's last catalog has %s, so the next Puppet run would replace %s", finding.Some(pinned), v)
	}
}
