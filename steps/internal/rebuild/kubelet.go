package rebuild

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"kwiz/steps/internal/archive"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
)

var (
	kubeletFile = regexp.MustCompile(`^/(etc|var/lib/kubelet|(usr/)?lib/systemd)/.*kubelet|^/var/lib/kubelet/`)
	providerID  = regexp.MustCompile(`(?m)^providerID:.*\n| ?--provider-id[= ][^\s"']*`)
)

// KubeletFlags gives, as flags, those of an old kubelet's settings that a host must be prepared for.
// The kubelet of an external member has its configuration in a place of its own, or only flags.
func KubeletFlags(old *archive.Host) []string {
	var commands []string
	config := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(old.Files)) {
		text, fields := old.Files[name].Content, map[string]any{}
		if kubeletFile.MatchString(name) {
			commands = append(commands, string(text))
		}
		if yaml.Unmarshal(text, &fields) == nil && fields["kind"] == "KubeletConfiguration" {
			maps.Copy(config, fields)
		}
	}
	setting := func(flag, field, byDefault string) string {
		var value string
		if asField, isSet := config[field]; isSet {
			value = fmt.Sprint(asField)
		}
		asFlag := regexp.MustCompile(`(?m)^[^#\n]*--` + flag + `[= ](\w+)`)
		for _, text := range commands {
			if given := asFlag.FindStringSubmatch(text); given != nil {
				value = given[1]
			}
		}
		return "--" + flag + "=" + cmp.Or(value, byDefault)
	}
	return []string{setting("cgroup-driver", "cgroupDriver", "cgroupfs"), setting("fail-swap-on", "failSwapOn", "true")}
}

// forKubelet makes sure that the kubelet registers under the host's name and addresses.
func (w *rewriter) forKubelet(name, text string, installed Installed) string {
	text = w.paths.Text(text)
	places := map[string]string{w.old.KubeletPath: installed.KubeletPath}
	for _, run := range []string{"unix:///run/", "unix:///var/run/"} { // one is a link to the other
		if _, socket, found := strings.Cut(w.old.Runtime, "/run/"); found {
			places[run+socket] = installed.Runtime
		}
	}
	places[w.old.Runtime] = installed.Runtime
	for old, own := range places {
		if old != "" && own != "" {
			text = regexp.MustCompile(`(?m)(^|[\s="'])`+regexp.QuoteMeta(old)+`\b`).ReplaceAllString(text, "${1}"+own)
		}
	}
	if w.old.Name != w.host.Name { // a cloud would take the node for the old machine
		text = providerID.ReplaceAllString(text, "")
	}
	text, _ = kubeadm.SetFlag(text, "hostname-override", w.host.Name)
	if name != host.KubeletFlags {
		return text
	}
	nodeIP := "--node-ip=" + strings.Join(w.host.NodeIPs(), ",")
	for _, flag := range []string{nodeIP, "--hostname-override=" + w.host.Name} {
		if before, _, _ := strings.Cut(flag, "="); !strings.Contains(text, before) {
			text = strings.Replace(text, `ARGS="`, `ARGS="`+flag+" ", 1)
		}
	}
	return text
}
