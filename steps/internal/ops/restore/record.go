package restore

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/step"
)

const recordFile = "/var/lib/kwiz/restore.json"

// Record is what a run knows of the cluster as it was, and that neither the hosts nor the API tell once the data is
// replaced. It is on the hosts until the run's end, so its field names never change.
type Record struct {
	Endpoint      string     `json:"endpoint,omitempty"`
	OldEndpoints  []string   `json:"oldEndpoints,omitempty"` // as HOST:PORT, which the nodes or the snapshot may name
	Lost          []string   `json:"lost,omitempty"`         // names and addresses of control planes and members
	ControlPlanes []LostHost `json:"lostControlPlanes,omitempty"`
	Rebuilt       []string   `json:"rebuilt,omitempty"`
	Verify        []string   `json:"verify,omitempty"` // the nodes that the run changes

	Successors map[string]string `json:"successors,omitempty"` // of what is in Lost

	// These are empty if the API could not be read.
	Nodes    []SavedNode       `json:"nodes,omitempty"`
	Settings map[string]string `json:"settings,omitempty"` // see hostSettings
}

// LostHost is a control plane that is gone, or has moved.
type LostHost struct {
	Name    string `json:"name,omitempty"`
	Address string `json:"address"`
}

// SavedNode is what a kubelet does not bring back when it registers again.
type SavedNode struct {
	Name     string            `json:"name"`
	Created  time.Time         `json:"created"`
	Ready    bool              `json:"ready,omitempty"`
	Cordoned bool              `json:"cordoned,omitempty"`
	Balanced bool              `json:"balanced,omitempty"`
	Tainted  bool              `json:"tainted,omitempty"`
	Labels   map[string]string `json:"labels,omitempty"`
	Taints   []corev1.Taint    `json:"taints,omitempty"`
	PodCIDRs []string          `json:"podCIDRs,omitempty"`
}

// hostSettings describe the hosts, which a restore does not turn back. So they are not turned back either.
var hostSettings = []kube.Setting{kube.KubeletConfig, kube.ControlPlaneFiles, kube.EtcdPins, kube.KubeadmConfig}

func (rec Record) node(name string) (SavedNode, bool) {
	if i := slices.IndexFunc(rec.Nodes, func(n SavedNode) bool { return n.Name == name }); i >= 0 {
		return rec.Nodes[i], true
	}
	return SavedNode{}, false
}

// readRecord takes an earlier run's, unless that run has changed nothing.
func (r *Facts) readRecord(ctx context.Context, s *cluster.Survey) error {
	holders := lists.Filter(r.Cluster.Surveyed(), func(m *cluster.Machine) bool {
		return m.WasRead() && (r.Cluster.IsControlPlane(m) || hasMemberSetUp(m) || isHalfRebuilt(m))
	})
	found, _ := cluster.ReadEach(ctx, s, holders, func(ctx context.Context, m *cluster.Machine) (host.Files, error) {
		return s.Host(m).Read(ctx, recordFile) // every one of them has a copy
	})
	for _, m := range holders {
		if text := found[m.Name][recordFile]; text != nil {
			if err := json.Unmarshal(text, &r.Record); err != nil {
				return fmt.Errorf("%s on %s: %w", recordFile, m.Name, err)
			}
			break
		}
	}
	if !r.isUnderWay() {
		r.Record = Record{}
	}
	return nil
}

// completeRecord adds what this run has found. Its error is the API's.
func (r *Facts) completeRecord(ctx context.Context, s *cluster.Survey, wanted string) error {
	f, rec := r.Cluster, &r.Record
	asItWas := f.APIProblem == nil && !r.isUnderWay()
	for _, b := range r.Blanks {
		rec.Rebuilt = lists.Distinct(append(rec.Rebuilt, b.Machine.Name))
	}
	r.findLost()
	if len(r.Servers) == 0 {
		return nil
	}
	if asItWas {
		if err := rec.save(ctx, s); err != nil && f.Etcd.HasQuorum() {
			return err
		} else if err != nil { // the API has answered the survey from its cache
			rec.Nodes, rec.Settings, asItWas = nil, nil, false
		}
	}
	r.chooseEndpoint(ctx, s, wanted, asItWas)

	const sampleSize = 3 // of the workers that only follow the endpoint
	followers := cluster.Names(lists.Without(r.toRepoint(), r.Servers...))
	followers = followers[:min(sampleSize, len(followers))]
	rec.Verify = lists.Distinct(slices.Concat(rec.Verify, cluster.Names(r.rebuiltServers()), r.forgotten(), followers))
	return nil
}

func (rec *Record) save(ctx context.Context, s *cluster.Survey) error {
	for _, n := range s.Facts.Nodes {
		own := n.LabelsAndTaints()
		rec.Nodes = append(rec.Nodes, SavedNode{
			Name: n.Name, Created: n.Created, Ready: n.Ready(), Cordoned: n.StaysCordoned(), Balanced: own.Balanced,
			Tainted: n.Tainted, Labels: own.Labels, Taints: own.Taints, PodCIDRs: n.PodCIDRs,
		})
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	rec.Settings = map[string]string{}
	for _, setting := range hostSettings {
		text, err := s.API.ReadIfAny(ctx, setting)
		if err != nil {
			return err
		} else if len(text) > 0 {
			rec.Settings[setting.String()] = string(text)
		}
	}
	return nil
}

// writeRecord is a run's first change on a host.
func (r *Facts) writeRecord(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "record", Title: "Record the cluster as it is", Timeout: s.Timeouts.Step,
		Harmless: len(r.Record.Rebuilt) == 0,
		Do: func(ctx context.Context) error {
			if b := r.blank(m); b != nil && !isHalfRebuilt(m) { // or else the files are an earlier run's
				if err := r.keepReplaced(ctx, s.Host(m), b); err != nil {
					return err
				}
			}
			text, err := json.Marshal(r.Record)
			if err == nil && len(r.Record.Rebuilt) == 0 { // a host that is rebuilt stays so
				err = recordCleanup.Add(ctx, m.Name)
			}
			if err != nil {
				return err
			}
			return s.Host(m).Write(ctx, recordFile, text, 0o600)
		},
	}
}

var recordCleanup = step.DefineCleanup(step.Cleanup{
	Kind: "restore-record", Title: "Delete " + recordFile + " on %s", OnHost: true,
	Undo: unlessSwapped(func(ctx context.Context, s *cluster.Survey, m *cluster.Machine) error {
		return s.Host(m).Remove(ctx, recordFile)
	}),
	Remains: func(ctx context.Context, s *cluster.Survey, name string) (bool, error) {
		return s.Host(s.Facts.Machines[name]).Exists(ctx, recordFile)
	},
})
