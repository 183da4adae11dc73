package drift

import (
	"slices"

	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
)

// Check says what becomes of each difference on the named host.
func (n *Node) Check(fs *finding.List, name string) {
	if n == nil {
		return
	}
	n.CheckLosses(fs, name)
	for _, file := range n.Files {
		if kept := file.Changes.Only(Kept); len(kept) > 0 && file.Unsure {
			const unsure = "%s keeps these settings, which are either edits or defaults of an older kubeadm"
			fs.MergeDiff(finding.ManifestUnsure.New(name, unsure, file.Path), kept.Diff())
		} else if len(kept) > 0 {
			fs.MergeDiff(finding.EditsKept.New(name,
				"kwiz keeps these edits to %s, which a manual kubeadm upgrade would erase", file.Path), kept.Diff())
		}
		if pending := file.Changes.Only(Pending); len(pending) > 0 {
			const changes = "%s gets these changes, which are pending in kubeadm's ConfigMaps or patches"
			fs.MergeDiff(finding.ChangePending.New(name, changes, file.Path), pending.Diff())
		}
	}
	if own := n.OwnCertificates(); len(own) > 0 {
		kind := finding.EditsKept
		kind.Fix = "Renew these certificates yourself before they expire: `kwiz certs status` shows the dates."
		reasons := lists.Map(own, func(c Certificate) string { return "  " + c.File + " " + c.Own })
		fs.MergeDiff(kind.New(name, "the upgrade does not renew these certificates"), reasons)
	}
}

// CheckLosses finds the differences that cannot be kept.
func (n *Node) CheckLosses(fs *finding.List, name string) {
	if n == nil {
		return
	}
	for _, file := range n.Files {
		kind, lost := finding.ManifestEdited, file.Changes.Only(Lost)
		if file.Path == host.KubeletConfig {
			kind = finding.KubeletEdited
		}
		for _, why := range lists.Distinct(lists.Map(lost, func(c Change) string { return c.Why })) {
			alike := slices.DeleteFunc(slices.Clone(lost), func(c Change) bool { return c.Why != why })
			fs.MergeDiff(kind.New(name, "kwiz cannot keep this edit in %s: %s", file.Path, why), alike.Diff())
		}
	}
}

// Check says which edits to kubeadm's RBAC and ConfigMaps are restored.
func (all Objects) Check(fs *finding.List, cluster string) {
	if rewritten := all.Rewritten(); len(rewritten) > 0 {
		kind := finding.EditsKept
		kind.Fix = "To return to kubeadm's defaults, " +
			"run `kubeadm init phase upload-config all` and `kubeadm init phase bootstrap-token`."
		fs.MergeDiff(kind.New(cluster, "kubeadm overwrites these edits, and kwiz then restores them"), rewritten.Diff())
	}
}
