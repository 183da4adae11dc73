package kubeadm

import (
	"slices"
	"strings"

	"kwiz/steps/config"
	"kwiz/steps/internal/release"
)

// PreflightFlags passes the operator's settings to a kubeadm command that runs preflight checks.
func PreflightFlags(settings config.Kubeadm) []string {
	if len(settings.IgnorePreflightErrors) == 0 {
		return nil
	}
	return []string{"--ignore-preflight-errors=" + strings.Join(settings.IgnorePreflightErrors, ",")}
}

// PatchFlags passes the operator's patches to kubeadm upgrade, which forgets them unless given them again.
func PatchFlags(settings config.Kubeadm) []string {
	if settings.Patches == "" {
		return nil
	}
	return []string{"--patches=" + settings.Patches}
}

// UpgradeFlags has the kubeadm of version v upgrade a control plane, but not the skipped add-ons.
func UpgradeFlags(settings config.Kubeadm, v release.Version, skipped []string) []string {
	if len(skipped) == 0 || !release.Of(v).UpgradePhases {
		return PreflightFlags(settings)
	}
	return append(PreflightFlags(ForSkipped(settings, skipped)), "--skip-phases="+strings.Join(skipped, ","))
}

// ForSkipped ignores the checks of a skipped add-on: kubeadm sees if it could migrate a Corefile that it leaves alone.
func ForSkipped(settings config.Kubeadm, skipped []string) config.Kubeadm {
	if slices.Contains(skipped, CoreDNS) {
		return Ignoring(settings, "CoreDNSUnsupportedPlugins", "CoreDNSMigration")
	}
	return settings
}

// Ignoring adds to the preflight checks that kubeadm ignores. kubeadm accepts no other name together with "all".
func Ignoring(settings config.Kubeadm, checks ...string) config.Kubeadm {
	isAll := func(name string) bool { return strings.EqualFold(name, "all") }
	if !slices.ContainsFunc(settings.IgnorePreflightErrors, isAll) {
		settings.IgnorePreflightErrors = slices.Concat(settings.IgnorePreflightErrors, checks)
	}
	return settings
}

// The phases of kubeadm's add-ons.
const (
	CoreDNS   = "addon/coredns"
	KubeProxy = "addon/kube-proxy"
)

// migrated lists the CoreDNS plugins that kubeadm can migrate to a new version.
var migrated = strings.Fields("autopath cache errors forward health hosts k8s_external " +
	"kubernetes log loadbalance loop prometheus ready reload rewrite")

// Unmigrated lists the plugins in a Corefile that kubeadm cannot migrate.
func Unmigrated(corefile []byte) (plugins []string) {
	depth := 0
	for line := range strings.Lines(string(corefile)) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		if depth == 1 && len(words) > 0 && words[0] != "}" && !slices.Contains(migrated, words[0]) {
			plugins = append(plugins, words[0])
		}
		depth += strings.Count(line, "{") - strings.Count(line, "}")
	}
	return slices.Compact(slices.Sorted(slices.Values(plugins)))
}
