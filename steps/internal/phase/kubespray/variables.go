package kubespray

import (
	"cmp"
	"strings"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
)

// ownVariables has, by the start of a setting's name, those for which kubespray has a variable of their own.
var ownVariables = []struct{ setting, variable string }{
	{"--audit-log-maxage", "audit_log_maxage"},
	{"--audit-log-maxbackup", "audit_log_maxbackups"},
	{"--audit-log-maxsize", "audit_log_maxsize"},
	{"--audit-", "kubernetes_audit"},
	{"--encryption-provider-config", "kube_encrypt_secret_data"},
	{"--oidc-", "kube_oidc_auth"},
	{"maxPods", "kubelet_max_pods"},
	{"podPidsLimit", "kubelet_pod_pids_limit"},
	{"cpuManagerPolicy", "kubelet_cpu_manager_policy"},
	{"evictionHard", "eviction_hard"},
}

// catchAll has the variables for all other flags and volumes, by program.
var catchAll = map[string]struct{ flags, volumes string }{
	kubeadm.APIServer:         {"kube_kubeadm_apiserver_extra_args", "apiserver_extra_volumes"},
	kubeadm.ControllerManager: {"kube_kubeadm_controller_extra_args", "controller_manager_extra_volumes"},
	kubeadm.Scheduler:         {"kube_kubeadm_scheduler_extra_args", "scheduler_extra_volumes"},
	kubeadm.Etcd:              {flags: "etcd_extra_vars"},
}

// VariableOf is the inventory's variable from which kubespray writes a setting of a program.
func VariableOf(program, setting string) string {
	for _, own := range ownVariables {
		if strings.HasPrefix(setting, own.setting) {
			return own.variable
		}
	}
	var variable string
	switch {
	case program == string(host.Kubelet):
		variable = "kubelet_config_extra_args"
	case strings.HasPrefix(setting, "--"):
		variable = catchAll[program].flags
	case strings.Contains(setting, "volume"):
		variable = catchAll[program].volumes
	}
	return cmp.Or(variable, "kubeadm_patches")
}

// CheckReverts warns, on a cluster that kubespray built, of settings that its next run writes from a variable.
func CheckReverts(fs *finding.List, f *cluster.Facts, variable string, settings ...string) {
	if f.ByKubespray() {
		fs.Add(finding.KubesprayReverts, variable,
			"the next run of kubespray undoes the change to %s, which it takes from the variable %s",
			finding.Some(lists.Distinct(settings)), variable)
	}
}
