package prepare

import (
	"strings"
	"testing"

	"kwiz/steps/internal/host"
)

func TestPathsIn(t *testing.T) {
	const settings = `EnvironmentFile=-/etc/default/own
# /etc/commented
ExecStart=/usr/bin/x --a=/etc/a.yaml --kubeconfig=/etc/kubernetes/kubelet.conf --url=https://host/a/b unix:///etc/x.sock
client = [["/srv/c.crt",'/srv/c.key']]
ETCD_AUTH_TOKEN=jwt,pub-key=/etc/jwt/pub.pem,ttl=1m
clientCAFile: /etc/kubernetes/ssl/ca.crt
log: /data/out.log /etc/../root/.ssh/id
include /etc/nginx/conf.d/*.conf;`
	equal(t, strings.Join(PathsIn([]byte(settings)), " "),
		"/etc/default/own /etc/a.yaml /srv/c.crt /srv/c.key /etc/jwt/pub.pem /etc/nginx/conf.d/*.conf")
}

func upstream(config string) Template {
	peer := ready(config)
	peer.Binaries["containerd"], peer.Binaries["runc"] = "/opt/bin/containerd", "/opt/bin/runc"
	peer.Binaries["crictl"], peer.Binaries["nerdctl"] = "/opt/bin/crictl", "/usr/bin/nerdctl"
	peer.put(peer.Containerd.Unit, "EnvironmentFile=/etc/containerd.env")
	return like(peer)
}

const withNamedFiles = "imports = ['more.toml']\n" + twoX + `BinaryName = '/opt/bin/runc'
[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.gvisor]
runtime_type = 'io.containerd.runsc.v1'
base_runtime_spec = '/etc/containerd/spec.json'
[plugins.'io.containerd.cri.v1.images'.registry]
config_path = '/etc/containerd/certs.d'
`

func TestWhatContainerdsSettingsNameIsWanted(t *testing.T) {
	tpl := upstream(withNamedFiles)
	tpl.Peer.Files[RegistryDir+"/r/hosts.toml"] = host.File{Content: []byte(`ca = "/etc/ssl/r.crt"`)}
	equal(t, strings.Join(Wanted(fresh(), tpl), " "), "/etc/crictl.yaml /opt/bin/crictl /etc/nerdctl/nerdctl.toml "+
		"/etc/containerd/certs.d /etc/containerd/spec.json /opt/bin/runc "+
		"/opt/bin/containerd-shim-runsc-v1 /usr/local/bin/containerd-shim-runsc-v1 /opt/bin/runsc /usr/local/bin/runsc "+
		"/etc/containerd/more.toml /etc/ssl/r.crt /etc/containerd.env")
}

func TestLackedFilesAreCopiedOrNamed(t *testing.T) {
	tpl := upstream(twoX)
	tpl.Lacked = Lacked{Copies: []string{"/etc/spec.json", "/etc/crictl.yaml", "/usr/local/bin/runsc"}, Unavailable: []string{"/opt/bin/crictl", "/opt/bin/crun"}}
	h := ready(twoX)
	h.ReadOnly = []string{"/usr/local"}
	equal(t, outline(Tasks(h, tpl)), "tools /etc/crictl.yaml; containerd-files /etc/spec.json; containerd")
	equal(t, Unavailable(h, tpl), []string{"/opt/bin/crun", "/usr/local/bin/runsc"})
}

func TestReservedPortsAreAddedToTheHostsOwn(t *testing.T) {
	h, tpl := ready(oneX), like(ready(oneX))
	tpl.Peer.Sysctls[reservedPorts], h.Sysctls[reservedPorts] = "30000-32767", "8080,32768"
	equal(t, outline(Tasks(h, tpl)), "sysctls "+reservedPorts+"=8080,30000-32768")
	h.Sysctls[reservedPorts], h.SysctlsAtBoot[reservedPorts] = "8080,30000-32768", "30000-32768, 8080"
	equal(t, outline(Tasks(h, tpl)), "")
}
