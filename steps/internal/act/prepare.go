package act

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/prepare"
)

const noPackagesFix = "Give the host a source that has them; on Red Hat's family, containerd.io comes from Docker's repository."

// FetchOSPackages downloads the packages of a task, and installs nothing.
func (a Actor) FetchOSPackages(m *cluster.Machine, task prepare.Task) engine.Step {
	return engine.Step{
		ID: "download-packages", Title: strings.Replace(task.Title, "Install", "Download", 1),
		Timeout: a.Config.Timeouts.Download, Harmless: true, Interruptible: true,
		Do: func(ctx context.Context) error {
			return engine.WithFix(refusal(engine.During(ctx, "the packages to be downloaded", func() error {
				return a.Host(m).GetOSPackages(ctx, m.Managers[0], false, task.Packages)
			})), noPackagesFix)
		},
	}
}

// Prepare does one of the tasks that were planned for the machine, as far as it is still needed.
func (a Actor) Prepare(m *cluster.Machine, planned prepare.Task) engine.Step {
	var task prepare.Task
	look := func(ctx context.Context) (done bool, err error) {
		tasks, err := a.tasksNow(ctx, m, strings.HasPrefix(planned.ID, "containerd"))
		at := slices.IndexFunc(tasks, func(t prepare.Task) bool { return t.ID == planned.ID })
		if at >= 0 {
			task = tasks[at]
		}
		return at < 0, err
	}
	disrupts := engine.Nothing
	if strings.HasPrefix(planned.ID, "containerd") {
		disrupts = engine.StaticPods
	}
	return engine.Step{
		ID: planned.ID, Title: planned.Title, Timeout: a.Config.Timeouts.Download, Skippable: true, Disrupts: disrupts, Done: look,
		Do: func(ctx context.Context) error {
			if err := a.carryOut(ctx, m, task); err != nil {
				return err
			}
			if done, err := look(ctx); done || err != nil {
				return err
			}
			return engine.WithFix(fmt.Errorf("the change has had no effect on %s", m.Name), "Look for a file there that overrides it: in /etc/sysctl.d, or among those that containerd imports.")
		},
	}
}

// tasksNow probes the host again only for containerd, whose proxy is among the facts.
func (a Actor) tasksNow(ctx context.Context, m *cluster.Machine, probe bool) (_ []prepare.Task, err error) {
	now := m.Prepared()
	if now.Setup, err = a.ReadSetup(ctx, m); err == nil && probe {
		now.Facts, err = a.Host(m).QuickProbe(ctx)
	}
	if err != nil {
		return nil, err
	}
	return prepare.Tasks(now, a.NodeModel(m)), nil
}

// PrepareUnseen is for a machine that did not exist when the run was planned.
func (a Actor) PrepareUnseen(m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "prepare", Title: "Prepare the host", Timeout: a.Config.Timeouts.Download,
		Do: func(ctx context.Context) error {
			for _, task := range a.Preparation(m) {
				engine.Logf(ctx, "%s", task.Title)
				if task.Packages != nil {
					if err := a.FetchOSPackages(m, task).Do(ctx); err != nil {
						return err
					}
				}
				if err := perform(ctx, a.Prepare(m, task)); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

func (a Actor) carryOut(ctx context.Context, m *cluster.Machine, task prepare.Task) error {
	h := a.Host(m)
	if err := put(ctx, h, task.Files); err != nil {
		return err
	}
	if task.Packages != nil {
		if err := engine.During(ctx, "the packages to be installed", func() error { return h.GetOSPackages(ctx, m.Managers[0], true, task.Packages) }); err != nil {
			return engine.WithFix(err, noPackagesFix)
		}
	}
	for _, name := range task.Copies {
		content, err := a.Host(a.ControlPlanes()[0]).Fetch(ctx, name)
		if err != nil {
			return err
		}
		mode := 0o755
		if path.Ext(name) == ".service" {
			mode = 0o644
		}
		if err := h.Write(ctx, name, content, mode); err != nil {
			return err
		}
		engine.Logf(ctx, "copied %s", name)
	}
	if task.Tune == nil {
		return nil
	}
	return h.Tune(ctx, task.Tune...)
}

// put writes files. The first time that it replaces one, it keeps that beside it.
func put(ctx context.Context, h host.Host, files []prepare.File) error {
	for _, file := range files {
		kept := file.Path + ".before-kwiz"
		old, err := h.Read(ctx, file.Path, kept)
		if err != nil {
			return err
		}
		if _, isKept := old[kept]; len(old[file.Path]) > 0 && !isKept && !bytes.Equal(old[file.Path], file.Content) {
			if err := h.Write(ctx, kept, old[file.Path], 0o600); err != nil {
				return err
			}
		}
		if err := h.Write(ctx, file.Path, file.Content, file.Mode); err != nil {
			return err
		}
		engine.Logf(ctx, "wrote %s", file.Path)
	}
	return nil
}

// shareNow is what a new control plane lacks of its peers' files and pods.
func (a Actor) shareNow(ctx context.Context, m *cluster.Machine, f *host.Facts) (prepare.Share, error) {
	setup, err := a.ReadSetup(ctx, m)
	return a.Share(m, prepare.Host{Setup: setup, Facts: f}), err
}

// AddStaticPods gives a control plane that has joined the static pods that all its peers have.
func (a Actor) AddStaticPods(m *cluster.Machine) engine.Step {
	var share prepare.Share
	return a.onHost(m, engine.Step{ID: "static-pods", Title: "Add the peers' static pods", Timeout: a.Config.Timeouts.Step, Skippable: true},
		func(ctx context.Context, f *host.Facts) (_ bool, err error) {
			share, err = a.shareNow(ctx, m, f)
			return len(share.Pods) == 0, err
		},
		func(ctx context.Context, h host.Host, _ *host.Facts) error { return put(ctx, h, share.Pods) })
}

// Reexempt brings a machine's no_proxy up to date. It restarts nothing: containerd reads it at its next start.
func (a Actor) Reexempt(m *cluster.Machine, edit func(*host.Facts) []prepare.File) engine.Step {
	return a.onHost(m, engine.Step{ID: "no-proxy", Title: "Update no_proxy", Timeout: a.Config.Timeouts.Step, Skippable: true},
		func(_ context.Context, f *host.Facts) (bool, error) { return edit(f) == nil, nil },
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			if err := put(ctx, h, edit(f)); err != nil {
				return err
			}
			return h.Tune(ctx, "units")
		})
}
