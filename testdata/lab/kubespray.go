package lab

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
)

var (
	//go:embed assets/kubespray.sh
	kubesprayScript string
	//go:embed assets/kubespray-dns.yaml
	kubesprayDNS string
)

const (
	sprayedEtcdDir = "/etc/ssl/etcd/ssl/"
	sprayedYears   = 100 // for which etcd's certificates last
)

// spray runs parts of kubespray.sh on h, each given with its arguments.
func (l *Lab) spray(ctx context.Context, h Host, layout Layout, parts ...string) error {
	pairs := func(hosts []Host) (all []string) {
		for _, h := range hosts {
			all = append(all, string(h)+"="+h.Address())
		}
		return all
	}
	script := fmt.Sprintf("cat >kubespray.sh; export host=%s address=%s planes=%q members=%q version=%s mirror=%s",
		h, h.Address(), strings.Join(pairs(layout.ControlPlanes), " "), strings.Join(pairs(layout.Etcd), " "), layout.Start(), EtcdMirror)
	for _, part := range parts {
		script += " && bash kubespray.sh " + part
	}
	cmd := l.SSHCommand(ctx, h, script)
	cmd.Stdin = strings.NewReader(kubesprayScript)
	_, err := output(fmt.Sprintf("%s: %v", h, parts), cmd)
	return err
}

// sprayedCertificates are the files that every member has: the CA with its key, and all hosts' pairs.
// Every certificate names all the members.
func (l *Lab) sprayedCertificates(layout Layout) (map[string]string, error) {
	ca, err := l.etcdCA()
	files := map[string]string{sprayedEtcdDir + "ca.pem": ca.certificate, sprayedEtcdDir + "ca-key.pem": ca.key}
	names := []string{"localhost", "127.0.0.1"}
	for _, member := range layout.Etcd {
		names = append(names, string(member), member.FQDN(), member.Address())
	}
	for use, hosts := range map[string][]Host{"member": layout.Etcd, "admin": layout.Etcd, "node": layout.ControlPlanes} {
		for _, h := range hosts {
			name := use + "-" + string(h)
			own, ownErr := l.issueAs("etcd-"+name, sprayedYears, names)
			files[sprayedEtcdDir+name+".pem"], files[sprayedEtcdDir+name+"-key.pem"] = own.certificate, own.key
			err = errors.Join(err, ownErr)
		}
	}
	return files, err
}

func (l *Lab) foundSprayed(ctx context.Context, h Host, layout Layout, certificates map[string]string) error {
	if err := l.writeFiles(ctx, h, certificates); err != nil {
		return err
	}
	return l.spray(ctx, h, layout, fmt.Sprintf("etcd etcd%d %s", slices.Index(layout.Etcd, h)+1, OldEtcd))
}

// prepareSprayed gives a node its users, sysctls and runtime.
func (l *Lab) prepareSprayed(ctx context.Context, h Host, layout Layout) error {
	err := l.Copy(ctx, l.cache("crictl", "crictl"), h, "crictl")
	for _, name := range []string{"containerd", "containerd-shim-runc-v2", "ctr"} {
		err = errors.Join(err, l.Copy(ctx, l.cache("containerd-"+NewerContainerd, "layer/usr/bin", name), h, name))
	}
	if err != nil {
		return err
	}
	parts := []string{"system", "runtime"}
	if slices.Contains(layout.Etcd, h) {
		parts = append(parts, "etcd-exists")
	}
	if at := slices.Index(layout.ControlPlanes, h); at >= 0 {
		parts = append(parts, fmt.Sprint("renewal ", at))
	}
	return l.spray(ctx, h, layout, parts...)
}

// makeSprayed is makeCluster in kubespray's way.
func (l *Lab) makeSprayed(ctx context.Context, layout Layout) error {
	prepare := func(ctx context.Context, h Host) error { return l.prepareSprayed(ctx, h, layout) }
	if err := onEach(ctx, layout.Nodes(), prepare); err != nil {
		return err
	}
	first := layout.ControlPlanes[0]
	log.Printf("kubeadm init on %s", first)
	if err := l.spray(ctx, first, layout, "kubelet 100", "control-plane"); err != nil {
		return err
	}
	admin, err := l.SSH(ctx, first, `kubeadm init --config /etc/kubernetes/kubeadm-config.yaml --skip-phases addon/coredns >&2
		cat /etc/kubernetes/admin.conf`)
	if err := errors.Join(err, os.WriteFile(l.Kubeconfig(), []byte(admin+"\n"), 0o600)); err != nil {
		return err
	}
	join, err := l.SSH(ctx, first, `export KUBECONFIG=/etc/kubernetes/admin.conf
		kubectl -n kube-system get configmap kube-proxy -o yaml | sed 's|server: .*|server: https://127.0.0.1:6443|' | kubectl replace -f - >&2
		kubectl apply -f - >&2 <<'END'
`+kubesprayDNS+`END
		kubeadm token create --print-join-command`+"\n")
	if err != nil {
		return err
	}
	certificateKey, err := l.SSH(ctx, first, "kubeadm init phase upload-certs --upload-certs --config /etc/kubernetes/kubeadm-config.yaml | tail -1")
	if err != nil {
		return err
	}
	log.Printf("kubeadm join on %v", layout.Nodes()[1:])
	if err := onEach(ctx, layout.Nodes()[1:], func(ctx context.Context, h Host) error {
		return l.joinSprayed(ctx, h, layout, join+" --ignore-preflight-errors all", certificateKey)
	}); err != nil {
		return err
	}
	if err := errors.Join(l.spray(ctx, first, layout, "loopback 127.0.0.1"), l.DeleteJoinSecrets(ctx)); err != nil {
		return err
	}
	return l.AwaitHealthy(ctx, layout, layout.Nodes())
}

// joinSprayed gives the first worker nginx, and the others haproxy. A control plane joins by upload-certs, and so
// uses the first one's certificate for etcd.
func (l *Lab) joinSprayed(ctx context.Context, h Host, layout Layout, join, certificateKey string) error {
	parts, loopback := []string{"kubelet 90 --node-labels=born=" + string(h), "haproxy"}, "localhost"
	if h == layout.Workers[0] {
		parts[1] = "nginx"
	}
	if h.IsControlPlane() {
		const encryption = "/etc/kubernetes/ssl/secrets_encryption.yaml"
		text, err := l.SSH(ctx, layout.ControlPlanes[0], "cat "+encryption)
		if err != nil {
			return err
		}
		if err := l.WriteFile(ctx, h, encryption, text+"\n"); err != nil {
			return err
		}
		parts, loopback = []string{"kubelet 100", "control-plane"}, "127.0.0.1"
		join += " --control-plane --patches /etc/kubernetes/patches --certificate-key " + certificateKey
	}
	if err := l.spray(ctx, h, layout, parts...); err != nil {
		return err
	}
	if _, err := l.SSH(ctx, h, join); err != nil {
		return err
	}
	return l.spray(ctx, h, layout, "loopback "+loopback)
}
