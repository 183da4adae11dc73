package kubeadm

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"kwiz/steps/config"
	"kwiz/steps/internal/release"
)

func TestParseClusterConfig(t *testing.T) {
	v, pki := release.Reported("v1.33.4"), "/etc/kubernetes/pki"
	for text, want := range map[string]ClusterConfig{
		"":                                     {Version: v, CertsDir: pki, EtcdDir: "/var/lib/etcd"},
		"etcd: {local: {dataDir: /srv/etcd/}}": {Version: v, CertsDir: pki, EtcdDir: "/srv/etcd"},
		"etcd: {external: {endpoints: ['https://e1:2379']}}":                    {Version: v, CertsDir: pki, External: true, Etcd: ExternalEtcd{Endpoints: []string{"https://e1:2379"}}},
		"controlPlaneEndpoint: '[2001:db8::1]:6443'\ncertificatesDir: /srv/ssl": {Version: v, Endpoint: "[2001:db8::1]:6443", CertsDir: "/srv/ssl", EtcdDir: "/var/lib/etcd"},
	} {
		got, err := ParseClusterConfig([]byte("kubernetesVersion: v1.33.4\n" + text))
		if got.text = nil; err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v; want %+v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "kubernetesVersion: stable-1", "kubernetesVersion: [", "- a list"} {
		if _, err := ParseClusterConfig([]byte(text)); err == nil || !strings.HasPrefix(err.Error(), "kubeadm-config: ") {
			t.Errorf("%q: got %v, want an error that names the ConfigMap", text, err)
		}
	}
}

func TestAtChangesOnlyTheVersion(t *testing.T) {
	const text = `apiServer:
  extraArgs:
  - name: audit-log-maxage
    value: "30"
imageRepository: registry.example:5000
kubernetesVersion: v1.33.4
unknownToKwiz: 8589934592
`
	c, err := ParseClusterConfig([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	at, err := c.At(release.Reported("v1.34.3"))
	got := at.Text()
	if want := strings.Replace(text, "v1.33.4", "v1.34.3", 1); err != nil || string(got) != want {
		t.Errorf("got %v and\n%s\nwant\n%s", err, got, want)
	}
}

func TestSharedKeysFollowTheCertificatesDir(t *testing.T) {
	keys := ClusterConfig{CertsDir: "/srv/ssl/"}.SharedKeys()
	if !slices.Contains(keys, "/srv/ssl/sa.key") || !slices.Contains(keys, "/srv/ssl/etcd/ca.key") {
		t.Errorf("got %q", keys)
	}
}

func TestFlags(t *testing.T) {
	flags := func(s config.Kubeadm) []string { return slices.Concat(PreflightFlags(s), PatchFlags(s)) }
	if got := flags(config.Kubeadm{}); len(got) > 0 {
		t.Errorf("no settings gave %q", got)
	}
	got := flags(config.Kubeadm{Patches: "/my patches", IgnorePreflightErrors: []string{"NumCPU", "Mem"}})
	if want := []string{"--ignore-preflight-errors=NumCPU,Mem", "--patches=/my patches"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSetMakesItsWayAndKeepsTheRest(t *testing.T) {
	got, err := Set([]byte("etcd: {local: null}\nunknown: [1]\n"), "3.6.5-0", "etcd", "local", "imageTag")
	if want := "etcd:\n  local:\n    imageTag: 3.6.5-0\nunknown:\n- 1\n"; err != nil || string(got) != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestSharedKeysOfExternalEtcdAreTheClients(t *testing.T) {
	for etcd, want := range map[string]string{
		"{caFile: /ssl/ca.pem, certFile: /ssl/c.pem, keyFile: /ssl/k.pem}": "/pki/front-proxy-ca.key /ssl/ca.pem /ssl/c.pem /ssl/k.pem",
		"{endpoints: ['http://e1:2379']}":                                  "/pki/front-proxy-ca.key",
	} {
		c, err := ParseClusterConfig([]byte("kubernetesVersion: v1.33.4\ncertificatesDir: /pki\netcd: {external: " + etcd + "}"))
		if got := strings.Join(c.SharedKeys(), " "); err != nil || !strings.HasSuffix(got, want) {
			t.Errorf("%s: got %s, %v; want it to end in %s", etcd, got, err, want)
		}
	}
}
