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

const sprayedEtcdDir = "/etc/ssl/etcd/ssl/"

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

// foundSprayed leaves the CA's key on the first member only. Every certificate names all the members.
func (l *Lab) foundSprayed(ctx context.Context, h Host, layout Layout) error {
	ca, err := l.etcdCA()
	files := map[string]string{sprayedEtcdDir + "ca.pem": ca.certificate}
	if h == layout.Etcd[0] {
		files[sprayedEtcdDir+"ca-key.pem"] = ca.key
	}
	uses := []string{"member", "admin"}
	if h.IsControlPlane() {
		uses = append(uses, "node")
	}
	for _, use := range uses {
		name := use + "-" + string(h)
		names := []string{"etcd-" + name, "localhost", "127.0.0.1"}
		for _, member := range layout.Etcd {
			names = append(names, string(member), member.FQDN(), member.Address())
		}
		own, ownErr := l.issue(names...)
		files[sprayedEtcdDir+name+".pem"], files[sprayedEtcdDir+name+"-key.pem"], err = own.certificate, own.key, errors.Join(err, ownErr)
	}
	if err := errors.Join(err, l.writeFiles(ctx, h, files)); err != nil {
		return err
	}
	return l.spray(ctx, h, layout, fmt.Sprintf("etcd etcd%d %s", slices.Index(layout.Etcd, h)+1, OldEtcd))
}

// makeSprayed is makeCluster in kubespray's way.
func (l *Lab) makeSprayed(ctx context.Context, layout Layout) error {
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
	log.Printf("kubeadm join on %v", layout.Nodes()[1:])
	if err := onEach(ctx, layout.Nodes()[1:], func(ctx context.Context, h Host) error {
		return l.joinSprayed(ctx, h, layout, join+" --ignore-preflight-errors all")
	}); err != nil {
		return err
	}
	if err := errors.Join(l.spray(ctx, first, layout, "loopback 127.0.0.1"), l.DeleteJoinSecrets(ctx)); err != nil {
		return err
	}
	return l.AwaitHealthy(ctx, layout, layout.Nodes())
}

// joinSprayed gives the first worker nginx, and the others haproxy. A control plane's manifests come from its own file.
func (l *Lab) joinSprayed(ctx context.Context, h Host, layout Layout, join string) error {
	parts, loopback := []string{"kubelet 90 --node-labels=born=" + string(h), "haproxy"}, "localhost"
	if h == layout.Workers[0] {
		parts[1] = "nginx"
	}
	if h.IsControlPlane() {
		keys, err := l.SSH(ctx, layout.ControlPlanes[0], "cd /etc/kubernetes; tar -c ssl/{ca,sa,front-proxy-ca}.* ssl/secrets_encryption.yaml | base64 -w 0")
		if err != nil {
			return err
		}
		if _, err := l.SSH(ctx, h, "mkdir -p /etc/kubernetes; echo "+keys+" | base64 -d | tar -x -C /etc/kubernetes"); err != nil {
			return err
		}
		parts, loopback = []string{"kubelet 100", "control-plane"}, "127.0.0.1"
		join = "kubeadm init phase control-plane all --config /etc/kubernetes/kubeadm-config.yaml\n" +
			join + " --control-plane --skip-phases control-plane-prepare/control-plane"
	}
	if err := l.spray(ctx, h, layout, parts...); err != nil {
		return err
	}
	if _, err := l.SSH(ctx, h, join); err != nil {
		return err
	}
	return l.spray(ctx, h, layout, "loopback "+loopback)
}
