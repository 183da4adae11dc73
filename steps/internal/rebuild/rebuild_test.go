package rebuild_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"kwiz/steps/internal/archive"
	"kwiz/steps/internal/archive/archivetest"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/pki"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/internal/rebuild"
)

const certs = "/etc/kubernetes/pki/"

// moved has the sample's control planes, once change has edited them, become new-1 to new-3 on another network.
func moved(t *testing.T, change func(*archive.Host)) rebuild.Cluster {
	b, _ := archivetest.Read(t)
	c := rebuild.Cluster{Endpoint: "192.0.2.1:6443", Now: b.Time.Add(2 * 365 * 24 * time.Hour)}
	var contents [][]byte
	for i := range b.Hosts {
		old, n := &b.Hosts[i], string(rune('1'+i))
		change(old)
		h := &rebuild.Host{ControlPlane: old, Etcd: old}
		h.Identity = etcdconf.Identity{Name: "new-" + n, Hostname: "ip-" + n, Addresses: []string{"192.0.2." + n, "172.17.0.1"}}
		h.NameMember(nil)
		c.Hosts, c.Members, c.Lost = append(c.Hosts, h), append(c.Members, h.Member()), append(c.Lost, old.Name, old.Addresses[0])
		contents = append(contents, old.Files.Contents()...)
	}
	c.Ring = pki.NewRing(contents, contents)
	return c
}

func filesOf(t *testing.T, c rebuild.Cluster, h *rebuild.Host) archive.Files {
	files, err := c.Files(h, rebuild.Installed{KubeletPath: "/usr/bin/kubelet", Runtime: "unix:///run/crio/crio.sock"})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func edit(h *archive.Host, name, old, fresh string) {
	file := h.Files[name]
	file.Content = bytes.Replace(file.Content, []byte(old), []byte(fresh), 1)
	h.Files[name] = file
}

func TestANewHostHasNothingOfTheOldButItsSettings(t *testing.T) {
	const issuer = "--service-account-issuer=https://10.77.0.12:6443"
	c := moved(t, func(h *archive.Host) {
		edit(h, host.ManifestOf(kubeadm.APIServer), "--service-account-issuer=https://kubernetes.default.svc.cluster.local", issuer)
		edit(h, host.KubeletFlags, `ARGS="`, `ARGS="--provider-id=aws:///i-0123 `)
		h.Files[host.Manifests+"/vip.yaml"] = archive.File{Content: []byte("node: " + h.Name + "\nvip: 10.77.0.52\n")}
	})
	h := c.Hosts[1]
	files, old := filesOf(t, c, h), h.ControlPlane.Files
	for name, file := range files {
		text := strings.Replace(string(file.Content), issuer, "", 1)
		if strings.Contains(text, "10.77.0.1") || strings.Contains(text, "=cp2") || strings.Contains(text, "provider-id") {
			t.Errorf("%s names an old host:\n%s", name, text)
		}
	}
	for name, want := range map[string]string{
		host.ManifestOf(kubeadm.APIServer):      issuer,
		host.ManifestOf(kubeadm.Etcd):           "--initial-cluster=new-1=https://192.0.2.1:2380,new-2=https://192.0.2.2:2380,new-3=",
		host.Manifests + "/vip.yaml":            "node: new-2\nvip: 10.77.0.52\n",
		host.KubeletFlags:                       "--hostname-override=new-2 --node-ip=192.0.2.2",
		host.AdminConf:                          "server: https://192.0.2.1:6443",
		"/etc/kubernetes/scheduler.conf":        "server: https://192.0.2.2:6443",
		"/var/lib/kubelet/instance-config.yaml": "crio.sock",
		certs + "encryption.yaml":               string(old[certs+"encryption.yaml"].Content),
		certs + "sa.key":                        string(old[certs+"sa.key"].Content),
		certs + "ca.crt":                        string(old[certs+"ca.crt"].Content),
	} {
		if !strings.Contains(string(files[name].Content), want) {
			t.Errorf("%s lacks %.200q", name, want)
		}
	}
}

func TestCertificatesAreValidForTheNewHostEvenAfterTheOldHaveExpired(t *testing.T) {
	c := moved(t, func(*archive.Host) {})
	h := c.Hosts[1]
	files := filesOf(t, c, h)
	for stem, names := range map[string][]string{
		"apiserver": {"192.0.2.1", "192.0.2.2", "new-2", "10.96.0.1", "kubernetes.default"}, "apiserver-kubelet-client": nil,
		"etcd/peer": {"192.0.2.2", "localhost"}, "etcd/server": {"192.0.2.2", "127.0.0.1"},
	} {
		ca := files[certs+stem[:strings.IndexByte(stem, '/')+1]+"ca.crt"].Content
		if err := pki.Fit(files[certs+stem+".crt"].Content, files[certs+stem+".key"].Content, ca, c.Now, names...); err != nil {
			t.Errorf("%s: %v", stem, err)
		}
		if bytes.Equal(files[certs+stem+".key"].Content, h.ControlPlane.Files[certs+stem+".key"].Content) {
			t.Errorf("%s has the old host's key", stem)
		}
	}
	admin, _ := kube.ParseKubeconfig(files[host.AdminConf].Content)
	kubelet := files[prepare.KubeletClient].Content
	for subject, pair := range map[string][2][]byte{
		"CN=kubernetes-admin,O=kubeadm:cluster-admins": {admin.Certificate(), admin.Key()}, "CN=system:node:new-2,O=system:nodes": {kubelet, kubelet},
	} {
		certificate, _ := pki.Parse(pair[0])
		if err := pki.Fit(pair[0], pair[1], admin.CA(), c.Now); err != nil || certificate.Subject.String() != subject {
			t.Errorf("%s is %s: %v", subject, certificate.Subject, err)
		}
	}
}

func TestWithoutTheCAsKeyOnlyTheSameHostCanComeBack(t *testing.T) {
	c := moved(t, func(h *archive.Host) { delete(h.Files, certs+"ca.key") })
	c.Now = c.Now.Add(-2 * 365 * 24 * time.Hour)
	h := c.Hosts[0]
	lacked := []etcdconf.Pair{{Certificate: certs + "apiserver.crt", Key: certs + "apiserver.key"}, {Certificate: prepare.KubeletClient, Key: prepare.KubeletClient}}
	if got := c.Unsignable(h); !slices.Equal(got, lacked) {
		t.Errorf("under a new name: %q", got)
	}
	h.Identity = etcdconf.Identity{Name: "cp1", Hostname: "cp1", Addresses: []string{"10.77.0.11"}}
	c.Hosts, c.Lost, c.Endpoint = c.Hosts[:1], nil, "10.77.0.11:6443"
	if got := c.Unsignable(h); got != nil || !bytes.Equal(filesOf(t, c, h)[certs+"apiserver.key"].Content, h.ControlPlane.Files[certs+"apiserver.key"].Content) {
		t.Errorf("under its own: %q, or the key has changed", got)
	}
}

func TestWithoutTheCAsKeyAHostKeepsTheCertificatesThatItWasGiven(t *testing.T) {
	signing, c := moved(t, func(*archive.Host) {}), moved(t, func(h *archive.Host) { delete(h.Files, certs+"etcd/ca.key") })
	c.Now = c.Now.Add(-2 * 365 * 24 * time.Hour)
	signing.Now = c.Now
	h := c.Hosts[0]
	for from, lacked := range []int{0, 2} { // its own, and then another host's
		h.Provided = map[string][]byte{}
		for name, file := range filesOf(t, signing, signing.Hosts[from]) {
			h.Provided[name] = file.Content
		}
		kept := bytes.Equal(filesOf(t, c, h)[certs+"etcd/peer.key"].Content, h.Provided[certs+"etcd/peer.key"])
		if got := c.Unsignable(h); len(got) != lacked || kept != (lacked == 0) {
			t.Errorf("with the certificates of %s, it lacks %q, and keeps them: %v", signing.Hosts[from].Name, got, kept)
		}
	}
}

func TestEtcdServersFollowTheMembers(t *testing.T) {
	members := etcd.Members{{ClientURLs: []string{"https://e3:2379"}}, {ClientURLs: []string{"https://e4:2379"}}}
	for list, want := range map[string]string{
		"https://e1:2379 https://e3:2379": "https://e3:2379 https://e4:2379", "https://balancer:2379": "https://balancer:2379",
	} {
		if got := rebuild.EtcdServers(strings.Fields(list), members, []string{"e1"}); strings.Join(got, " ") != want {
			t.Errorf("%s became %q", list, got)
		}
	}
}

func TestAHostIsPreparedForTheOldKubelet(t *testing.T) {
	const dir, config = "/etc/systemd/system/kubelet.service.d/", "kind: KubeletConfiguration\n"
	for want, files := range map[string]map[string]string{
		"--cgroup-driver=cgroupfs --fail-swap-on=true": {dir + "kubelet.conf": config, dir + "20.conf": "# --cgroup-driver=systemd"},
		"--cgroup-driver=systemd --fail-swap-on=false": {"/srv/k.yaml": config + "cgroupDriver: systemd\nfailSwapOn: false"},
		"--cgroup-driver=systemd --fail-swap-on=true":  {dir + "kubelet.conf": config + "cgroupDriver: cgroupfs", dir + "20.conf": "ExecStart=kubelet --cgroup-driver=systemd"},
	} {
		old := &archive.Host{Files: archive.Files{}}
		for name, text := range files {
			old.Files[name] = archive.File{Content: []byte(text)}
		}
		if got := strings.Join(rebuild.KubeletFlags(old), " "); got != want {
			t.Errorf("%q gives %s", files, got)
		}
	}
}
