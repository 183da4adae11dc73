package lab

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Inventory is the path of the Kubespray layout's Ansible inventory.
func (l *Lab) Inventory() string { return l.live("inventory", "inventory.ini") }

const sprayedVariables = `ansible_user: root
ansible_ssh_private_key_file: %s
ansible_ssh_common_args: -o UserKnownHostsFile=%s
files_repo: %s
dl_k8s_io_url: "{{ files_repo }}"
kubeadm_ignore_preflight_errors: [SystemVerification]
`

const sprayedClusterVariables = `
kube_encrypt_secret_data: true
auto_renew_certificates: true
kube_config_dir: /etc/kubernetes
kubeadm_patches_dir: "{{ kube_config_dir }}/patches"
kubeadm_patches:
- {target: kube-scheduler, patch: {metadata: {annotations: {lab.invalid/patched: "yes"}}}}
`

// writeInventory describes the cluster to Ansible, and gives kwiz.yaml the hosts' second roles.
func (l *Lab) writeInventory(layout Layout) error {
	var ini, config strings.Builder
	ini.WriteString("# The lab's cluster.\n[all]\n")
	fmt.Fprintf(&config, configHead+"hosts:\n", l.key("client"), l.knownHosts(), Mirror, EtcdMirror, ContainerdMirror)
	for _, h := range layout.Members() {
		fmt.Fprintf(&ini, "%s ansible_host=%s ip=%[2]s", h, h.Address())
		roles := h.Role()
		if at := slices.Index(layout.Etcd, h); at >= 0 {
			fmt.Fprintf(&ini, " etcd_member_name=etcd%d", at+1)
			roles += ", etcd"
		}
		ini.WriteString("\n")
		fmt.Fprintf(&config, "  - {name: %s, address: %s, roles: [%s]}\n", h, h.Address(), roles)
	}
	group := func(name string, hosts []Host) {
		fmt.Fprintf(&ini, "\n[%s]\n", name)
		for _, h := range hosts {
			fmt.Fprintln(&ini, h)
		}
	}
	group("kube_control_plane", layout.ControlPlanes)
	group("etcd", slices.DeleteFunc(slices.Clone(layout.Etcd), Host.IsControlPlane))
	ini.WriteString("\n[etcd:children]\nkube_control_plane\n")
	group("kube_node", layout.Workers)
	ini.WriteString("\n[k8s_cluster:children]\nkube_control_plane\nkube_node\n")
	return errors.Join(
		writeFile(l.Config(), config.String()),
		writeFile(l.Inventory(), ini.String()),
		writeFile(l.live("inventory", "group_vars", "all", "all.yml"), fmt.Sprintf(sprayedVariables, l.key("client"), l.knownHosts(), Mirror)),
		writeFile(l.live("inventory", "group_vars", "k8s_cluster", "k8s-cluster.yml"), "kube_version: "+layout.Start()[1:]+sprayedClusterVariables),
		writeFile(l.live("inventory", "group_vars", "kube_node.yml"), "node_labels:\n  pool: general\n"))
}
