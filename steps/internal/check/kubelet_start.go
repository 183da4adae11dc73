package check

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/pki"
)

// KubeletStart finds what a running kubelet can do without, and a restarted one cannot.
// config is the KubeletConfiguration that it will then have.
func KubeletStart(fs *finding.List, f *cluster.Facts, m *cluster.Machine, in *host.Inspection, config []byte) {
	if why := unusableCertificate(m, in, f.Time); why != "" {
		kind := finding.KubeletStart
		kind.Fix = "Restore the certificate file, " +
			"or point kubelet.conf at the current certificate in /var/lib/kubelet/pki."
		fs.Add(kind, m.Name, "the kubelet on %s would not start again: %s", m.Name, why)
	}

	args := in.KubeletArgs()
	// Which of several files sets a policy is the kubelet's to say.
	if kubeadm.FlagIn(args, "config") != host.KubeletConfig || kubeadm.FlagIn(args, "config-dir") != "" {
		return
	}
	var settings map[string]any
	_ = yaml.Unmarshal(config, &settings) // the kubelet will name what is wrong with it
	for _, field := range slices.Sorted(maps.Keys(host.Checkpoints)) {
		var checkpoint struct{ PolicyName string }
		file := host.Checkpoints[field]
		configured, _ := settings[field].(string)
		flag := strings.Replace(field, "ManagerPolicy", "-manager-policy", 1)
		next := cmp.Or(kubeadm.FlagIn(args, flag), configured, "none")
		if json.Unmarshal(in.Files[file], &checkpoint) == nil && !strings.EqualFold(checkpoint.PolicyName, next) {
			kind := finding.KubeletStart
			kind.Fix = "Drain the node, set the policy, delete " + file + " and restart the kubelet. " +
				"Or undo the change of policy."
			fs.Merge(kind, m.Name, "the kubelet would not start again: its new %s is %s, but %s has %s",
				field, next, file, checkpoint.PolicyName)
		}
	}
}

func unusableCertificate(m *cluster.Machine, in *host.Inspection, now time.Time) (why string) {
	kubeconfig, err := kube.ParseKubeconfig(m.Files[host.KubeletConf])
	if err != nil {
		return ""
	}
	file, text := host.KubeletConf, kubeconfig.Certificate()
	if named := kubeconfig.CertificateFile(); strings.HasPrefix(named, "/") {
		file, text = named, in.Certificate
	} else if len(text) == 0 { // it logs in in some other way
		return ""
	}
	if certificate, err := pki.Parse(text); err != nil {
		return file + " is missing, or has no certificate"
	} else if certificate.NotAfter.Before(now) {
		return fmt.Sprintf("the certificate in %s has expired", file)
	}
	return ""
}

// StartsAtBoot finds the units without which a node does not come back from a reboot.
func StartsAtBoot(fs *finding.List, m *cluster.Machine, in *host.Inspection) {
	for _, unit := range in.NotEnabled {
		kind := finding.KubeletStart
		kind.Fix = "Run `systemctl enable " + unit + "` on the host."
		fs.Merge(kind, m.Name, "%s is not enabled, so it would not start after the reboot", unit)
	}
}
