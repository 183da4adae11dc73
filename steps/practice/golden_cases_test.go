package practice

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"kwiz/steps/config"
)

// goldenCase is a command line to plan.
type goldenCase struct {
	line          string
	given         string // what to arrange first, with commas between
	only          string // the layouts that it is for; empty means all
	after, killed string // the command line of an earlier run, and where that was killed; see killAt
}

func (c goldenCase) isFor(layout string) bool {
	if layout == "kubespray" && strings.Contains(c.given, "hooks") { // an inventory cannot hold them
		return false
	}
	return c.only == "" || strings.Contains(c.only, layout)
}

const (
	newWorker       = "w4 --address 10.77.0.24"
	newControlPlane = "cp4 --address 10.77.0.14"
	newMember       = "e4 --address 10.77.0.34"
	stock           = "stacked external"
	onUnits         = "external kubespray"

	drainFlags = "--force --delete-emptydir-data --disable-eviction --grace-period 5 --pod-selector app=web " +
		"--timeout 10m --delete-after 2m --skip-wait-for-delete-timeout 30 --chunk-size 50"
	createFlags = "--version v1.34.3 --endpoint 10.77.0.11:6443 --pod-subnet 10.200.0.0/16 " +
		"--service-subnet 10.100.0.0/16 --audit-policy $DIR/policy.yaml --network $DIR/cni.yaml " +
		"--kubeconfig $DIR/admin.conf --audit --encrypt-secrets"
)

// goldenCases is by the name of the golden file.
var goldenCases = map[string][]goldenCase{
	"node-add": {
		{line: "node add " + newWorker},
		{line: "node add " + newWorker + " --dry-run"},
		{line: "node add " + newWorker, given: "bare w4"},
		{line: "node add " + newControlPlane + " --role control-plane"},
		{line: "node add " + newControlPlane + " --role control-plane --role worker"},
		{line: "node add " + newControlPlane + " --role control-plane", given: "bare cp4, http proxy"},
		{line: "node add " + newControlPlane + " --role control-plane --role etcd", only: onUnits},
		{line: "node add w4 cp4", given: "listed spares"},
		{line: "node add " + newMember + " --role etcd"},
		{line: "node add " + newControlPlane + " --role control-plane --ticket T1", given: "hooks"},
		{line: "node add w5", given: "hooks"},
		{line: "node add w1"},
		{line: "node add w5"},
		{line: "node add " + newWorker, given: "off w4"},
	},
	"node-remove": {
		{line: "node remove w1"},
		{line: "node remove w1 w2 " + drainFlags},
		{line: "node remove w1 --dry-run"},
		{line: "node remove w1 --dead", given: "off w1"},
		{line: "node remove cp3"},
		{line: "node remove cp3", given: "http proxy"},
		{line: "node remove cp1"},
		{line: "node remove cp1 --endpoint 10.77.0.13:6443"},
		{line: "node remove cp1 --dead", given: "off cp1"},
		{line: "node remove e3", only: "external"},
		{line: "node remove e3 --dead", given: "off e3", only: "external"},
		{line: "node remove cp3", given: "hooks"},
		{line: "node remove w1", given: "off w1"},
		{line: "node remove w1 --dead"},
		{line: "node remove cp2", given: "off cp3"},
		{line: "node remove cp1 cp2 cp3"},
		{line: "node remove w9"},
	},
	"node-replace": {
		{line: "node replace w1 " + newWorker},
		{line: "node replace w1 " + newWorker + " --dead", given: "off w1"},
		{line: "node replace cp3 " + newControlPlane},
		{line: "node replace cp3 " + newControlPlane + " --dry-run"},
		{line: "node replace cp1 " + newControlPlane},
		{line: "node replace cp1 " + newControlPlane + " --endpoint 10.77.0.14"},
		{line: "node replace cp1 " + newControlPlane + " --dead", given: "off cp1"},
		{line: "node replace e3 " + newMember, only: "external"},
		{line: "node replace e3 " + newMember + " --dead", given: "off e3", only: "external"},
		{line: "node replace cp3 cp4", given: "hooks"},
		{line: "node replace cp3 " + newControlPlane + " --dead"},
		{line: "node replace w1"},
	},
	"node-reboot": {
		{line: "node reboot w1"},
		{line: "node reboot cp1 cp3 w1 w2 w3 --run 'apt-get -y upgrade' --max-unavailable 2"},
		{line: "node reboot -l pool=a --canary 5m", given: "pool"},
		{line: "node reboot w1 --dry-run", given: "cordoned w1"},
		{line: "node reboot e1 e2", only: "external"},
		{line: "node reboot cp1 w1 w2", given: "hooks"},
		{line: "node reboot cp1", given: "off cp3"},
	},
	"drain": {
		{line: "drain w1"},
		{line: "drain cp1"},
		{line: "drain w1 w2 " + drainFlags},
		{line: "drain -l pool=a --dry-run", given: "pool"},
		{line: "drain w1", given: "hooks"},
		{line: "drain w1", given: "unowned pod"},
		{line: "drain w1 --allow bare-pods", given: "unowned pod"},
		{line: "drain w1 --force", given: "unowned pod"},
		{line: "drain w1 --ignore-daemonsets=false"},
		{line: "drain w1 w2 w3"},
		{line: "drain w9"},
	},
	"cordon": {
		{line: "cordon w1"},
		{line: "cordon -l pool=a", given: "pool, cordoned w1"},
		{line: "cordon w1", given: "hooks"},
		{line: "cordon w1", given: "cordoned w1"},
	},
	"uncordon": {
		{line: "uncordon w1", given: "cordoned w1"},
		{line: "uncordon -l pool=a", given: "pool, cordoned w1, cordoned w2"},
		{line: "uncordon w1", given: "cordoned w1, hooks"},
		{line: "uncordon w1"},
	},
	"upgrade": {
		{line: "upgrade v1.33.5"},
		{line: "upgrade v1.34.3"},
		{line: "upgrade v1.34.3 --dry-run"},
		{line: "upgrade v1.35.1"},
		{line: "upgrade v1.35.1 --via v1.34.3 --nodes w1", only: "stacked"},
		{line: "upgrade 1.34.3 --nodes w1,w3"},
		{line: "upgrade v1.34.3 -l pool=a", given: "pool"},
		{line: "upgrade v1.34.3 --canary 10m --max-unavailable 2"},
		{line: "upgrade v1.34.3 --max-unavailable auto --surge", only: "stacked"},
		{line: "upgrade v1.33.5 --max-unavailable 100%", given: "cordoned w1"},
		{line: "upgrade v1.34.3", given: "hooks"},
		{line: "upgrade v1.33.4"},
		{line: "upgrade v1.32.0"},
		{line: "upgrade v1.33.9 --dry-run"},
		{line: "upgrade v1.33.5", given: "off w3"},
		{line: "upgrade v1.33.5 --allow left-behind", given: "off w3", only: "stacked"},
	},
	"etcd-snapshot": {
		{line: "etcd snapshot $DIR/new.db"},
		{line: "etcd snapshot $DIR/new.db", given: "hooks"},
		{line: "etcd snapshot $DIR/saved.db", given: "snapshot"},
	},
	"backup-create": {
		{line: "backup create $DIR/new.tar --plaintext"},
		{line: "backup create $DIR/saved.db --plaintext", given: "snapshot"},
		{line: "backup create $DIR/new.tar"},
	},
	"recover": {
		{line: "recover"},
		{line: "recover", given: "no quorum"},
		{line: "recover", given: "blank cp1, blank cp2", only: "stacked"},
		{line: "recover --from $DIR/backup.tar", given: "lost control planes", only: "stacked"},
	},
	"etcd-restore": {
		{line: "etcd restore $DIR/saved.db", given: "snapshot"},
		{line: "etcd restore $DIR/saved.db --dry-run", given: "snapshot"},
		{line: "etcd restore $DIR/saved.db", given: "snapshot, no quorum"},
		{line: "etcd restore $DIR/saved.db", given: "snapshot, hooks"},
		{line: "etcd restore $DIR/absent.db"},
	},
	"etcd-upgrade": {
		{line: "etcd upgrade 3.7.6"},
		{line: "etcd upgrade 3.7.6 --dry-run"},
		{line: "etcd upgrade 3.7.6", given: "hooks"},
		{line: "etcd upgrade 3.7.4"},
		{line: "etcd upgrade 3.5.0"},
	},
	"etcd-defrag": {
		{line: "etcd defrag", given: "fragmented"},
		{line: "etcd defrag", given: "fragmented, hooks"},
		{line: "etcd defrag", given: "fragmented, no quorum"},
		{line: "etcd defrag"},
	},
	"certs-renew": {
		{line: "certs renew"},
		{line: "certs renew", given: "expired", only: "stacked"},
		{line: "certs renew", given: "hooks"},
		{line: "certs renew", given: "off cp3"},
		{line: "certs renew --allow left-behind", given: "off cp3"},
	},
	"certs-add-san": {
		{line: "certs add-san api.example.com 192.0.2.10"},
		{line: "certs add-san api.example.com", given: "hooks"},
		{line: "certs add-san 10.96.0.1"},
	},
	"config-apply": {
		{line: "config apply"},
		{line: "config apply -f $DIR/changes.yaml", given: "changes api"},
		{line: "config apply -f $DIR/changes.yaml", given: "changes api, hooks"},
		{line: "config apply -f $DIR/changes.yaml", given: "changes etcd"},
		{line: "config apply -f $DIR/changes.yaml --max-unavailable 2 --canary 1m", given: "changes maxPods"},
		{line: "config apply -f $DIR/changes.yaml", given: "changes drain", only: "stacked"},
		{line: "config apply -f $DIR/changes.yaml", given: "changes maxPods, off w1"},
		{line: "config apply -f $DIR/changes.yaml --file $DIR/enc.yaml:" + encryptionFile, given: "encryption"},
		{line: "config apply --discard-edits", given: "manual edits", only: stock},
		{line: "config apply -f $DIR/absent.yaml"},
	},
	"config-adopt": {
		{line: "config adopt"},
		{line: "config adopt", given: "manual edits"},
	},
	"endpoint-set": {
		{line: "endpoint set " + Balancer},
		{line: "endpoint set 10.77.0.11:6443", only: stock},
		{line: "endpoint set localhost"},
	},
	"containerd": {
		{line: "upgrade --containerd 2.1.5"},
		{line: "upgrade v1.33.5 --containerd 2.1.5 --nodes w1", only: "stacked"},
	},
	"create": {
		{line: "create", given: "no cluster"},
		{line: "create --dry-run", given: "no cluster, bare w1"},
		{line: "create " + createFlags, given: "no cluster, manifests"},
		{line: "create --etcd-version 3.6.5", given: "no cluster"},
		{line: "create", given: "no cluster, hooks"},
		{line: "create", given: "no cluster, off w1"},
		{line: "create"},
	},
	"resume": {
		{line: "resume"},
		{line: "resume", after: "drain w1 --force --ticket T1", killed: "cordon/w1/cordon"},
		{line: "resume --abort", after: "drain w1 --force --ticket T1", killed: "cordon/w1/cordon"},
		{line: "resume last --dry-run", after: "drain w1", killed: "cordon/w1/cordon"},
		{line: "drain w1", after: "drain w1", killed: "cordon/w1/cordon"},
		{line: "drain w2", after: "drain w1", killed: "cordon/w1/cordon"},
		{line: "resume", given: "hooks", after: "drain w1", killed: "drain/w1/keep-cordon"},
		{line: "resume", after: "node add " + newWorker, killed: "w4:job", only: stock},
		{line: "resume --abort", after: "node add " + newWorker, killed: "w4:job", only: stock},
		{line: "resume", after: "node remove cp3", killed: "cordon/cp3/cordon"},
		{line: "resume", after: "node remove cp3", killed: "leave/cp3/remove-member", only: "stacked kubespray"},
		{line: "resume", after: "node replace cp1 " + newControlPlane, killed: "control-planes/cp4/ready", only: "stacked"},
		{line: "resume", after: "node replace e3 " + newMember, killed: "join-e4/e4/add-learner", only: "external"},
		{
			line: "resume --abort", only: "external",
			after: "node replace e3 " + newMember, killed: "join-e4/e4/add-learner",
		},
		{line: "resume", after: "node reboot w1 w2 --run true", killed: "workers/w2/run"},
		{line: "node reboot w1 w2 --run true", after: "node reboot w1 w2 --run true", killed: "workers/w2/run"},
		{line: "resume", after: "upgrade v1.34.3", killed: "control-planes/cp2/upgrade", only: stock},
		{line: "resume --abort", after: "upgrade v1.33.5", killed: "workers/w2/install-kubelet", only: stock},
		{line: "resume", after: "certs renew", killed: "control-planes/cp2/renew"},
	},
}

const allHooks = `hooks:
  provision: echo 10.77.0.14
  deprovision: "true"
  balancer: "true"
  health: "true"
  before: ["true", {run: sync, on: host}]
  beforeNode: ["true", {run: sync, on: host}]
  afterNode: ["true", {run: sync, on: host}, {run: echo upgraded, operations: [upgrade]}]
  after: ["true", {run: sync, on: host}]`

// layOut turns the stacked cluster into another layout. Without a cluster, only the configuration changes.
func (r *rig) layOut(layout string) {
	switch created := len(r.etcd.Voters()) > 0; {
	case layout == "external" && created:
		r.externalize()
	case layout == "external":
		for n := 1; n <= 3; n++ {
			h := config.Host{Name: fmt.Sprint("e", n), Address: fmt.Sprint("10.77.0.", 30+n)}
			h.Roles = []config.Role{config.Etcd}
			r.newMachine(h)
			r.must(config.AddHost(r.config.Path, h))
		}
	case layout == "kubespray" && created:
		r.spray()
		fallthrough
	case layout == "kubespray":
		r.useInventory()
	}
	if r.machines["10.77.0.34"] == nil {
		r.newMachine(config.Host{Name: "e4", Address: "10.77.0.34"})
	}
}

// arrange brings about what a case is given.
func (r *rig) arrange(given string) {
	for state := range strings.SplitSeq(given, ", ") {
		switch word, name, _ := strings.Cut(state, " "); {
		case state == "" || state == "no cluster":
		case word == "off":
			r.powerOff(name)
			time.Sleep(time.Minute) // until the node's heartbeat is stale
		case word == "bare":
			r.machine(name).bare = bare{uninstalled: true, stopped: true, swapping: true}
			r.put(name, "/etc/fstab", []byte("/swap none swap sw 0 0\n"))
		case word == "blank":
			r.wipe(name)
		case state == "lost control planes":
			r.loseControlPlanes()
		case word == "cordoned":
			r.api.UpdateNode(name, func(n *corev1.Node) { n.Spec.Unschedulable = true })
		case word == "changes":
			r.changes(map[string]string{"api": apiFlag, "etcd": etcdFlag, "maxPods": maxPods, "drain": drainingSetting}[name])
		case state == "encryption":
			r.encrypting(firstKey, identity)
		case state == "manual edits":
			r.editByHand()
		case state == "hooks":
			r.configure(allHooks)
		case state == "pool":
			r.label("pool", map[string]string{"w1": "a", "w2": "a"})
		case state == "unowned pod":
			r.api.AddPod(barePod("unowned"), "w1")
		case state == "http proxy":
			const text = "[Service]\nEnvironment=HTTPS_PROXY=http://proxy.invalid NO_PROXY=10.77.0.13\n"
			for name := range strings.FieldsSeq(allSix) {
				r.put(name, proxyFile, []byte(text))
			}
		case state == "listed spares":
			r.listSpares()
		case state == "snapshot":
			r.must(os.Rename(r.backup(r.etcd.Voters()[0]), filepath.Join(r.dir, "saved.db")))
		case state == "no quorum":
			for _, name := range r.etcd.Voters()[:2] {
				r.etcd.Stop(name)
			}
		case state == "fragmented":
			for _, name := range r.etcd.Voters() {
				r.model().on(name, func(m *modelMember) { m.free = 500 << 20 })
			}
		case state == "expired":
			r.expire()
		case state == "manifests":
			r.writeLocal("policy.yaml", "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata}]\n")
			r.writeLocal("cni.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: cni, namespace: kube-system}\n")
		default:
			r.Fatalf("cannot arrange %q", state)
		}
	}
}

func (r *rig) listSpares() {
	if r.config.Inventory {
		r.configure("[kube_node]\nw4 ansible_host=10.77.0.24")
		r.configure("[kube_control_plane]\ncp4 ansible_host=10.77.0.14\n[etcd]\ncp4")
		return
	}
	for _, h := range r.Spares() {
		r.must(config.AddHost(r.config.Path, h))
	}
}

func (r *rig) writeLocal(name, text string) {
	r.must(os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o600))
}
