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
