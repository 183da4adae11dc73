package credentials

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"kwiz/steps/internal/host"
)

type pair struct {
	certificate, key []byte
	parsed           *x509.Certificate
	private          ed25519.PrivateKey
}

// issue makes a CA if there is no issuer.
func issue(t *testing.T, name string, issuer *pair) *pair {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: issuer == nil, BasicConstraintsValid: true}
	if issuer == nil {
		issuer = &pair{parsed: template, private: private}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.parsed, public, issuer.private)
	if err != nil {
		t.Fatal(err)
	}
	parsed, _ := x509.ParseCertificate(der)
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	return &pair{
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), parsed, private,
	}
}

type login struct {
	ca     *pair
	server string
	user   *pair // or else it has a token
}

func kubeconfigOf(logins ...login) []byte {
	config := clientcmdapi.NewConfig()
	for i, l := range logins {
		name := fmt.Sprint("login-", i)
		config.Clusters[name] = &clientcmdapi.Cluster{Server: "https://" + l.server, CertificateAuthorityData: l.ca.certificate}
		config.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: "token-of-" + name}
		if l.user != nil {
			config.AuthInfos[name] = &clientcmdapi.AuthInfo{ClientCertificateData: l.user.certificate, ClientKeyData: l.user.key}
		}
		config.Contexts[name], config.CurrentContext = &clientcmdapi.Context{Cluster: name, AuthInfo: name}, name
	}
	text, _ := clientcmd.Write(*config)
	return text
}

func encryptionWith(secrets ...string) []byte {
	text := "kind: EncryptionConfiguration\nkeys:\n"
	for _, secret := range secrets {
		text += "- {name: a, secret: " + strings.Repeat(secret, 43) + "=}\n"
	}
	return []byte(text)
}

func tgz(members ...[]byte) []byte {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	_ = archive.WriteHeader(&tar.Header{Name: "pki/", Typeflag: tar.TypeDir})
	for i, member := range members {
		_ = archive.WriteHeader(&tar.Header{Name: fmt.Sprint("pki/", i), Size: int64(len(member))})
		_, _ = archive.Write(member)
	}
	_, _ = archive.Close(), zipped.Close()
	return out.Bytes()
}

func TestJudge(t *testing.T) {
	// The staying hosts have the key of ca, and not those of lone and corporate. The cluster trusts all three.
	ca, lone, corporate := issue(t, "kubernetes", nil), issue(t, "front-proxy", nil), issue(t, "corporate", nil)
	foreign, sa := issue(t, "kubernetes", nil), issue(t, "sa", nil)
	admin, member, agent, stranger := issue(t, "admin", ca), issue(t, "e2", ca), issue(t, "cp1", corporate), issue(t, "admin", foreign)
	gone := issue(t, "apiserver", ca)
	c := Cluster{
		CAs: [][]byte{ca.certificate, lone.certificate, corporate.certificate}, Certificates: [][]byte{gone.certificate},
		Kept:    [][]byte{ca.key, sa.key, encryptionWith("A", "B"), []byte("token,admin,1")},
		Servers: []string{"api.example"}, OwnDirs: []string{"/etc/kubernetes"}, Volumes: []string{"/srv/volume"},
	}

	const deleted, untouched, rewritten = "deleted", "", "rewritten"
	cases := map[string]struct {
		content []byte
		want    string
	}{
		"/root/ca.key.bak":                  {ca.key, deleted},
		"/root/ca.crt":                      {ca.certificate, untouched},
		"/root/sa":                          {sa.key, deleted},
		"/root/front-proxy-ca.key":          {lone.key, lastCopy},
		"/root/apiserver.key":               {gone.key, deleted},
		"/etc/ssl/etcd/member-e2-key.pem":   {member.key, deleted},
		"/etc/ssl/etcd/member-e2.pem":       {member.certificate, deleted},
		"/etc/puppet/cp1.key":               {agent.key, externalCA},
		"/etc/puppet/cp1.crt":               {agent.certificate, untouched},
		"/etc/kubernetes/tmp/cp1.key":       {issue(t, "cp1", corporate).key, lastCopy}, // nothing shows whose it is
		"/etc/other/ca.key":                 {foreign.key, untouched},
		"/etc/other/admin.pem":              {slices.Concat(stranger.certificate, stranger.key), untouched},
		"/root/both.pem":                    {slices.Concat(ca.key, foreign.key), mixed},
		"/root/setup.sh":                    {slices.Concat([]byte("cat <<END\n"), ca.key), mixed},
		"/srv/volume/ca.key":                {ca.key, inVolume},
		"/root/.kube/config":                {kubeconfigOf(login{ca, "127.0.0.1", admin}), deleted},
		"/home/a/.kube/config":              {kubeconfigOf(login{foreign, "api.example", stranger}), untouched},
		"/home/b/.kube/config":              {kubeconfigOf(login{foreign, "other", nil}, login{ca, "api.example", admin}), rewritten},
		"/home/c/.kube/config":              {kubeconfigOf(login{corporate, "api.example", agent}), deleted},
		"/home/d/.kube/config":              {kubeconfigOf(login{corporate, "other", agent}), externalCA},
		"/home/e/.kube/config":              {kubeconfigOf(login{corporate, "other", nil}), untouched},
		"/etc/cni/net.d/kubeconfig":         {kubeconfigOf(login{ca, "10.96.0.1", nil}), deleted},
		"/etc/encryption.yaml":              {encryptionWith("B"), deleted},
		"/etc/encryption.yaml.old":          {encryptionWith("B", "C"), lastCopy},
		"/etc/other/encryption.yaml":        {encryptionWith("D"), untouched},
		"/etc/kubernetes/known_tokens.csv":  {[]byte("token,admin,1"), deleted},
		"/root/pki.tgz":                     {tgz(ca.certificate, ca.key, sa.key), deleted},
		"/root/etc.tgz":                     {tgz(ca.key, []byte("fstab")), mixed},
		"/root/with-the-last-copy.tgz":      {tgz(ca.key, lone.key), lastCopy},
		"/root/of-another-cluster.tgz":      {tgz(foreign.certificate, foreign.key), untouched},
		"/root/of-nothing-but-the-cert.tgz": {tgz(ca.certificate), untouched},
	}
	files := host.Files{}
	for name, file := range cases {
		files[name] = file.content
	}
	verdicts := c.Judge(files)
	for name, file := range cases {
		v := verdicts[name]
		got := v.Stays
		if v.Delete {
			got += deleted
		}
		if v.Rewrite != nil {
			got += rewritten
		}
		if got != file.want {
			t.Errorf("%s: got %q, want %q", name, got, file.want)
		}
	}
	if rest := string(verdicts["/home/b/.kube/config"].Rewrite); !strings.Contains(rest, "token-of-login-0") || strings.Contains(rest, "client-key-data") {
		t.Errorf("the kubeconfig of two clusters became:\n%s", rest)
	}
}
