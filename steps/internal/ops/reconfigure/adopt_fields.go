package reconfigure

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/drift"
)

type object = map[string]any

// hasField reports whether a ConfigMap can hold an edit.
func hasField(clusterText []byte, file *drift.File, c drift.Change) bool {
	isMount := c.Path.List() == "volumes" || c.Path.List() == "volumeMounts"
	switch {
	case file.Program == kubelet:
		return c.Live != nil // kubeadm would put its default back
	case c.Path.IsFlag():
		args, _ := c.Live.([]any)
		return len(args) == 1 || !isV1beta3(clusterText)
	case c.Live == nil:
		return false
	case c.Path.List() == "env":
		return !isV1beta3(clusterText)
	case isMount && file.Program != kubeadm.Etcd:
		return asExtraVolume(append(counterpart(file, c), c)) != nil
	}
	return false
}

func isV1beta3(clusterText []byte) bool {
	return strings.Contains(string(clusterText), "kubeadm.k8s.io/v1beta3")
}

// counterpart lists the edited mounts of an edited volume, or the other way round.
func counterpart(file *drift.File, c drift.Change) drift.Changes {
	other := map[string]string{"volumes": "volumeMounts", "volumeMounts": "volumes"}[c.Path.List()]
	name := func(c drift.Change) any { fields, _ := c.Live.(object); return fields["name"] }
	return lists.Filter(file.Changes, func(o drift.Change) bool {
		return other != "" && o.Path.List() == other && name(o) == name(c)
	})
}

// asExtraVolume is a new hostPath volume and its one mount as kubeadm's field,
// or nil if that would not give just these.
func asExtraVolume(pair drift.Changes) object {
	fields := map[string]object{}
	for _, c := range lists.Filter(pair, func(c drift.Change) bool { return c.Stock == nil }) {
		fields[c.Path.List()], _ = c.Live.(object)
	}
	mount := fields["volumeMounts"]
	source, isHostPath := fields["volumes"]["hostPath"].(object)
	plain := 2
	if mount["readOnly"] != nil {
		plain++
	}
	if len(pair) != 2 || !isHostPath || len(mount) != plain {
		return nil
	}
	return object{
		"name": mount["name"], "hostPath": source["path"], "pathType": cmp.Or(source["type"], any("")),
		"mountPath": mount["mountPath"], "readOnly": mount["readOnly"] == true,
	}
}

// withEdits gives a ClusterConfiguration the edits to a manifest, for all of which it has a field.
func withEdits(clusterText []byte, file *drift.File, edits drift.Changes) ([]byte, error) {
	extra, flags := map[string][]any{}, object{}
	for _, c := range edits {
		args, _ := c.Live.([]any)
		switch {
		case c.Path.IsFlag():
			for _, arg := range args {
				name, value, hasValue := strings.Cut(strings.TrimLeft(fmt.Sprint(arg), "-"), "=")
				if !hasValue {
					value = "true"
				}
				extra["extraArgs"] = append(extra["extraArgs"], object{"name": name, "value": value})
				flags[name] = value
			}
		case c.Path.List() == "env":
			extra["extraEnvs"] = append(extra["extraEnvs"], c.Live)
		case c.Path.List() == "volumes":
			extra["extraVolumes"] = append(extra["extraVolumes"], asExtraVolume(append(counterpart(file, c), c)))
		}
	}
	if len(extra) == 0 {
		return clusterText, nil
	}
	doc := object{}
	for name, items := range extra {
		doc[name] = items
	}
	if isV1beta3(clusterText) && len(flags) > 0 {
		doc["extraArgs"] = flags
	}
	for _, section := range slices.Backward(kubeadm.Section(file.Program)) {
		doc = object{section: doc}
	}
	doc["kind"] = kubeadm.ClusterKind
	return kubeadm.Document(doc).Apply(clusterText)
}
