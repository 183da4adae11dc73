package prepare

import (
	"net"
	"strings"
	"testing"

	"k8s.io/client-go/util/cert"

	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
)

const (
	apiServer = `spec:
  containers:
  - name: kube-apiserver
    command: [kube-apiserver, --audit-policy-file=/audit/policy.yaml, --audit-log-path=/var/log/audit/audit.log,
      --encryption-provider-config=/etc/kubernetes/pki/encryption.yaml, --tls-cert-file=/etc/kubernetes/pki/apiserver.crt,
      --etcd-certfile=/etc/kubernetes/pki/node.pem, --kubelet-client-certificate=/etc/kubernetes/pki/mine.crt]
    volumeMounts:
    - {name: audit, mountPath: /audit, readOnly: true}
    - {name: logs, mountPath: /var/log/audit}
    - {name: certs, mountPath: /etc/kubernetes/pki, readOnly: true}
    - {name: system, mountPath: /etc/ssl/certs, readOnly: true}
  volumes:
  - {name: audit, hostPath: {path: /etc/kubernetes/audit}}
  - {name: logs, hostPath: {path: /var/log/audit}}
  - {name: certs, hostPath: {path: /etc/kubernetes/pki}}
  - {name: system, hostPath: {path: /etc/ssl/certs}}
`
	kubeVIP = `spec:
  containers:
  - {name: kube-vip, env: [{name: address, value: 192.0.2.100}, {name: node, value: NAME}], volumeMounts: [{name: admin, mountPath: /admin.conf}]}
  volumes: [{name: admin, hostPath: {path: /etc/kubernetes/super-admin.conf}}]
`
)

func controlPlane(t *testing.T, name, address string) Node {
	t.Helper()
	p := Node{ready(oneX), etcdconf.Identity{Name: name, Addresses: []string{address}}}
	p.Facts.Files[host.Manifests+"/kube-apiserver.yaml"] = []byte(apiServer)
	p.Facts.Files[host.Manifests+"/kube-vip.yaml"] = []byte(strings.Replace(kubeVIP, "NAME", name, 1))
	own, key, err := cert.GenerateSelfSignedCertKey("webhook", []net.IP{net.ParseIP(address)}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for file, text := range map[string]string{
		"audit/policy.yaml": "policy", "audit/webhook.yaml": "webhook", "audit/old.log": "log", "pki/encryption.yaml": "key",
		"audit/client.crt": string(own), "audit/client.key": string(key), "pki/mine.crt": string(own),
	} {
		p.put("/etc/kubernetes/"+file, text)
	}
	return p
}

func TestANewControlPlaneGetsWhatIsSharedAndNothingOfOneHost(t *testing.T) {
	cp1, cp2 := controlPlane(t, "cp1", "192.0.2.11"), controlPlane(t, "cp2", "192.0.2.12")
	needed, mounted := ControlPlanePaths(cp1.Facts)
	equal(t, needed, []string{"/etc/kubernetes/audit/policy.yaml", "/etc/kubernetes/pki/encryption.yaml", "/etc/kubernetes/pki/mine.crt"})
	equal(t, mounted, []string{"/etc/kubernetes/audit"})

	joining := Node{fresh(), etcdconf.Identity{Name: "cp4", Addresses: []string{"192.0.2.14"}}}
	joining.put("/etc/kubernetes/audit/policy.yaml", "policy")
	for _, peers := range [][]Node{{cp1}, {cp1, cp2}} {
		share := ShareOf(joining, peers)
		var files []string
		for _, f := range share.Files {
			files = append(files, f.Path)
		}
		equal(t, files, []string{"/etc/kubernetes/audit/webhook.yaml", "/etc/kubernetes/pki/encryption.yaml"})
		equal(t, share.Missing, []string{"/etc/kubernetes/pki/mine.crt"})
		equal(t, string(share.Pods[0].Content), strings.NewReplacer("NAME", "cp4", "super-", "").Replace(kubeVIP))
	}

	delete(cp2.Facts.Files, host.Manifests+"/kube-vip.yaml")
	equal(t, len(ShareOf(joining, []Node{cp1, cp2}).Pods), 0)
	equal(t, Announces(cp1.Facts, []string{"192.0.2.100"}), true)
	equal(t, Announces(cp1.Facts, []string{"192.0.2.10"}), false)
}

func TestOnlyKubeadmsVeryFilesAreItsOwn(t *testing.T) {
	cp1 := controlPlane(t, "cp1", "192.0.2.11")
	cp1.Facts.Files[host.Manifests+"/kube-apiserver.yaml"] = []byte(`spec: {containers: [{name: kube-apiserver,
  command: [--client-ca-file=/etc/kubernetes/pki/ca.crt, --oidc-ca-file=/etc/kubernetes/pki/oidc/ca.crt,
    --encryption-provider-config=/etc/kubernetes/encryption.conf, --kubeconfig=/etc/kubernetes/scheduler.conf],
  volumeMounts: [{name: all, mountPath: /etc/kubernetes}]}], volumes: [{name: all, hostPath: {path: /etc/kubernetes}}]}`)
	needed, _ := ControlPlanePaths(cp1.Facts)
	equal(t, needed, []string{"/etc/kubernetes/encryption.conf", "/etc/kubernetes/pki/oidc/ca.crt"})
}

func TestAKMSPluginComesBeforeTheJoin(t *testing.T) {
	const socket = "volumes: [{name: kms, hostPath: {path: /run/kms}}, {name: pki, hostPath: {path: /etc/kubernetes/pki}}]"
	cp1 := controlPlane(t, "cp1", "192.0.2.11")
	cp1.Facts.Files[host.Manifests+"/kube-apiserver.yaml"] = []byte(`spec: {containers: [{name: kube-apiserver,
  command: [--encryption-provider-config=/pki/encryption.yaml],
  volumeMounts: [{name: kms, mountPath: /kms}, {name: pki, mountPath: /pki}]}], ` + socket + "}")
	cp1.put("/etc/kubernetes/pki/encryption.yaml", "providers: [{kms: {endpoint: 'unix:///kms/socket'}}]")
	equal(t, KMSSockets(cp1.Host), []string{"/run/kms/socket"})

	cp1.Facts.Files[host.Manifests+"/kms.yaml"] = []byte("spec: {containers: [{name: kms, volumeMounts: [{name: kms, mountPath: /s}]}], " + socket + "}")
	equal(t, len(KMSSockets(cp1.Host)), 0)
	share := ShareOf(Node{fresh(), etcdconf.Identity{Name: "cp4"}}, []Node{cp1})
	equal(t, share.Files[len(share.Files)-1].Path, host.Manifests+"/kms.yaml")
	equal(t, []string{share.Pods[0].Path}, []string{host.Manifests + "/kube-vip.yaml"})
	equal(t, len(share.Pods), 1)
}
