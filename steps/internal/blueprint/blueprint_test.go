package blueprint

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/pki"
	"kwiz/steps/internal/systemd"
)

func wantIn(t *testing.T, input string, got any, err error, want string) {
	t.Helper()
	if err != nil {
		got = err
	}
	if text := fmt.Sprint(got); !strings.Contains(text, want) {
		t.Errorf("%q: got %q, want %q", input, text, want)
	}
}

func TestEndpoints(t *testing.T) {
	for text, want := range map[string]string{
		"API.example": "api.example:6443", "192.0.2.1:443": "192.0.2.1:443", "FD00::1": "[fd00::1]:6443", "[fd00::1]": "[fd00::1]:6443", "[fd00::1]:8443": "[fd00::1]:8443",
		"https://api": "is not HOST", "api:0": "is not HOST", "api:65536": "is not HOST", "*.example": "is not HOST", "a b": "is not HOST", ":6443": "is not HOST",
	} {
		got, err := ParseEndpoint(text)
		wantIn(t, text, got, err, want)
	}
}

func TestSubnets(t *testing.T) {
	for _, c := range [][3]string{
		{"10.0.0.0/16", "", "10.0.0.0/16 10.96.0.0/12"},
		{"FD44::/56, 10.0.0.0/16", "", "fd44::/56,10.0.0.0/16 fd00:10:96::/112,10.96.0.0/12"},
		{"", "fd96::/112", "fd00:10:244::/56 fd96::/112"},
		{"10.0.0.0/16", "fd96::/112", "the same IP families"},
		{"10.96.0.0/16", "", "overlaps the service subnet 10.96.0.0/12"},
		{"10.0.0.1/16", "", "did you mean 10.0.0.0/16?"},
		{"10.0.0.0/25", "", "between a /8 and a /24"},
		{"", "fd96::/64", "between a /108 and a /124"},
		{"10.0.0.0/16,10.1.0.0/16", "", "at most one"},
		{"10.0.0.0", "", "is not a CIDR"},
		{"127.0.0.0/8", "", "is not a CIDR"},
	} {
		var (
			w   Spec
			err error
		)
		if w.Pods, err = Pods.Parse(c[0]); err == nil {
			if w.Services, err = Services.Parse(c[1]); err == nil {
				err = w.CheckSubnets()
			}
		}
		wantIn(t, c[0]+" "+c[1], fmt.Sprint(Pods.Or(w.Pods, w.Families()), " ", Services.Or(w.Services, w.Families())), err, c[2])
	}
}

func TestAuditPolicies(t *testing.T) {
	const head = "apiVersion: audit.k8s.io/v1\nkind: Policy\n"
	for text, want := range map[string]string{
		UsualAuditPolicy: "fine",
		"\ufeff" + strings.ReplaceAll(UsualAuditPolicy, "\n", "\r\n"): "fine",
		"":                                  "not a Policy",
		"- a":                               "not an audit policy",
		head:                                "no rules",
		head + "rules: [{level: metadata}]": `rule 1 has the level "metadata"`,
		head + "rules: [{level: None, user: [a]}]":                              `unknown field "user"`,
		head + "rules: [{level: None, omitStages: [Start]}]":                    `"Start" is not an audit stage`,
		head + "rules: [{level: None, namespaces: [a], nonResourceURLs: [/a]}]": "has both",
	} {
		wantIn(t, text, "fine", CheckAuditPolicy(Tidy([]byte(text))), want)
	}
}

func TestEveryEncryptionKeyIsNew(t *testing.T) {
	if bytes.Equal(NewEncryption(), NewEncryption()) {
		t.Error("two clusters would share a key")
	}
}

func newCA(t *testing.T) Pair {
	t.Helper()
	ca, err := NewEtcdCA(time.Now())
	if err != nil {
		t.Fatal(err)
	}
	return ca
}

func TestOldKeys(t *testing.T) {
	ca, server, accounts := newCA(t), newCA(t), newCA(t)
	find := func(now time.Time, changes map[string][]byte) OldKeys {
		files := map[string][]byte{}
		for name, content := range map[string][]byte{
			"ca.pem": ca.Certificate, "ca-key.pem": append([]byte("\ufeff"), bytes.ReplaceAll(ca.Key, []byte("\n"), []byte("\r\n"))...),
			"apiserver.pem": server.Certificate, "apiserver-key.pem": server.Key, "service-account-key.pem": accounts.Key,
		} {
			if changed, is := changes[name]; is {
				content = changed
			}
			files["/etc/kubernetes/ssl/"+name] = content
		}
		return FindOldKeys(files, now)
	}
	carries := func(old OldKeys, signer Pair) {
		t.Helper()
		c, _ := pki.Parse(signer.Certificate)
		public, _ := x509.MarshalPKIXPublicKey(c.PublicKey)
		want := [][]byte{ca.Key, ca.Certificate, signer.Key, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public})}
		if !slices.EqualFunc(old.Carried, want, func(f File, want []byte) bool { return bytes.Equal(f.Content, want) }) {
			t.Errorf("the wrong keys are carried over, or none: %v", old.Problem)
		}
	}
	now := time.Now()
	carries(find(now, nil), accounts)
	carries(find(now, map[string][]byte{"service-account-key.pem": nil}), server)

	kept := map[string][]byte{}
	for _, file := range find(now, nil).Copies {
		kept[file.Path] = file.Content
	}
	carries(FindOldKeys(kept, now), accounts)

	wantIn(t, "no apiserver.pem", find(now, map[string][]byte{"apiserver.pem": nil}).Dir == "", nil, "true")
	wantIn(t, "expired", nil, find(now.AddDate(11, 0, 0), nil).Problem, "ca.pem expired")
	wantIn(t, "another key", nil, find(now, map[string][]byte{"ca-key.pem": server.Key}).Problem, "not the CA's key")
	wantIn(t, "damaged", nil, find(now, map[string][]byte{"service-account-key.pem": []byte("?")}).Problem, "service-account-key.pem is missing, encrypted, or")
}

func TestABootstrapMemberReadsAsOthersDo(t *testing.T) {
	all := []Member{{"e1", "fd00::1"}, {"e2", "fd00::2"}}
	setup := etcdconf.FromService(systemd.Service{Program: EtcdBinary, EnvFiles: []string{EtcdSettings}},
		map[string][]byte{EtcdSettings: []byte(strings.Join(all[1].Settings(all), "\n"))})
	if !IsBootstrapMember(setup) || setup.DataDir() != EtcdData || setup.Get("initial-cluster") != "e1=https://[fd00::1]:2380,e2=https://[fd00::2]:2380" {
		t.Errorf("it reads as %+v", setup)
	}
	ca := newCA(t)
	own, err := ca.Issue(time.Now(), "e2", "fd00::2")
	if err == nil {
		err = pki.Fit(own.Certificate, own.Key, ca.Certificate, time.Now().AddDate(9, 0, 0), etcdconf.Hosts(setup.PeerURLs()...)...)
	}
	if err != nil {
		t.Error(err)
	}
}
