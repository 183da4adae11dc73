package reconfigure

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/drift"
	"kwiz/steps/internal/phase/rollout"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/internal/release"
)

const kubelet = rollout.Kubelet

// kubeletFacts is what decides a kubelet's settings, besides its configuration file.
type kubeletFacts struct {
	config     *File      // nil if the kubelet was not compared
	dropIns    host.Files // as they will be
	hasTooMany bool       // pods for a lower maxPods
}

// readKubelet compares the kubelet's configuration file, and then the host's own settings from kwiz.yaml.
func (t *Target) readKubelet(ctx context.Context, s *cluster.Survey, n *Node) (err error) {
	current, before, after := n.drift.File(kubelet), t.kubelet.From, t.kubelet.To
	switch name, own := prepare.KubeletConfig(n.Facts); {
	case own != nil: // as under kubespray: it is not written from the ConfigMap, so it gets only what is asked for
		current = &drift.File{Path: name, Program: kubelet, Versions: drift.Versions{Live: own}}
		current.Changes = t.namedKubeletSettings(own)
	case n.inspection.Files[host.KubeletConfig] == nil:
		return fmt.Errorf("there is no %s", host.KubeletConfig)
	case current.Path == "":
		live := drift.Versions{Live: n.inspection.Files[host.KubeletConfig]}
		current = &drift.File{Path: host.KubeletConfig, Program: kubelet, Versions: live}
	case s.Facts.Config.Kubeadm.Patches != "":
		if before, after = current.Stock, current.Stock; len(t.kubeletChanges) > 0 {
			rendered, err := t.render(ctx, s, n.Machine, host.KubeletFiles)
			if err != nil {
				return err
			}
			after = rendered.Files[path.Base(host.KubeletConfig)]
		}
	}
	if n.kubelet.config, err = t.update(n, current, before, after); err != nil {
		return err
	}
	if err := t.readOwnSettings(ctx, s, n); err != nil {
		return err
	}
	if err := n.readUnloaded(ctx, s, current.Live); err != nil {
		return err
	}
	return n.readPodCount(ctx, s)
}

// namedKubeletSettings lists where a file differs from the ConfigMap in a setting that the request names.
func (t *Target) namedKubeletSettings(file []byte) drift.Changes {
	changes, _ := drift.Between(file, t.kubelet.To) // Update reports a file that cannot be read
	return lists.Filter(changes, func(c drift.Change) bool { return t.Names(kubelet, c.Path) })
}

// readOwnSettings compares the drop-in file that a join writes. A kubelet that cannot have one gets the settings
// in its configuration file.
func (t *Target) readOwnSettings(ctx context.Context, s *cluster.Survey, n *Node) error {
	settings, dir := s.Facts.Config.KubeletOf(n.Host), kubeadm.FlagIn(n.inspection.KubeletArgs(), "config-dir")
	if dir == "" && len(settings) == 0 {
		return nil
	}
	wanted, err := kubeadm.KubeletDropIn(settings)
	if err != nil {
		return err
	}
	if dir == "" {
		node, _ := s.Facts.Node(n.Name)
		dir = host.KubeletDropIns
		flags := kubeadm.WithConfigDir(n.inspection.KubeletFiles[host.KubeletFlags], dir)
		if flags == nil || !release.Of(node.Kubelet).KubeletConfigDir {
			return n.kubelet.config.overlay(wanted)
		}
		flag := drift.Change{Path: drift.Path{"command", "--config-dir"}, Outcome: drift.Pending}
		flag.Stock = []any{"--config-dir=" + dir}
		n.files = append(n.files,
			&File{Path: host.KubeletFlags, Program: kubelet, Next: flags, Changes: drift.Changes{flag}})
	}

	found, err := s.Host(n.Machine).FindFiles(ctx, path.Join(dir, "*.conf"))
	if err != nil {
		return err
	}
	n.kubelet.dropIns = host.Files{}
	for name, file := range found {
		n.kubelet.dropIns[name] = file.Content
	}
	own := &File{Path: path.Join(dir, host.OwnDropIn), Program: kubelet, Next: wanted, stock: wanted}
	current := n.kubelet.dropIns[own.Path]
	if current == nil {
		current, _ = kubeadm.KubeletDropIn(nil)
	}
	if own.Changes, err = drift.Between(current, wanted); err != nil {
		return fmt.Errorf("%s: %w", own.Path, err)
	}
	// A node that has replaced another has that one's file, although kwiz.yaml has no settings for it.
	if len(settings) == 0 && n.drift.Applied(own.Path) == nil && !t.discardEdits {
		own.Edits, own.Changes, own.Next, own.stock = own.Changes, nil, current, nil
		for i := range own.Edits {
			own.Edits[i].Outcome = drift.Kept
		}
	}
	n.files, n.kubelet.dropIns[own.Path] = append(n.files, own), own.Next
	return nil
}

// overlay gives the file the settings of a drop-in.
func (f *File) overlay(dropIn []byte) error {
	changes, err := drift.Between(f.Next, dropIn)
	if err != nil {
		return err
	}
	changes = lists.Reject(changes, func(c drift.Change) bool { return c.Stock == nil })
	f.Changes = append(lists.Reject(f.Changes, func(c drift.Change) bool { return changes.Has(c.Path) }), changes...)
	f.Next, err = changes.Make(f.Next)
	return err
}

// readUnloaded finds the settings that are in the kubelet's file, and that the running kubelet has not read.
func (n *Node) readUnloaded(ctx context.Context, s *cluster.Survey, live []byte) error {
	config := n.kubelet.config
	processes, err := s.Host(n.Machine).Readers(ctx, kubelet, config.Path)
	if err != nil || !host.AnyStale(processes) {
		return err
	}
	running, err := s.API.RunningKubeletConfig(ctx, n.Name)
	if err != nil {
		return nil // the API server has no way to this kubelet, so the file is all that there is to go by
	}
	differences, err := drift.Between(running, live)
	for _, c := range differences {
		isUnset := slices.Contains([]string{"<nil>", "", "0", "0s"}, fmt.Sprint(c.Stock))
		isKnown := c.Path[0] == "apiVersion" || c.Path[0] == "kind" ||
			config.Changes.Has(c.Path) || config.Edits.Has(c.Path)
		if !isUnset && !isKnown && (c.Live != nil || c.Stock != false) && n.overriddenBy(c.Path) == "" {
			config.Changes = append(config.Changes, c)
		}
	}
	return err
}

var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)

// overriddenBy names the flag or the drop-in file that wins over a setting in the configuration file, if any.
func (n *Node) overriddenBy(setting drift.Path) string {
	flag := strings.ToLower(wordStart.ReplaceAllString(setting[0], "$1-$2"))
	if kubeadm.FlagIn(n.inspection.KubeletArgs(), flag) != "" {
		return "the flag --" + flag
	}
	for _, name := range slices.Sorted(maps.Keys(n.kubelet.dropIns)) {
		if settings, _ := drift.Between(nil, n.kubelet.dropIns[name]); settings.Has(setting) {
			return name
		}
	}
	return ""
}

// nextKubeletConfig is the configuration file with the drop-in files merged into it.
func (n *Node) nextKubeletConfig() []byte {
	merged := &File{Next: n.kubelet.config.Next}
	for _, name := range slices.Sorted(maps.Keys(n.kubelet.dropIns)) {
		_ = merged.overlay(n.kubelet.dropIns[name]) // the kubelet will name what is wrong with it
	}
	return merged.Next
}

// changesKubelet reports whether one of the fields changes.
func (n *Node) changesKubelet(fields ...string) bool {
	return slices.ContainsFunc(n.files, func(f *File) bool {
		return f.Program == kubelet && slices.ContainsFunc(f.Changes, func(c drift.Change) bool {
			isInEffect := f != n.kubelet.config || n.overriddenBy(c.Path) == ""
			return slices.Contains(fields, c.Path[0]) && isInEffect
		})
	})
}

// The kubelet keeps what it has given to containers under these settings in its Checkpoints,
// and does not start if they no longer agree.
var checkpointed = []string{
	"cpuManagerPolicy", "cpuManagerPolicyOptions", "reservedSystemCPUs", "memoryManagerPolicy", "reservedMemory",
	"kubeReserved", "systemReserved",
}

// These settings take effect only in new pods.
var forNewPods = []string{
	"clusterDNS", "resolvConf", "topologyManagerPolicy", "topologyManagerScope", "topologyManagerPolicyOptions",
	"cpuCFSQuota", "cpuCFSQuotaPeriod", "podPidsLimit", "seccompDefault", "memorySwap", "singleProcessOOMKill",
	"userNamespaces", "podLogsDir", "allowedUnsafeSysctls",
}

func (n *Node) staleCheckpoints() []string {
	if !n.changesKubelet(checkpointed...) {
		return nil
	}
	return slices.Sorted(maps.Values(host.Checkpoints))
}

// needsDrain is also true where the restarted kubelet would reject running pods, whatever their PodDisruptionBudgets.
func (n *Node) needsDrain() bool {
	return n.kubelet.hasTooMany || n.changesKubelet(slices.Concat(checkpointed, forNewPods)...)
}

func (n *Node) readPodCount(ctx context.Context, s *cluster.Survey) error {
	if n.kubelet.hasTooMany = n.changesKubelet("podsPerCore"); !n.changesKubelet("maxPods") {
		return nil
	}
	const byDefault = 110
	var next struct{ MaxPods int }
	_ = yaml.Unmarshal(n.nextKubeletConfig(), &next) // the kubelet will name what is wrong with it
	count, err := s.API.CountPods(ctx, n.Name)
	n.kubelet.hasTooMany = n.kubelet.hasTooMany || count >= cmp.Or(next.MaxPods, byDefault) // one more is the test pod
	return err
}
