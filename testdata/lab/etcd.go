package lab

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// makeEtcd sets an external etcd up as an operator would have, without kwiz.
func (l *Lab) makeEtcd(ctx context.Context, layout Layout) error {
	log.Printf("etcd on %v, as %s", layout.Etcd, layout.Install)
	years := 1
	if layout.Install == Sprayed {
		years = sprayedYears
	}
	if err := errors.Join(l.makeEtcdCA(years), l.launch("etcd-mirror", hub, l.standin(), "serve", etcdMirrorAddress, l.cache("etcd-mirror"))); err != nil {
		return err
	}
	if err := onEach(ctx, layout.hosts(), func(ctx context.Context, h Host) error { return l.Network(ctx, h, layout) }); err != nil {
		return err
	}
	found := func(ctx context.Context, h Host) error { return l.foundMember(ctx, h, layout) }
	if layout.Install == ByPuppet {
		if err := l.makePuppet(ctx, layout); err != nil {
			return err
		}
		found = l.foundByPuppet
	}
	if layout.Install == Sprayed {
		certificates, err := l.sprayedCertificates(layout)
		if err != nil {
			return err
		}
		found = func(ctx context.Context, h Host) error { return l.foundSprayed(ctx, h, layout, certificates) }
	}
	if err := onEach(ctx, layout.Etcd, found); err != nil {
		return err
	}
	client, err := l.EtcdClient()
	if err != nil {
		return err
	}
	return onEach(ctx, layout.Etcd, func(ctx context.Context, h Host) error {
		return Await(ctx, string(h)+" to take a write", 2*time.Minute, func() error { return client.Put(ctx, h, "lab", "up") })
	})
}

func onEach(ctx context.Context, hosts []Host, do func(context.Context, Host) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, h := range hosts {
		group.Go(func() error { return do(ctx, h) })
	}
	return group.Wait()
}

// Network lets h resolve the others' names, and install Debian's etcd-server.
func (l *Lab) Network(ctx context.Context, h Host, layout Layout) error {
	names := "127.0.0.1 localhost\n"
	for _, other := range layout.hosts() {
		names += fmt.Sprintf("%s %s %s\n", other.Address(), other.FQDN(), other)
	}
	if err := l.WriteFile(ctx, h, "/etc/hosts", names); err != nil || layout.Install != FromPackage && layout.Install != ByPuppet {
		return err
	}
	return Await(ctx, "the package source", time.Minute, func() error { return l.UsePackages(ctx, h, "debian") })
}

// foundMember leaves the CA's key on the last member only.
func (l *Lab) foundMember(ctx context.Context, h Host, layout Layout) error {
	ca, err := l.etcdCA()
	own, ownErr := l.issue(string(h), h.FQDN(), h.Address(), "localhost", "127.0.0.1")
	if err := errors.Join(err, ownErr); err != nil {
		return err
	}
	files := map[string]string{"ca.pem": ca.certificate, "member-" + string(h) + ".pem": own.certificate, "member-" + string(h) + "-key.pem": own.key, "etcd.sh": etcdScript}
	if h == layout.Etcd[len(layout.Etcd)-1] {
		files["ca-key.pem"] = ca.key
	}
	if err := l.writeFiles(ctx, h, files); err != nil {
		return err
	}
	var cluster []string
	for _, member := range layout.Etcd {
		cluster = append(cluster, fmt.Sprintf("%s=https://%s:2380", member, member.Address()))
	}
	_, err = l.SSH(ctx, h, strings.Join([]string{
		"bash etcd.sh", string(layout.Install), string(h), h.Address(), strings.Join(cluster, ","), EtcdMirror, OldEtcd, registry + "etcd:" + OldEtcd[1:] + "-0",
	}, " "))
	return err
}

func (l *Lab) writeFiles(ctx context.Context, h Host, files map[string]string) error {
	for path, content := range files {
		if err := l.WriteFile(ctx, h, path, content); err != nil {
			return err
		}
	}
	return nil
}

// externalEtcd gives the first control plane a client's certificate, and returns the part of kubeadm's configuration that uses it.
func (l *Lab) externalEtcd(ctx context.Context, layout Layout) (string, error) {
	const dir = "/etc/kubernetes/pki/"
	ca, err := l.etcdCA()
	client, clientErr := l.issue("kube-apiserver")
	if err := errors.Join(err, clientErr); err != nil {
		return "", err
	}
	var endpoints []string
	for _, h := range layout.Etcd {
		endpoints = append(endpoints, `"https://`+h.Address()+`:2379"`)
	}
	config := fmt.Sprintf("etcd: {external: {endpoints: [%s], caFile: %[2]setcd/ca.crt, certFile: %[2]setcd-client.crt, keyFile: %[2]setcd-client.key}}\n", strings.Join(endpoints, ", "), dir)
	return config, l.writeFiles(ctx, layout.ControlPlanes[0], map[string]string{
		dir + "etcd/ca.crt": ca.certificate, dir + "etcd-client.crt": client.certificate, dir + "etcd-client.key": client.key,
	})
}
