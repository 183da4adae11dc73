package rollout

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/step"
)

// ConfigMap is a change to a setting that kubeadm keeps in the API.
type ConfigMap struct {
	kube.Setting
	From, To []byte
}

// ConfigMaps leaves out those that do not change.
func ConfigMaps(all ...ConfigMap) []ConfigMap {
	return slices.DeleteFunc(all, func(c ConfigMap) bool { return bytes.Equal(c.From, c.To) })
}

// restorable lists the settings that a rollout may change.
var restorable = []kube.Setting{kube.KubeadmConfig, kube.KubeletConfig, kube.ClusterInfo, kube.ProxyConfig}

// backupOf is in the cluster, and not in the journal, since a setting may hold a secret.
func backupOf(s kube.Setting) kube.Setting {
	return kube.Setting{Namespace: kube.KubeadmConfig.Namespace, Name: "kwiz-backup-" + s.Name, Key: s.Key}
}

func (c ConfigMap) update(s *cluster.Survey) engine.Step {
	return engine.Step{
		ID: "update-" + c.Name, Title: "Update " + c.Name, Timeout: s.Timeouts.Step,
		Permissions: []string{"update configmaps in " + c.Namespace, "create configmaps in kube-system"},
		Do: func(ctx context.Context) error {
			if !configMapCleanup.IsPending(ctx, c.Name) {
				if err := s.API.Write(ctx, backupOf(c.Setting), string(c.From)); err != nil {
					return err
				}
			}
			return s.API.Edit(ctx, c.Setting, func(now []byte) ([]byte, error) {
				if !bytes.Equal(now, c.From) && !bytes.Equal(now, c.To) {
					err := fmt.Errorf("somebody has changed the ConfigMap %s during this run", c.Setting)
					return nil, engine.WithFix(err,
						"Look at the change with `kwiz config diff`, then run the command again.")
				}
				return c.To, configMapCleanup.Add(ctx, c.Name)
			})
		},
	}
}

func settingNamed(name string) kube.Setting {
	return restorable[slices.IndexFunc(restorable, func(s kube.Setting) bool { return s.Name == name })]
}

var configMapCleanup = step.DefineCleanup(step.Cleanup{
	Kind: "configmap", Title: "Roll back the ConfigMap %s",
	Undo: func(ctx context.Context, s *cluster.Survey, name string) error {
		setting := settingNamed(name)
		old, err := s.API.ReadIfAny(ctx, backupOf(setting))
		if err != nil || len(old) == 0 {
			return err
		}
		if err := s.API.Edit(ctx, setting, func([]byte) ([]byte, error) { return old, nil }); err != nil {
			return err
		}
		return s.API.Delete(ctx, backupOf(setting))
	},
	Remains: func(ctx context.Context, s *cluster.Survey, name string) (bool, error) {
		old, err := s.API.ReadIfAny(ctx, backupOf(settingNamed(name)))
		return len(old) > 0, err
	},
})
