package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"

	"kwiz/steps/config"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/pki"
)

func (s *Survey) readEtcd(ctx context.Context) {
	if s.Facts.EtcdProblem = s.connectEtcd(); s.Facts.EtcdProblem == nil {
		s.Facts.Etcd, s.Facts.EtcdProblem = s.Etcd.Members(ctx)
	}
}

func (s *Survey) connectEtcd() error {
	f, connect := s.Facts, s.asAPIServer
	isMember := func(m *Machine) bool { return m.Is(config.Etcd) && len(m.Etcd().PeerURLs()) > 0 }
	if f.EtcdOnly || len(f.APIServers()) == 0 && slices.ContainsFunc(f.Surveyed(), isMember) {
		connect = s.asMember
	}
	endpoints, credentials, err := connect()
	if err == nil {
		s.Etcd = &etcd.Client{Endpoints: endpoints, TLS: credentials, Dial: s.tunnel, Timeout: s.Timeouts.Request}
	}
	return err
}

// asAPIServer reaches etcd as the API servers do, which fits stacked and external members alike.
func (s *Survey) asAPIServer() (endpoints []string, _ *tls.Config, _ error) {
	controlPlanes := s.Facts.APIServers()
	if len(controlPlanes) == 0 {
		return nil, nil, errors.New("no control plane could be read")
	}
	// The first control plane's member lists only itself as --initial-cluster.
	// If it loses its data, it starts an empty cluster of its own, so the others are asked where they suffice.
	isFirst := func(m *Machine) bool { return m.Etcd().Layout == etcdconf.StaticPod && m.Etcd().Alone() }
	asked := lists.Reject(controlPlanes, isFirst)
	if len(asked) < 2 {
		asked = controlPlanes
	}
	for _, m := range asked {
		urls := m.APIServer().List("etcd-servers")
		if setup := m.Etcd(); setup.Layout == etcdconf.StaticPod {
			urls = setup.ClientURLs()
		}
		endpoints = append(endpoints, urls...)
	}
	api := controlPlanes[0].APIServer()
	credentials, err := controlPlanes[0].credentials(etcdconf.Pair{
		Certificate: api.Flag("etcd-certfile"), Key: api.Flag("etcd-keyfile"), CA: api.Flag("etcd-cafile"),
	})
	return endpoints, credentials, err
}

// asMember reaches an etcd that has no API servers with a member's own certificate.
func (s *Survey) asMember() (endpoints []string, _ *tls.Config, _ error) {
	configured := s.Facts.Named(s.Facts.Config.Names()...)
	hosts := lists.Filter(configured, func(m *Machine) bool { return len(m.Etcd().PeerURLs()) > 0 })
	if len(hosts) == 0 {
		return nil, nil, errors.New("none of the hosts that kwiz could read is set up as an etcd member")
	}
	// A member that lists only itself may be in a cluster of its own. It is asked only if all are like that.
	if joined := lists.Reject(hosts, func(m *Machine) bool { return m.Etcd().Alone() }); len(joined) > 0 {
		hosts = joined
	} else {
		hosts = hosts[:1]
	}
	for _, m := range hosts {
		endpoints = append(endpoints, m.Etcd().ClientURLs()...)
	}
	for _, m := range hosts {
		for _, pair := range m.Etcd().Pairs() {
			if certificate, err := pki.Parse(m.Files[pair.Certificate]); err == nil && pki.ForClients(certificate) {
				pair.CA = m.Etcd().Pairs()[0].CA
				credentials, err := m.credentials(pair)
				return endpoints, credentials, err
			}
		}
	}
	return endpoints, nil, nil
}

func (m *Machine) credentials(pair etcdconf.Pair) (*tls.Config, error) {
	if pair.Certificate == "" {
		return nil, nil
	}
	credentials, err := kube.ClientTLS(m.Files[pair.CA], m.Files[pair.Certificate], m.Files[pair.Key])
	if err != nil {
		return nil, fmt.Errorf("the etcd credentials on %s: %w", m.Name, err)
	}
	return credentials, nil
}

// tunnel dials from the machine that has the address, so that one host's trouble
// is never taken for another's, or else from a control plane or a host of etcd.
func (s *Survey) tunnel(ctx context.Context, address string) (net.Conn, error) {
	target, _, _ := net.SplitHostPort(address)
	s.mu.RLock()
	reached := lists.Filter(s.Facts.Surveyed(), (*Machine).WasRead)
	at := slices.IndexFunc(reached, func(m *Machine) bool { return s.Facts.Identity(m).Is(target) })
	if at < 0 {
		at = slices.IndexFunc(reached, func(m *Machine) bool { return m.RunsAPIServer() || m.Is(config.Etcd) })
	}
	s.mu.RUnlock()
	return s.Host(reached[max(at, 0)]).Dial(ctx, address)
}

// Members reads etcd's membership as it is now.
func (s *Survey) Members(ctx context.Context) (etcd.Members, error) {
	if s.Etcd == nil {
		return nil, s.Facts.EtcdProblem
	}
	return s.Etcd.Members(ctx)
}

// Member reads the membership as it is now, and finds the machine's member in it.
func (s *Survey) Member(ctx context.Context, m *Machine) (all etcd.Members, own etcd.Member, found bool, err error) {
	all, err = s.Members(ctx)
	own, found = s.Facts.MemberAmong(all, m)
	return all, own, found, err
}
