package steps

import (
	"cmp"
	"context"
	"strings"

	"kwiz/engine/event"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/ops/reconfigure"
	"kwiz/steps/op"
)

// Settings is the cluster's own configuration, as its ConfigMaps hold it. Its JSON is that of kwiz config view.
type Settings struct {
	Cluster  string          `json:"clusterConfiguration"`
	Kubelet  string          `json:"kubeletConfiguration"`
	Findings []event.Finding `json:"findings"` // if the cluster cannot be read
}

// YAML has both documents, as kwiz config apply reads them.
func (s Settings) YAML() string {
	documents := lists.Map([]string{s.Cluster, s.Kubelet}, strings.TrimSpace)
	return strings.Join(lists.Without(documents, ""), "\n---\n") + "\n"
}

// Settings reads the ConfigMaps. The error is ctx's.
func (c *Cluster) Settings(ctx context.Context) (Settings, error) {
	s := c.fleet.QuickSurvey(ctx, c.reload())
	var kubelet []byte
	problem := s.Facts.APIProblem
	if problem == nil {
		kubelet, problem = s.API.ReadIfAny(ctx, kube.KubeletConfig)
	}
	if problem != nil {
		return Settings{Findings: c.Redactor().Findings(check.ReachAPI(s.Facts.WithoutAPI(problem)))}, ctx.Err()
	}
	return Settings{string(s.Facts.Kubeadm.Text()), string(kubelet), []event.Finding{}}, nil
}

// Drift is where the hosts differ from the cluster's configuration. Its JSON is that of kwiz config diff.
type Drift struct {
	Differences []reconfigure.Difference `json:"differences"`
	Findings    []event.Finding          `json:"findings"`
}

// Drift compares the hosts with the ConfigMaps, after the changes in a file if one is named.
func (c *Cluster) Drift(ctx context.Context, file string) (Drift, error) {
	e := &op.Env{Config: c.reload(), Fleet: c.fleet, DryRun: true}
	differences, findings, err := reconfigure.Diff(ctx, e, file)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return Drift{}, err
	}
	c.tellRedactor(e.Survey.Facts)
	for i, d := range differences {
		differences[i].Diff = lists.Map(d.Diff, c.Redactor().Text)
	}
	return Drift{
		append([]reconfigure.Difference{}, differences...),
		append([]event.Finding{}, c.Redactor().Findings(findings)...),
	}, nil
}

// Edits groups the differences for the screen: hosts that differ alike share an entry.
func (d Drift) Edits() (pending, manual []event.Edit) {
	for _, difference := range d.Differences {
		edits := &pending
		if difference.Cause == reconfigure.Edited {
			edits = &manual
		}
		*edits = op.WithEdit(*edits, difference.File, difference.Host, difference.Diff)
	}
	return pending, manual
}

// ApplyFile is the request of kwiz config apply for a file, with the other options of r.
func ApplyFile(r op.Request, file string) op.Request {
	o, _ := reconfigure.Apply.OptionsOf(r)
	o.File = file
	return reconfigure.Apply.With(o).Like(r)
}
