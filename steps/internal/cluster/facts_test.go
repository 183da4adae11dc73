package cluster

import (
	"reflect"
	"testing"

	"kwiz/engine/remote"
	"kwiz/steps/config"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/systemd"
)

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\ngot  %#v\nwant %#v", what, got, want)
	}
}

func newFacts() *Facts { return &Facts{Config: &config.Config{}, Machines: map[string]*Machine{}} }

func (f *Facts) addHost(name, address string, role config.Role) *Machine {
	h := config.Host{Name: name, Address: address, Roles: []config.Role{role}}
	f.Config.Hosts = append(f.Config.Hosts, h)
	f.Machines[name] = &Machine{
		Host: h, Hostname: name, FQDN: name + ".example",
		Facts: &host.Facts{State: host.State{Addresses: []string{address}, Files: host.Files{}, Progress: host.Progress{Jobs: map[host.Job]host.JobState{}}}},
	}
	return f.Machines[name]
}

// addMember makes a host whose member is reached as alias.
func (f *Facts) addMember(name, address, alias string) *Machine {
	m, peer := f.addHost(name, address, config.Etcd), "https://"+alias+":2380"
	m.EtcdUnit = systemd.Service{Unit: "etcd.service", Program: "/usr/bin/etcd", Command: "etcd --name " + name + " --initial-advertise-peer-urls " + peer}
	f.Etcd = append(f.Etcd, etcd.Member{
		ID: uint64(len(f.Etcd) + 1), Name: name, PeerURLs: []string{peer}, ClientURLs: []string{"https://" + alias + ":2379"}, Version: release.Reported("3.5.16"),
	})
	return m
}

func (m *Machine) powerOff() {
	m.Facts, m.Hostname, m.FQDN, m.Problem = nil, "", "", remote.ErrUnreachable
}

// twoMembers have names and addresses that begin alike.
func twoMembers() (f *Facts, e1 *Machine) {
	f = newFacts()
	f.EtcdOnly = true
	e1 = f.addMember("e1", "10.0.0.3", "10.0.0.3")
	f.addMember("e10", "10.0.0.31", "10.0.0.31")
	return f, e1
}
