package lab

import (
	"fmt"
	"strings"
)

const configHead = `# The lab's cluster. These hosts can be reached only under "lab run".
name: lab
ssh: {user: root, key: %q, knownHosts: %q, config: /dev/null}
mirrors: {kubernetes: %q, etcd: %q, containerd: %q} # served by the lab itself
kubeadm: {ignorePreflightErrors: SystemVerification} # the hosts have cgroup v1
`

// WriteConfig writes kwiz.yaml anew, with comments in every place from which an edit might drop them.
func (l *Lab) WriteConfig(layout Layout, members []Host) error {
	var text strings.Builder
	fmt.Fprintf(&text, configHead, l.key("client"), l.knownHosts(), Mirror, EtcdMirror, ContainerdMirror)
	if layout.Install == ByPuppet {
		fmt.Fprintf(&text, "puppet: {hiera: %s, host: %s, keys: [%q]}\n", HieraFile, PuppetServer.Address(), HieraKey)
	}
	text.WriteString("hosts:\n")
	for _, h := range members {
		if h == "w1" {
			text.WriteString("  # Workers\n")
		}
		fmt.Fprintf(&text, "  - {name: %s, address: %s, roles: [%s]}", h, h.Address(), h.Role())
		if h == "cp1" {
			text.WriteString(" # the endpoint")
		}
		text.WriteString("\n")
	}
	text.WriteString("# Spare hosts are not listed until they are added.\n")
	return writeFile(l.Config(), text.String())
}
