package reconfigure

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/phase/drift"
)

// A limit is a reason why some settings have to stay as they are, and what to do instead.
type limit struct {
	settings *regexp.Regexp
	why, fix string
}

func stays(settings, why, fix string) limit {
	return limit{regexp.MustCompile(`^(` + settings + `)$`), why, fix}
}

const (
	inUse       = "running pods and Services have addresses and names from the current value"
	inEtcd      = "the API server would no longer find its data"
	inPeers     = "the certificates, the kubeconfigs or the other members have the current value"
	inProbes    = "kubeadm's probes would stay at the current port"
	replaceNode = "Give the setting to new nodes, and replace the old ones: `kwiz node replace OLD NEW`."
)

// changeable matches the fields of a ClusterConfiguration that a rollout covers, or that change nothing on a host.
var changeable = regexp.MustCompile(`^((apiServer|controllerManager|scheduler|etcd\.local)` +
	`\.extra(Args|Volumes|Envs)\b|` +
	`(caC|c)ertificateValidityPeriod$|(dns|proxy)\.disabled$|apiServer\.timeoutForControlPlane$)`)

// fieldLimits explains the other fields. The last one stands for the rest.
var fieldLimits = []limit{
	stays(`networking\..*`, inUse, "Create a new cluster with that value, and move the workloads."),
	stays(`kubernetesVersion`, "a new version needs an upgrade", "Run `kwiz upgrade VERSION`."),
	stays(`controlPlaneEndpoint`, "the certificates and the kubeconfigs have to follow",
		"Run `kwiz endpoint set HOST`."),
	stays(`apiServer\.certSANs`, "the certificates have to follow", "Run `kwiz certs add-san NAME`."),
	stays(`etcd\.local\.imageTag`, "a new version needs an upgrade", "Run `kwiz etcd upgrade VERSION`."),
	stays(`etcd\.external\..*`, "it has to agree with etcd's members",
		"Change the members with `kwiz node add NAME --role etcd` and `kwiz node remove NAME`."),
	stays(`.*`, "it takes more than a restart", "Leave the field out of the file."),
}

// checkFields finds the changes to a ClusterConfiguration that are not safe on a running cluster.
func checkFields(f *cluster.Facts, changes drift.Changes) (fs finding.List) {
	for _, c := range changes {
		field := c.Path.String()
		if f.External() && strings.HasPrefix(field, "etcd.local.") {
			external := limit{why: "this cluster's etcd is external", fix: "Change the settings on etcd's own hosts."}
			external.report(&fs, field)
		} else if !changeable.MatchString(field) {
			l, _ := limitOn(fieldLimits, field)
			l.report(&fs, field)
		}
	}
	return fs
}

// limits has, by program, the settings with which the program would start, and the cluster would break.
var limits = map[string][]limit{
	kubeadm.APIServer: {
		stays(`--service-cluster-ip-range`, inUse, ""),
		stays(`--(etcd-(servers(-overrides)?|prefix)|storage-backend)`, inEtcd, ""),
		stays(`--(advertise-address|secure-port|client-ca-file)`, inPeers, ""),
		stays(`--service-account-(signing-)?key-file`, "the tokens of running pods would no longer be valid", ""),
	},
	kubeadm.ControllerManager: {
		stays(`--(cluster-cidr|service-cluster-ip-range|node-cidr-mask-size(-ipv[46])?)`, inUse, ""),
		stays(`--(root-ca|service-account-private-key)-file`, "pods could no longer use the API", ""),
		stays(`--secure-port`, inProbes, ""),
	},
	kubeadm.Scheduler: {stays(`--secure-port`, inProbes, "")},
	kubeadm.Etcd: {
		stays(`--(data|wal)-dir`, "the member would start without its data", replaceNode),
		stays(`--force-new-cluster`, "each member would start a cluster of its own", ""),
		stays(`--config-file`, "etcd would ignore all its flags", ""),
		stays(`--(name|initial-advertise-peer-urls|listen-peer-urls|advertise-client-urls)`, inPeers, ""),
	},
	kubelet: {
		stays(`clusterDomain|podCIDR`, inUse, ""),
		stays(`cgroupDriver|cgroupRoot|cgroupsPerQOS|containerRuntimeEndpoint`,
			"it has to agree with the container runtime and the running pods", replaceNode),
		stays(`staticPodPath`, "the kubelet would stop the control plane's pods", ""),
	},
}

func limitOn(limits []limit, setting string) (limit, bool) {
	i := slices.IndexFunc(limits, func(l limit) bool { return l.settings.MatchString(setting) })
	if i < 0 {
		return limit{}, false
	}
	return limits[i], true
}

// limitOf finds why a change to a program's file is not safe.
func limitOf(program string, c drift.Change) (limit, bool) {
	setting := c.Path.Name()
	// etcd takes each flag as a variable too.
	if variable, isEtcds := strings.CutPrefix(c.Path[len(c.Path)-1], "ETCD_"); isEtcds {
		setting = "--" + strings.ToLower(strings.ReplaceAll(variable, "_", "-"))
	}
	if setting == "--service-account-issuer" {
		old, _ := c.Live.([]any)
		next, _ := c.Stock.([]any)
		dropsSigner := len(old) > 0 && !slices.Contains(next, old[0])
		return limit{
			why: "the tokens of running pods are from the current issuer",
			fix: "Give the flag twice, the new issuer first. Remove the old one once all tokens are renewed.",
		}, dropsSigner
	}
	return limitOn(limits[program], setting)
}

func (l limit) report(fs *finding.List, setting string) {
	kind := finding.UnsafeSetting
	kind.Fix = cmp.Or(l.fix, kind.Fix)
	fs.Add(kind, setting, "%s cannot be changed on a running cluster: %s", setting, l.why)
}
