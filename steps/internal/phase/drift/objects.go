package drift

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
)

// Object is one that kubeadm writes in the API.
type Object struct {
	Part    host.Part // the phase that writes it
	Ref     kube.Ref
	Stock   json.RawMessage
	Changes Changes
	Missing bool
}

// Objects are kubeadm's add-ons, ConfigMaps and RBAC.
type Objects []Object

var objectParts = []host.Part{host.CoreDNSObjects, host.KubeProxyObjects, host.BootstrapObjects, host.ConfigObjects}

// Of lists those that the phases write.
func (all Objects) Of(parts ...host.Part) Objects {
	return lists.Filter(all, func(o Object) bool { return slices.Contains(parts, o.Part) })
}

// Edited lists those that have been changed or deleted.
func (all Objects) Edited() Objects {
	return lists.Filter(all, func(o Object) bool { return o.Missing || len(o.Changes) > 0 })
}

// Rewritten lists the edited objects whose phases cannot be skipped, and which RestoreObjects therefore restores.
func (all Objects) Rewritten() Objects {
	return all.Of(host.BootstrapObjects, host.ConfigObjects).Edited()
}

// Image is the one that kubeadm gives an add-on, or empty.
func (all Objects) Image(addon kube.Addon) string {
	for _, o := range all {
		stock, _ := parse(o.Stock) // it has been read before
		at := Path{"spec", "template", "spec", "containers", addon.Name, "image"}
		if image, isSet := stock[at.key()].(string); isSet {
			return image
		}
	}
	return ""
}

// Diff leads from kubeadm's objects to the cluster's.
func (all Objects) Diff() (diff []string) {
	for _, o := range all {
		if o.Missing {
			diff = append(diff, "- "+o.Ref.String())
		} else {
			diff = slices.Concat(diff, []string{"  " + o.Ref.String()}, o.Changes.Diff())
		}
	}
	return diff
}

// ReadObjects asks a control plane's kubeadm for its objects, and compares them with the cluster's.
// n is that control plane's.
func ReadObjects(ctx context.Context, s *cluster.Survey, m *cluster.Machine, n *Node) (Objects, error) {
	own := m.Binary(host.Kubeadm).Version
	in := Input{Version: own, Cluster: s.Facts.Kubeadm, Patches: s.Facts.Config.Kubeadm.Patches}
	rendered, err := Render(ctx, s, m, m.Path(host.Kubeadm), in, objectParts...)
	if err != nil {
		return nil, err
	} else if rendered.Refused != "" {
		return nil, refusal(rendered.Refused)
	}
	objects, err := objectsIn(rendered)
	if err == nil {
		err = objects.compare(ctx, s)
	}
	// Nodes cannot do without the objects of upload-config, and another kubeadm may have some that the cluster
	// never had.
	for i, o := range objects {
		if o.Part == host.ConfigObjects || o.Part == host.BootstrapObjects && own != s.Facts.Kubeadm.Version {
			objects[i].Missing = false
		}
	}
	if err != nil || n == nil || !n.underway || n.record.Objects == nil {
		return objects, err
	}
	return objects.resumed(ctx, s, n.record.Objects)
}

// resumed takes the record's word for what kubeadm may have rewritten since, and for the old kubeadm's add-ons.
func (all Objects) resumed(ctx context.Context, s *cluster.Survey, recorded Objects) (Objects, error) {
	objects := recorded.Of(host.BootstrapObjects, host.ConfigObjects)
	for _, part := range []host.Part{host.CoreDNSObjects, host.KubeProxyObjects} {
		addon := all.Of(part)
		if old := recorded.Of(part); len(addon.Edited()) > 0 && len(old) > 0 {
			if err := old.compare(ctx, s); err != nil {
				return nil, err
			}
			addon = old
		}
		objects = append(objects, addon...)
	}
	return objects, nil
}

func objectsIn(rendered host.Rendering) (objects Objects, _ error) {
	for _, part := range objectParts {
		for _, document := range kubeadm.Objects(rendered.Files[string(part)]) {
			text, err := yaml.YAMLToJSON(document)
			if err != nil {
				return nil, err
			}
			// An upgrade makes no token, and leaves cluster-info alone.
			if ref := kube.RefOf(text); ref.Kind != "Secret" && ref.Kind != "Node" &&
				ref.Name != kube.ClusterInfo.Name {
				objects = append(objects, Object{Part: part, Ref: ref, Stock: text})
			}
		}
	}
	return objects, nil
}

func (all Objects) compare(ctx context.Context, s *cluster.Survey) error {
	errs := make([]error, len(all))
	var reading sync.WaitGroup
	for i := range all {
		reading.Go(func() { errs[i] = all[i].compare(ctx, s) })
	}
	reading.Wait()
	return cmp.Or(errs...)
}

func (o *Object) compare(ctx context.Context, s *cluster.Survey) error {
	live, err := s.API.Get(ctx, o.Ref)
	if o.Missing, o.Changes = live == nil, nil; err != nil || o.Missing {
		return err
	}
	if o.Changes, err = compareObject(o.Ref, live, o.Stock); err != nil || o.Changes == nil {
		return err
	}
	// The API says which of the differences are only its defaults. An update that it refuses leaves all as edits.
	defaulted, err := s.API.TryUpdate(ctx, o.Ref, o.Stock)
	if err == nil {
		o.Changes, err = compareObject(o.Ref, live, defaulted)
	} else if !engine.IsRetryable(err) {
		return nil
	}
	return err
}

func compareObject(ref kube.Ref, live, stock []byte) (Changes, error) {
	have, liveErr := parse(live)
	want, stockErr := parse(stock)
	if err := errors.Join(liveErr, stockErr); err != nil {
		return nil, err
	}
	isCarriedOver := func(key string, _ any) bool { return carriedOver(ref, strings.Split(key, "\n")) }
	maps.DeleteFunc(have, isCarriedOver)
	maps.DeleteFunc(want, isCarriedOver)
	return differences(have, want), nil
}

// carriedOver is true of what kubeadm or the API keeps by itself, and of an add-on's image, which is to change.
func carriedOver(ref kube.Ref, at Path) bool {
	switch {
	case at.fromEnd(1) == "annotations":
		return slices.Contains(bookkeeping, at.last())
	case at[0] == "metadata":
		return len(at) < 2 || !slices.Contains([]string{"labels", "ownerReferences", "finalizers"}, at[1])
	case at[0] == "data":
		return slices.Contains([]string{kube.KubeadmConfig.Key, kube.KubeletConfig.Key, "config.conf"}, at.last())
	}
	isImage := at.last() == "image" && at.fromEnd(1) == ref.Name
	return isImage || at[0] == "status" || at[0] == "secrets" || at.last() == "replicas"
}

var bookkeeping = []string{
	"deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation",
	"kubectl.kubernetes.io/last-applied-configuration", "kubectl.kubernetes.io/restartedAt",
	"kubeadm.kubernetes.io/component-config.hash",
}

// RestoreObjects is the step that undoes what kubeadm upgrade apply has done to the Rewritten objects.
func RestoreObjects(s *cluster.Survey, objects Objects) engine.Step {
	restore := func(ctx context.Context, o Object) error {
		if o.Missing {
			return s.API.Remove(ctx, o.Ref)
		}
		return s.API.Update(ctx, o.Ref, func(live []byte) ([]byte, error) {
			edited, err := o.Changes.Apply(live)
			if err != nil {
				return nil, err
			}
			return yaml.YAMLToJSON(edited)
		})
	}
	return engine.Step{
		ID: "restore-edits", Title: "Restore RBAC and ConfigMap edits", Timeout: s.Timeouts.Step,
		Do: func(ctx context.Context) error {
			for _, o := range objects.Rewritten() {
				if err := restore(ctx, o); err != nil {
					return err
				}
				engine.Logf(ctx, "restored %s", o.Ref)
			}
			return nil
		},
	}
}
