package etcdconf

import (
	"reflect"
	"regexp"
	"strings"
	"testing"

	"kwiz/steps/internal/release"
	"kwiz/steps/internal/systemd"
)

const (
	unitFile = "/etc/systemd/system/etcd.service"
	envFile  = "/etc/default/etcd"
)

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\ngot  %#v\nwant %#v", what, got, want)
	}
}

// shown is a property of a unit, near enough to how systemctl show gives it.
func shown(unit, property string) string {
	var values []string
	unit = strings.NewReplacer("\\\r\n", " ", "\\\n", " ", "\r", "", "%H", "e1").Replace(unit)
	for _, match := range regexp.MustCompile(`(?m)^`+property+`=(.*)$`).FindAllStringSubmatch(unit, -1) {
		values = append(values, match[1])
	}
	return strings.Join(values, " ")
}

const debianUnit = `[Service]
Environment=DAEMON_ARGS=
Environment=ETCD_NAME=%H
Environment=ETCD_DATA_DIR=/var/lib/etcd/default
EnvironmentFile=-/etc/default/%p
ExecStart=/usr/bin/etcd $DAEMON_ARGS
`

// read sets a member up from files. Without a unit among them, it has Debian's.
func read(files Files) Setup {
	if files[0].Kind == Manifest {
		return FromManifest(files[0].Path, []byte(files[0].Text))
	}
	unit, contents := debianUnit, map[string][]byte{}
	service := systemd.Service{Unit: "etcd.service", Packaged: true, UnitFiles: []string{"/lib/systemd/system/etcd.service"}}
	for _, f := range files {
		if contents[f.Path] = []byte(f.Text); f.Kind == Unit {
			unit, service.Packaged, service.UnitFiles = f.Text, false, []string{f.Path}
		} else {
			service.EnvFiles = append(service.EnvFiles, f.Path)
		}
	}
	service.Command, service.Environment = shown(unit, "ExecStart"), shown(unit, "Environment")
	service.Program, _, _ = strings.Cut(service.Command, " ")
	return FromService(service, contents)
}

func inEnvironment(text string) Files { return Files{{envFile, text, Environment}} }
func inUnit(text string) Files        { return Files{{unitFile, text, Unit}} }
func inManifest(text string) Files {
	return Files{{"/etc/kubernetes/manifests/etcd.yaml", text, Manifest}}
}

const initialCluster = "e1=https://10.0.0.3:2380,e10=https://10.0.0.31:2380"

// setups are all of the member e1 at 10.0.0.3, beside e10 at 10.0.0.31.
var setups = map[string]struct {
	layout Layout
	files  Files
}{
	"Debian": {Package, inEnvironment(`## etcd(1) daemon options
## --name
## Human-readable name for this member.
# ETCD_NAME="default"
#ETCD_INITIAL_CLUSTER="default=http://localhost:2380"
# ETCD_INITIAL_CLUSTER_STATE="new"
; DAEMON_ARGS="--name other"
ETCD_DATA_DIR="/var/lib/etcd/"
ETCD_INITIAL_ADVERTISE_PEER_URLS='https://10.0.0.3:2380'
ETCD_INITIAL_CLUSTER="e1=https://10.0.0.3:2380,\
e10=https://10.0.0.31:2380"
ETCD_INITIAL_CLUSTER_TOKEN = "t"`)},
	"DAEMON_ARGS": {Package, inEnvironment(`ETCD_DATA_DIR=/var/lib/etcd
DAEMON_ARGS="--initial-advertise-peer-urls https://10.0.0.3:2380
  --initial-cluster-token=t --initial-cluster=` + initialCluster + `"
`)},
	"kubespray": {Binaries, append(inUnit("[Service]\nEnvironmentFile=-/etc/etcd.env\nExecStart=/usr/local/bin/etcd\n"), inEnvironment(`# Environment file for etcd
ETCD_DATA_DIR=/var/lib/etcd
ETCD_INITIAL_ADVERTISE_PEER_URLS=https://10.0.0.3:2380
ETCD_INITIAL_CLUSTER_STATE=new
ETCD_INITIAL_CLUSTER_TOKEN=t
ETCD_NAME=e1
ETCD_INITIAL_CLUSTER=`+initialCluster+`

# CLI settings
ETCDCTL_ENDPOINTS=https://127.0.0.1:2379
`)...)},
	"the hard way": {Binaries, inUnit(`[Service]
ExecStart=/usr/local/bin/etcd \
  --name e1 \
  --client-cert-auth \
  --initial-advertise-peer-urls https://10.0.0.3:2380 \
  --initial-cluster-token t \
  --initial-cluster \
    ` + initialCluster + ` \
  --initial-cluster-state=new\
  --data-dir=/var/lib/etcd

[Install]
WantedBy=multi-user.target
`)},
	"Environment=": {Binaries, inUnit(`[Service]
Environment="ETCD_INITIAL_CLUSTER_STATE=" "ETCD_NAME=e1" ETCD_INITIAL_CLUSTER_TOKEN=t
Environment=ETCD_DATA_DIR=/var/lib/etcd \
  ETCD_INITIAL_ADVERTISE_PEER_URLS=https://10.0.0.3:2380
Environment=ETCD_INITIAL_CLUSTER="` + initialCluster + `"
ExecStart=/opt/etcd/etcd
`)},
	"kubeadm": {StaticPod, inManifest(`apiVersion: v1
kind: Pod
spec:
  containers:
  - command:
    - etcd
    - --data-dir=/var/lib/etcd
    - --initial-advertise-peer-urls=https://10.0.0.3:2380
    - --initial-cluster=` + initialCluster + `
    - --initial-cluster-token=t
    # - --name=other
    - --name=e1
    image: registry.k8s.io/etcd:3.5.21-0
    name: etcd
`)},
	"a manifest by hand": {StaticPod, inManifest(`spec:
  containers:
  - name: etcd
    image: quay.io/coreos/etcd:v3.5.21
    command: [etcd, --data-dir=/var/lib/etcd, --initial-cluster-token=t]
    args:
    - "--name"
    - "e1"
    - --initial-advertise-peer-urls
    - https://10.0.0.3:2380
    - '--initial-cluster=` + initialCluster + `'
`)},
}

// eachSetup also tries each as an editor on Windows would save it.
func eachSetup(t *testing.T, test func(*testing.T, Layout, Files)) {
	for name, s := range setups {
		var windows Files
		for _, f := range s.files {
			if f.Text = strings.ReplaceAll(f.Text, "\n", "\r\n"); !strings.HasPrefix(f.Text, "ETCD_") {
				f.Text = "\ufeff" + f.Text
			}
			windows = append(windows, f)
		}
		t.Run(name, func(t *testing.T) { test(t, s.layout, s.files) })
		t.Run(name+" with CRLF", func(t *testing.T) { test(t, s.layout, windows) })
	}
}

func TestReading(t *testing.T) {
	eachSetup(t, func(t *testing.T, layout Layout, files Files) {
		s := read(files)
		equal(t, "layout", s.Layout, layout)
		equal(t, "files", s.Files, files)
		equal(t, "name", s.Name(), "e1")
		equal(t, "data", s.DataDir(), "/var/lib/etcd")
		equal(t, "peer URLs", s.PeerURLs(), []string{"https://10.0.0.3:2380"})
		equal(t, "initialCluster", s.Get("initial-cluster"), initialCluster)
		equal(t, "token", s.Get("initial-cluster-token"), "t")
		equal(t, "alone", s.Alone(), false)
	})
}

func TestAFreshPackageIsAlone(t *testing.T) {
	s := read(inEnvironment("# ETCD_INITIAL_ADVERTISE_PEER_URLS=\"http://localhost:2380\"\n"))
	equal(t, "alone, peers and data", []any{s.Alone(), len(s.PeerURLs()), s.DataDir()}, []any{true, 0, "/var/lib/etcd/default"})
}

func TestWhatCannotBeReadIsUnknown(t *testing.T) {
	for _, files := range []Files{
		inUnit("ExecStart=/usr/bin/docker run etcd --name e1"),
		inUnit("ExecStart=/usr/bin/etcd --config-file /etc/etcd.yml"),
		inEnvironment("ETCD_CONFIG_FILE=/etc/etcd.yml"),
	} {
		equal(t, files[0].Text, read(files).Layout, Unknown)
	}
}

func TestGiven(t *testing.T) {
	s := read(inEnvironment("ETCD_EXPERIMENTAL_A=true\nETCD_EXPERIMENTAL_B=false\nETCD_EXPERIMENTAL_C=\nDAEMON_ARGS=--experimental-d=false --experimental-e"))
	equal(t, "experimental", s.Given("experimental-"), []string{"experimental-a", "experimental-d", "experimental-e"})
	equal(t, "discovery", s.Given("discovery"), []string(nil))
}

func TestPairsAndTrust(t *testing.T) {
	s := read(inEnvironment("ETCD_CERT_FILE=/a\nETCD_KEY_FILE=/ak\nETCD_PEER_CERT_FILE=/a\nETCD_PEER_TRUSTED_CA_FILE=/ca\nETCDCTL_CERT=/b\nETCDCTL_KEY=/bk"))
	equal(t, "pairs", s.Pairs(), []Pair{{"/a", "/ak", "/ca"}, {"/b", "/bk", "/ca"}})
	equal(t, "trust", s.Trust(), []string{"/ca"})
}

func TestImageAt(t *testing.T) {
	for image, want := range map[string]string{
		"registry.k8s.io/etcd:3.5.21-0":         "registry.k8s.io/etcd:3.6.5-0",
		"quay.io/coreos/etcd:v3.5.21@sha256:ab": "quay.io/coreos/etcd:v3.6.5",
		"mirror:5000/etcd":                      "mirror:5000/etcd:3.6.5-0",
	} {
		equal(t, image, Setup{Image: image}.ImageAt(release.Reported("3.6.5")), want)
	}
}
