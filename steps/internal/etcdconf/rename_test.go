package etcdconf

import "testing"

var (
	e1 = Identity{Name: "e1", Hostname: "e1", FQDN: "e1.example", Addresses: []string{"192.168.0.3", "10.0.0.3", "fd00::3"}}
	e4 = Identity{Name: "e4", Hostname: "e4", FQDN: "e4.example", Addresses: []string{"fd00::4", "10.0.0.4", "192.168.0.4"}}
)

func TestAHostIsNamedOnlyByWholeWords(t *testing.T) {
	for text, want := range map[string]bool{
		"e1": true, "E1.example.": true, "x=https://10.0.0.3:2380": true, "https://[FD00:0::3]:2380": true, "fd00::3": true,
		"e10": false, "e1.other": false, "old-e1": false, "10.0.0.31": false, "110.0.0.3": false, "[fd00::31]:2380": false, "": false,
	} {
		equal(t, text, e1.In(text), want)
	}
	dead := Identity{Name: "e1"}
	equal(t, "without a domain", []bool{dead.In("e1.other"), dead.In("e10.other")}, []bool{true, false})
}

func TestRenamingText(t *testing.T) {
	for text, want := range map[string]string{
		"https://10.0.0.3:2380,https://10.0.0.31:2380,http://127.0.0.1:2381": "https://10.0.0.4:2380,https://10.0.0.31:2380,http://127.0.0.1:2381",
		"https://e1:2379,https://e10:2379,https://E1.example:2379":           "https://e4:2379,https://e10:2379,https://e4.example:2379",
		"https://[fd00:0::3]:2380,https://[fd00::31]:2380":                   "https://[fd00::4]:2380,https://[fd00::31]:2380",
		"/ssl/member-e1-key.pem /ssl/member-e10.pem /ssl/e1.example.pem":     "/ssl/member-e4-key.pem /ssl/member-e10.pem /ssl/e4.example.pem",

		"host: 192.168.0.3": "host: 192.168.0.4",
		"host: fd00::3":     "host: fd00::4",
		"TOKEN=e1":          "TOKEN=e1",
	} {
		equal(t, text, Between(e1, e4).Text(text), want)
	}
}

func TestAHostCalledEtcdKeepsItsBinaries(t *testing.T) {
	const rest = " /usr/bin/etcd /var/lib/etcd /etc/etcd/etcd.env image: registry.k8s.io/etcd:3.5.21-0 name: etcd"
	r := Between(Identity{Name: "etcd", Hostname: "etcd", FQDN: "etcd.example"}, e4)
	equal(t, "text", r.Text("https://etcd:2380 /ssl/etcd.example.pem"+rest), "https://e4:2380 /ssl/e4.example.pem"+rest)
}

func TestACopyIsTheNewHosts(t *testing.T) {
	eachSetup(t, func(t *testing.T, _ Layout, files Files) {
		copied, err := files.Rename(Between(e1, e4)).SetAll(map[string]string{"name": "e4", "initial-cluster": initialCluster})
		if err != nil {
			t.Fatal(err)
		}
		want := settingsOf(read(files))
		want["name"], want["initial-advertise-peer-urls"] = "e4", "https://10.0.0.4:2380"
		equal(t, "settings", settingsOf(read(copied)), want)
	})
}
