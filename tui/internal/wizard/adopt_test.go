package wizard_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"kwiz/steps"
	"kwiz/steps/config"
	"kwiz/tui/internal/tuitest"
	"kwiz/tui/internal/wizard"
)

// seed is a cluster that is found to have one host.
type seed struct{ *cluster }

func (seed) Close() {}

func (seed) Discover(context.Context) (found steps.Discovery, err error) {
	found.Config, err = config.Seed("192.0.2.11", config.SSH{})
	found.Config.Hosts = []config.Host{{Name: "cp1", Address: "192.0.2.11", Roles: []config.Role{config.ControlPlane}}}
	return found, err
}

func TestAHeldEnterOverwritesNoFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kwiz.yaml")
	if err := os.WriteFile(path, []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	kept := func() bool { text, _ := os.ReadFile(path); return string(text) == "mine" }
	synctest.Test(t, func(t *testing.T) {
		w := tuitest.NewWindow(t)
		open := func(wizard.Adoption) (wizard.Seed, error) { return seed{newCluster()}, nil }
		wizard.Adopt(t.Context(), w.Shell, wizard.Adoption{Path: path, Overwrite: true}, open)
		w.Press("cp1")
		w.Hold("enter", 500*ms, 30*ms, 10)
		if w.Settle(); !kept() {
			t.Fatal("the file was overwritten")
		}
		w.Shows("not written yet")
		if w.Press("enter"); kept() {
			t.Errorf("one press did not write the file:\n%s", w.Text())
		}
	})
}

func TestAClusterWithTheDefaultNameIsGivenOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kwiz.yaml")
	synctest.Test(t, func(t *testing.T) {
		w := tuitest.NewWindow(t)
		open := func(wizard.Adoption) (wizard.Seed, error) { return unnamed{seed{newCluster()}}, nil }
		wizard.Adopt(t.Context(), w.Shell, wizard.Adoption{From: "cp1", Path: path}, open)
		w.Settle()
		w.Golden("init-name")
		w.Press("enter")
		w.Shows("type a name")
		w.Press("quay-2", "enter", "enter")
	})
	if cfg, err := steps.LoadConfig(path); err != nil || cfg.Name != "quay-2" {
		t.Errorf("the file has %+v, %v", cfg, err)
	}
}

type unnamed struct{ seed }

func (u unnamed) Discover(ctx context.Context) (steps.Discovery, error) {
	found, err := u.seed.Discover(ctx)
	found.Config.Name = "kubernetes"
	return found, err
}
