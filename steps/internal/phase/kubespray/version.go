package kubespray

import (
	"context"
	"path/filepath"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/release"
	"kwiz/steps/op"
)

// The inventory's variables that hold a version. kubespray's next run installs that version, even if it is older.
const (
	KubeVersion = "kube_version"
	EtcdVersion = "etcd_version"
)

// Version is a version that the inventory is to get.
type Version struct {
	Pin     config.Pin
	Edits   []config.PinEdit
	Problem error // why some of the edits cannot be made
}

// ReadVersion finds where the inventory gives the hosts an older version. Without an inventory, it finds nothing.
func ReadVersion(f *cluster.Facts, variable string, v release.Version, hosts []*cluster.Machine) Version {
	// Where the variable is not set, kubespray's own default applies.
	pin := config.Pin{Variable: variable, Version: v, Hosts: cluster.Names(hosts), SetIfMissing: f.ByKubespray()}
	edits, err := f.Config.PinEdits(pin)
	return Version{pin, edits, err}
}

// Summary is the row for the variable, if the inventory changes.
func (v Version) Summary() []event.Change {
	if len(v.Edits) == 0 {
		return nil
	}
	return []event.Change{{Object: v.Pin.Variable + " in the inventory", To: v.Pin.Version.String()}}
}

// Check warns of a version that the operator must change by hand.
func (v Version) Check() (fs finding.List) {
	if v.Problem != nil {
		fs.Add(finding.InventoryVersion, v.Pin.Variable,
			"kwiz cannot set the variable to %s: %v", v.Pin.Version, v.Problem)
	}
	return fs
}

// Preview shows the edits.
func (v Version) Preview() (edits []event.Edit) {
	for _, edit := range v.Edits {
		edits = append(edits, event.Edit{File: edit.File, Diff: edit.Diff})
	}
	return edits
}

// Stage makes the edits. It is empty if there are none.
func (v Version) Stage(s *cluster.Survey) op.Stage {
	var steps []engine.Step
	if len(v.Edits) > 0 {
		steps = append(steps, engine.Step{
			ID: "version", Title: "Set " + v.Pin.Variable + " in " + filepath.Base(v.Edits[0].File),
			Timeout: s.Timeouts.Step, Skippable: true,
			Do: func(context.Context) error {
				return engine.WithFix(s.Facts.Config.SetPin(v.Pin),
					"Make the file writable, or edit the file by hand before kubespray runs. "+
						"The cluster itself needs no repair.")
			},
		})
	}
	return op.Once("inventory", "Inventory", op.LocalLane, steps...)
}
