package drift

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
)

// Versions are what there is to know of one file that kubeadm writes.
type Versions struct {
	Live    []byte `json:"-"`
	Stock   []byte // as kubeadm writes it from the ConfigMaps and the patches
	Default []byte // as kubeadm writes it from an empty configuration; may be nil
}

// History decides about a setting to which a file and its ConfigMap each give a value of their own.
type History struct {
	Modified  time.Time // the file
	Untouched bool      // kubeadm wrote other files at that very time
	ConfigMap kube.Update
	Earlier   map[string]Outcome // what an earlier run has decided, by Change.id
	Applied   []byte             // the Stock that kwiz config apply has last given the host; may be nil
}

// Compare lists how the file at a path differs from kubeadm's, and why.
func Compare(path string, v Versions, h History) (Changes, error) {
	live, liveErr := parse(v.Live)
	stock, stockErr := parse(v.Stock)
	defaults, defaultErr := parse(v.Default)
	if cmp.Or(liveErr, stockErr, defaultErr) != nil { // the parser's error may quote a secret
		return nil, fmt.Errorf("%s is not valid YAML", path)
	}
	applied, _ := parse(h.Applied) // a damaged one decides nothing
	for _, s := range []settings{live, stock, defaults, applied} {
		s.dropImageTag()
	}
	changes := lists.Reject(differences(live, stock), func(c Change) bool {
		isEmptied := live[c.Path.fromEnd(1)] != nil && c.Path.fromEnd(1) == evictionHard // a change of its own
		return isEmptied || c.isNoise(defaults)
	})
	for i := range changes {
		c := &changes[i]
		if c.Outcome = h.judge(path, *c, defaults[c.Path.key()], applied); c.Outcome == Lost {
			c.Why = "the file and the ConfigMap were both edited, and the edits conflict"
		}
		if c.Outcome == Kept && c.Path.startsComponent() {
			c.Outcome, c.Why = Lost, "a new version needs another image, and may need another command"
		}
	}
	return changes, nil
}

// hostBound lists the settings that have to agree with a member's data or with the container runtime.
var hostBound = []string{"--data-dir", "etcd-data", "--name", "--initial-advertise-peer-urls", "cgroupDriver"}

func (h History) judge(path string, c Change, byDefault any, applied settings) Outcome {
	earlier := h.Earlier[c.id(path)]
	wasApplied := func(value any) bool { return len(applied) > 0 && equal(value, applied[c.Path.key()]) }
	switch {
	case c.Live != nil && slices.Contains(hostBound, c.Path.last()):
		return Kept
	case wasApplied(c.Live):
		return Pending
	case wasApplied(c.Stock), equal(c.Stock, byDefault):
		return Kept
	case c.Live == nil:
		return Pending
	case !h.Modified.Before(h.ConfigMap.Time):
		return Kept
	case earlier != "":
		return earlier
	case h.Untouched:
		return Pending
	case h.ConfigMap.ByKubeadm: // which every upgrade rewrites
		return Kept
	case equal(c.Live, byDefault):
		return Pending
	}
	return Lost
}

// isNoise is true of what kubeadm adds by itself: the zero values in a kubelet's configuration, its runtime's socket,
// and the mounts of whichever directories of certificates a host has by now.
func (c Change) isNoise(defaults settings) bool {
	isMount := strings.HasPrefix(c.Path.fromEnd(1), "volume")
	isZero := equal(c.Stock, "0s") || c.Stock == ""
	if c.Path.last() == "containerRuntimeEndpoint" {
		socket := func(value any) string { return strings.Replace(fmt.Sprint(value), "/var/run/", "/run/", 1) }
		return c.Live == nil || c.Live == "" || socket(c.Live) == socket(c.Stock)
	}
	return c.isRepeatedByPatch(defaults) || c.Live == nil && (isZero || isMount && defaults[c.Path.key()] != nil)
}

// isRepeatedByPatch is true of a flag that a patch gives a second time, after kubeadm's own. The last value counts.
func (c Change) isRepeatedByPatch(defaults settings) bool {
	stock, _ := c.Stock.([]any)
	return c.Path.IsFlag() && len(stock) > 1 && equal(stock[:1], defaults[c.Path.key()]) && equal(stock[1:], c.Live)
}

func (p Path) startsComponent() bool {
	return (p.last() == "image" || p.last() == "command") && slices.Contains(kubeadm.Components, p.fromEnd(1))
}

func (s settings) dropImageTag() {
	for _, component := range kubeadm.Components {
		key := Path{"spec", "containers", component, "image"}.key()
		if image, isSet := s[key].(string); isSet {
			s[key] = kubeadm.Repository(image)
		}
	}
}
