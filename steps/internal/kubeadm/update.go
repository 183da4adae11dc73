package kubeadm

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"kwiz/engine/redact"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/yamledit"
)

// Update is an operator's file with changes to the cluster's configuration. A kind that it lacks is nil.
type Update struct{ Cluster, Kubelet Document }

// Document is a configuration: a complete one, or only the fields to change.
type Document map[string]any

var updateLimits = yamledit.Options{MaxDepth: 32, MaxValues: 20_000}

// ParseUpdate reads the file. Its fields are for the cluster's own kubeadm to check.
func ParseUpdate(text string) (u Update, _ error) {
	parsed, problem := yamledit.Parse(text, updateLimits)
	if problem != nil {
		return u, problem
	}
	for _, root := range lists.Reject(parsed.Roots(), yamledit.IsNull) {
		doc, err := parseDocument(root)
		if err != nil {
			return u, err
		}
		kind, _ := doc["kind"].(string)
		switch slot := map[string]*Document{ClusterKind: &u.Cluster, KubeletKind: &u.Kubelet}[kind]; {
		case kind == "":
			return u, fmt.Errorf("line %d: the document needs kind: %s or kind: %s",
				root.Line, ClusterKind, KubeletKind)
		case slot == nil:
			return u, fmt.Errorf("line %d: kwiz changes only %s and %s, not %s",
				root.Line, ClusterKind, KubeletKind, redact.Quote(kind))
		case *slot != nil:
			return u, fmt.Errorf("line %d: this is the second %s", root.Line, kind)
		default:
			*slot = doc
		}
	}
	if u.Cluster == nil && u.Kubelet == nil {
		return u, errors.New("the file is empty")
	}
	return u, nil
}

func parseDocument(root *yamlv3.Node) (doc Document, _ error) {
	if root.Kind != yamlv3.MappingNode {
		return nil, fmt.Errorf("line %d: the document is not a mapping of fields", root.Line)
	}
	if invalid, is := errors.AsType[*yamlv3.TypeError](root.Decode(new(any))); is { // a key that is given twice
		return nil, errors.New(invalid.Errors[0])
	}
	text, err := yamlv3.Marshal(root)
	if err != nil || yaml.Unmarshal(text, &doc) != nil { // this parser reads values as kubeadm does
		return nil, fmt.Errorf("line %d: the document has a key or a value that JSON cannot hold", root.Line)
	}
	// An unset variable, or a section whose lines are all comments, must not delete what the cluster has.
	if key := keyWithoutValue(root); key != nil && !doc.isComplete() {
		return nil, fmt.Errorf("line %d: %s has no value; to delete the field, write null",
			key.Line, redact.Quote(key.Value))
	}
	return doc, nil
}

func keyWithoutValue(n *yamlv3.Node) *yamlv3.Node {
	for i, child := range n.Content {
		if n.Kind == yamlv3.MappingNode && i%2 == 1 && yamledit.IsNull(child) && child.Value == "" {
			return n.Content[i-1]
		}
		if key := keyWithoutValue(child); key != nil {
			return key
		}
	}
	return nil
}

// alwaysStored has, by kind, fields that kubeadm always stores, and that a file of changes has no reason to have.
var alwaysStored = map[any][]string{
	ClusterKind: {"certificatesDir", "clusterName", "imageRepository", "kubernetesVersion"},
	KubeletKind: {"authentication", "clusterDomain", "staticPodPath", "syncFrequency"},
}

// isComplete reports whether the document was made from the stored one, so that a missing field was deleted.
func (d Document) isComplete() bool {
	return !slices.ContainsFunc(alwaysStored[d["kind"]], func(field string) bool { return d[field] == nil })
}

// Apply returns the stored configuration with the document's changes. If there are none, it returns the very text.
func (d Document) Apply(stored []byte) ([]byte, error) {
	if d == nil {
		return stored, nil
	}
	var old, next object
	if err := errors.Join(yaml.Unmarshal(stored, &old), yaml.Unmarshal(stored, &next)); err != nil {
		return nil, fmt.Errorf("the cluster's %s is not valid YAML", d["kind"])
	}
	if version, given := d["apiVersion"]; given && version != old["apiVersion"] {
		return nil, fmt.Errorf("%s: write apiVersion: %v, which the cluster stores", d["kind"], old["apiVersion"])
	}
	if d.isComplete() {
		next = object{"apiVersion": old["apiVersion"]}
	}
	if next = merge(next, d); reflect.DeepEqual(old, next) {
		return stored, nil
	}
	return yaml.Marshal(next)
}

// namedLists are merged item by item, as by kubectl's strategic merge patch.
var namedLists = []string{"extraArgs", "extraVolumes", "extraEnvs"}

// merge changes into, which may be nil. A null deletes a field.
func merge(into, changes object) object {
	if into == nil {
		into = object{}
	}
	for name, value := range changes {
		fields, isObject := value.(object)
		items, isList := value.([]any)
		switch {
		case isObject:
			old, existed := into[name].(object)
			merged := merge(old, fields)
			// A deletion creates no empty section: evictionHard: {} would turn the defaults off.
			if value = merged; !existed && len(fields) > 0 && len(merged) == 0 {
				value = nil
			}
		case isList && slices.Contains(namedLists, name):
			old, _ := into[name].([]any)
			if value = nil; len(mergeByName(old, items)) > 0 {
				value = mergeByName(old, items)
			}
		}
		if into[name] = value; value == nil {
			delete(into, name)
		}
	}
	return into
}

// mergeByName puts the changes of each name where the old items of that name were. A flag may be given twice.
func mergeByName(old, changes []any) (merged []any) {
	nameOf := func(item any) string { fields, _ := item.(object); return fmt.Sprint(fields["name"]) }
	isDeleted := func(item any) bool { fields, _ := item.(object); return fields["$patch"] == "delete" }
	for _, name := range lists.Distinct(lists.Map(slices.Concat(old, changes), nameOf)) {
		isNamed := func(item any) bool { return nameOf(item) == name }
		items := lists.Filter(changes, isNamed)
		if len(items) == 0 {
			items = lists.Filter(old, isNamed)
		}
		merged = append(merged, lists.Reject(items, isDeleted)...)
	}
	return merged
}

// Section is where a ClusterConfiguration has a component's settings.
func Section(component string) []string {
	return map[string][]string{
		APIServer: {"apiServer"}, ControllerManager: {"controllerManager"}, Scheduler: {"scheduler"},
		Etcd: {"etcd", "local"},
	}[component]
}

// Names reports whether a file of changes asks for a value of a setting, even the one that is stored already.
// The setting is a path in a kubelet's configuration, or ends with a component's flag, variable, volume or mount path.
func (u Update) Names(program string, setting []string) bool {
	if Section(program) == nil {
		_, named, _ := unstructured.NestedFieldNoCopy(u.Kubelet, setting...)
		return named && !u.Kubelet.isComplete()
	}
	name := strings.TrimPrefix(setting[len(setting)-1], "--")
	isNamed := func(item any) bool {
		fields, _ := item.(object)
		return fields["name"] == name || fields["mountPath"] == name
	}
	return !u.Cluster.isComplete() && slices.ContainsFunc(namedLists, func(list string) bool {
		value, _, _ := unstructured.NestedFieldNoCopy(u.Cluster, append(Section(program), list)...)
		items, _ := value.([]any)
		flags, _ := value.(object) // in v1beta3
		_, isFlag := flags[name]
		return isFlag || slices.ContainsFunc(items, isNamed)
	})
}
