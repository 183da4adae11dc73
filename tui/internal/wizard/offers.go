package wizard

import (
	"slices"

	"kwiz/steps"
	"kwiz/steps/config"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
)

// These are on the menu like operations, though they change nothing.
const (
	checkHosts steps.Operation = "check"
	pastRuns   steps.Operation = "history"
)

// offer is an entry of the menu.
type offer struct {
	group     string
	operation steps.Operation
	title     string
	summary   string
	points    []string
}

var nodeOffers = []offer{
	{"Nodes", steps.AddNode, "Add a node", "Joins a host to the cluster, as a worker, a control plane or a member of etcd.", []string{
		"The host needs only SSH and systemd.",
		"It gets the cluster's version, verified by SHA-256.",
		"A member of etcd votes only once it has caught up.",
		"The configuration gains the host.",
	}},
	{"Nodes", steps.RemoveNode, "Remove nodes", "Takes nodes out of the cluster, and resets their hosts.", []string{
		"Each is drained first.",
		"A member leaves etcd only if quorum holds without it.",
		"The configuration loses the hosts. They can be added again.",
	}},
	{"Nodes", steps.ReplaceNode, "Replace a node", "Puts a new host in the place of an old one, with its roles, labels and taints.", []string{
		"The new host joins before the old one leaves.",
		"If the old host is off, it is taken out first.",
		"An endpoint that is the old host's address is moved.",
	}},
	{"Nodes", steps.Drain, "Drain nodes", "Cordons nodes and moves their pods elsewhere.", []string{
		"Evictions honour disruption budgets.",
		"Pods or data that would be lost are reported before the cordon.",
		"The nodes stay cordoned until they are uncordoned.",
	}},
	{"Nodes", steps.Uncordon, "Uncordon nodes", "Lets nodes take pods again.", []string{
		"Pods that have moved away stay where they are.",
	}},
	{"Nodes", steps.RebootNode, "Reboot nodes", "Drains nodes, runs a command of yours on them, and reboots them.", []string{
		"Control planes go in turn, and only if etcd can spare them.",
		"The next node waits until the workloads are ready again.",
	}},
	{"Cluster", steps.Upgrade, "Upgrade the cluster", "Moves the cluster to a later version, a minor at a time.", []string{
		"Programs are downloaded, and etcd is saved, before each minor.",
		"Control planes go in turn, then the kubelets.",
		"The first failure holds everything else.",
	}},
}

// memberOffers stand in for nodeOffers where there is etcd alone.
var memberOffers = []offer{
	{"Members", steps.AddNode, "Add a member", "Joins a host to etcd.", []string{
		"It is set up as the other members are.",
		"It joins as a learner, and votes only once it has caught up.",
		"The configuration gains the host.",
	}},
	{"Members", steps.RemoveNode, "Remove members", "Takes hosts out of etcd.", []string{
		"A member leaves only if quorum holds without it.",
		"Its data is moved aside, and never deleted.",
		"The configuration loses the hosts. They can be added again.",
	}},
	{"Members", steps.ReplaceNode, "Replace a member", "Puts a new host in the place of an old one.", []string{
		"The new host joins before the old one leaves.",
		"If the old host is off, it is taken out first.",
	}},
}

var commonOffers = []offer{
	{"Cluster", checkHosts, "Check the hosts", "Runs every preflight check on every host.", []string{
		"It changes nothing.",
	}},
	{"etcd", steps.Snapshot, "Save a snapshot", "Saves all of etcd's data to a file.", []string{
		"The file gets its name only once its hash is verified.",
		"It holds every Secret, so only its owner can read it.",
	}},
	{"etcd", steps.Restore, "Restore a snapshot", "Gives every member a snapshot's data, also without a quorum or an API.", []string{
		"Whatever was written after the snapshot is discarded.",
		"etcd and the API servers stop while the data is swapped.",
		"The old data is kept on each host.",
	}},
	{"etcd", steps.EtcdUpgrade, "Upgrade etcd", "Moves etcd to a later patch, or to the next minor version.", []string{
		"etcd is saved before the first change.",
		"Members go in turn, the leader last.",
	}},
	{"etcd", steps.Defrag, "Defragment etcd", "Gives the members' free space back, and clears a space alarm.", []string{
		"Members go in turn, the leader last.",
		"History is compacted only to end an alarm.",
	}},
}

var (
	renewOffer = offer{"More", steps.RenewCerts, "Renew certificates", "Renews the certificates, also when they have expired and the API is down.", []string{
		"Control planes go in turn. etcd is not restarted.",
		"A handshake shows that each serves its new certificate.",
		"The old files are kept on each host.",
	}}
	sanOffer = offer{"More", steps.AddSAN, "Add an API name (SAN)", "Lets the API servers' certificates answer to more names or addresses.", []string{
		"Every name that they have stays. Nothing is restarted.",
		"kubeadm-config gets the names too, for new control planes.",
	}}
	createOffer = offer{"More", steps.Create, "Create the cluster", "Makes a new cluster of the configured hosts.", []string{
		"The hosts need only SSH and systemd.",
		"etcd is stacked, unless other hosts have the role etcd.",
		"A host with an earlier install is reset only if you allow it.",
	}}
	pastOffer = offer{"More", pastRuns, "Replay a past run", "Lists the runs on this cluster, and plays one as it happened.", []string{
		"It changes nothing, and needs no host.",
		"You can pause, seek, search, and jump to each failure.",
	}}
)

// etcdAlone reports whether the configuration has no host of Kubernetes.
func (w *Wizard) etcdAlone() bool {
	return !slices.ContainsFunc(w.cluster.Config().Hosts, func(h config.Host) bool { return !describe.OnlyEtcd(h.Roles) })
}

// menu is what makes sense for this cluster.
func (w *Wizard) menu() []offer {
	if w.etcdAlone() {
		return slices.Concat(memberOffers, commonOffers, []offer{renewOffer, pastOffer})
	}
	return slices.Concat(nodeOffers, commonOffers, []offer{renewOffer, sanOffer, createOffer, pastOffer})
}

// offerOf also knows what is not on the menu, since a command may ask for it.
func (w *Wizard) offerOf(operation steps.Operation) offer {
	offers := slices.Concat(w.menu(), nodeOffers, []offer{sanOffer, createOffer})
	return offers[position(offers, operation)]
}

func position(offers []offer, operation steps.Operation) int {
	return max(0, slices.IndexFunc(offers, func(o offer) bool { return o.operation == operation }))
}

func (o offer) draw(f screen.Frame, width, height int) []string {
	page := f.Inside(width)
	about := [][]string{append([]string{""}, page.Say(o.summary)...)}
	for _, point := range o.points {
		about = append(about, look.Hang(f.Accent.Render("•")+" ", f.Text, point, page.Width))
	}
	if o.operation != checkHosts && o.operation != pastRuns {
		about = append(about, page.Aside("Nothing changes until you have seen the plan and agreed to it."))
	}
	box := f.Box(o.title, false)
	box.Foot = f.Dim.Render("kwiz " + string(o.operation))
	return box.Draw(look.Paragraphs(about...), width, height)
}
