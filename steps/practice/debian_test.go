package practice

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"kwiz/steps/config"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
)

// Hosts with Debian's etcd-server, which only the model of etcd can stand behind.

const (
	etcdBinary   = "/usr/bin/etcd"
	etcdDefaults = "/etc/default/etcd"
	etcdHold     = "/etc/systemd/system/etcd.service.d/zz-kwiz-hold.conf"
)

func init() {
	scripts["probe"] = call.probeWithUnit
	scripts["etcd-host"] = call.details
	scripts["etcd-package"] = call.etcdPackage
	scripts["service"] = call.service
}

// externalize moves etcd to the hosts e1 to e3, which a Hiera file lists. e4 is a spare.
func (r *rig) externalize() {
	r.Helper()
	members := []string{"e1", "e2", "e3"}
	r.must(r.etcd.Start(members...))
	var peers, clients []string
	for _, name := range members {
		peer, client := r.etcd.URLs(name)
		peers, clients = append(peers, name+"="+peer), append(clients, client)
	}
	for i, name := range append(members, "e4") {
		h := config.Host{Name: name, Address: fmt.Sprint("10.77.0.", 31+i), Roles: []config.Role{config.Etcd}}
		if m := r.newMachine(h); i < len(members) {
			peer, client := r.etcd.URLs(name)
			m.files[etcdBinary], m.files[etcdDir+"/member"] = []byte("ELF"), []byte("the first data")
			m.files[etcdDefaults] = fmt.Appendf(nil,
				"ETCD_NAME=%s\nETCD_DATA_DIR=%s\nETCD_INITIAL_ADVERTISE_PEER_URLS=%s\nETCD_ADVERTISE_CLIENT_URLS=%s\nETCD_INITIAL_CLUSTER=%s\n",
				name, etcdDir, peer, client, strings.Join(peers, ","))
			r.must(config.AddHost(r.config.Path, h))
		}
	}
	r.useExternal(clients)
	r.must(os.WriteFile(filepath.Join(r.dir, "etcd.yaml"), []byte("# The members.\nmembers:\n  - e1\n  - e2\n  - e3\n"), 0o600))
	r.configure("puppet: {hiera: etcd.yaml, keys: [members]}")
}

// useExternal takes the stacked members away, and points the API servers and kubeadm at others.
func (r *rig) useExternal(clients []string) {
	for _, name := range controlPlanes {
		m := r.machine(name)
		manifest, _ := kubeadm.SetFlag(string(m.files[host.ManifestOf(kubeadm.APIServer)]), "etcd-servers", strings.Join(clients, ","))
		m.files[host.ManifestOf(kubeadm.APIServer)] = []byte(manifest)
		delete(m.files, host.ManifestOf(kubeadm.Etcd))
		r.must(m.restartStaticPods(false))
	}
	text, err := kubeadm.Set(r.api.Get(kube.KubeadmConfig), clients, "etcd", "external", "endpoints")
	r.must(err)
	r.api.Set(kube.KubeadmConfig, text)
}

func (c call) probeWithUnit() error {
	if c.file(etcdBinary) != nil {
		state := map[bool]string{true: "active", false: "inactive"}[c.world.etcd.Running(c.name)]
		c.print("etcd Id=etcd.service\netcd ActiveState=%s\netcd Version=3.7.4\netcd Packaged=yes", state)
		c.print("etcd ExecStart={ path=%s ; argv[]=%[1]s ; ignore_errors=no }\netcd EnvironmentFiles=%s", etcdBinary, etcdDefaults)
		c.world.locked(func() { c.printFile(etcdDefaults) })
	}
	return c.probe()
}

func (c call) details() error {
	c.print("hostname %s\nfqdn %[1]s.example.com\napt\ncandidate 3.7.4-1", c.name)
	return nil
}

func (c call) etcdPackage() error {
	if c.args[0] != "install" {
		return nil
	}
	if c.file(etcdHold) == nil {
		return errors.New("the package has started a cluster of its own")
	}
	c.world.locked(func() { c.files[etcdBinary] = []byte("ELF") })
	return nil
}

func (c call) service() error {
	verb := c.args[0]
	if verb == "hold" || verb == "retire" {
		c.world.locked(func() { c.files[etcdHold] = []byte("[Unit]") })
	}
	switch verb {
	case "retire", "stop":
		c.world.etcd.Stop(c.name)
	case "start":
		return c.startUnit()
	}
	return nil
}

// startUnit is as strict as etcd about the settings of a first start.
func (c call) startUnit() error {
	if c.file(etcdDir+"/member") == nil {
		settings := string(c.file(etcdDefaults))
		if !strings.Contains(settings, "STATE=existing") || strings.Count(settings, "=http://") != 2+len(c.world.etcd.Voters()) {
			return errors.New("error validating peerURLs: member count is unequal")
		}
		c.world.locked(func() { c.files[etcdDir+"/member"] = []byte("the first data") })
	}
	c.world.locked(func() { delete(c.files, etcdHold) })
	return c.world.etcd.Restart(c.name)
}
