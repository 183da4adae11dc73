package join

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
	"kwiz/steps/internal/step"
)

const noPackagesFix = "Give the host a source that has them; on Red Hat's family, containerd.io comes from Docker's repository."

// FetchOSPackages downloads the packages of a task, and installs nothing.
func FetchOSPackages(s *cluster.Survey, m *cluster.Machine, task prepare.Task) engine.Step {
	return engine.Step{
		ID: "download-packages", Title: strings.Replace(task.Title, "Install", "Download", 1),
		Timeout: s.Timeouts.Download, Harmless: true, Interruptible: true,
		Do: func(ctx context.Context) error {
			return engine.WithFix(step.AsRefusal(engine.During(ctx, "the packages to be downloaded", func() error {
				return s.Host(m).GetOSPackages(ctx, m.Managers[0], false, task.Packages)
			})), noPackagesFix)
		},
	}
}

// Prepare does one of the tasks that were planned for the machine, as far as it is still needed.
func Prepare(s *cluster.Survey, j *Facts, m *cluster.Machine, planned prepare.Task) engine.Step {
	var task prepare.Task
	look := func(ctx context.Context) (done bool, err error) {
		tasks, err := tasksNow(ctx, s, j, m, strings.HasPrefix(planned.ID, "containerd"))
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
		ID: planned.ID, Title: planned.Title, Timeout: s.Timeouts.Download, Skippable: true, Disrupts: disrupts, Done: look,
		Do: func(ctx context.Context) error {
			if err := runTask(ctx, s, m, task); err != nil {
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
func tasksNow(ctx context.Context, s *cluster.Survey, j *Facts, m *cluster.Machine, probe bool) (_ []prepare.Task, err error) {
	now := j.State(m)
	if now.Setup, err = j.readSetup(ctx, s, m); err == nil && probe {
		now.Facts, err = s.Host(m).QuickProbe(ctx)
	}
	if err != nil {
		return nil, err
	}
	return prepare.Tasks(now, j.HostTemplate(m)), nil
}

// PrepareProvisioned is for a machine that did not exist when the run was planned.
func PrepareProvisioned(s *cluster.Survey, j *Facts, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "prepare", Title: "Prepare the host", Timeout: s.Timeouts.Download,
		Do: func(ctx context.Context) error {
			for _, task := range j.Preparation(m) {
				engine.Logf(ctx, "%s", task.Title)
				if task.Packages != nil {
					if err := FetchOSPackages(s, m, task).Do(ctx); err != nil {
						return err
					}
				}
				if err := step.Run(ctx, Prepare(s, j, m, task)); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

func runTask(ctx context.Context, s *cluster.Survey, m *cluster.Machine, task prepare.Task) error {
	h := s.Host(m)
	if err := writeFiles(ctx, h, task.Files); err != nil {
		return err
	}
	if task.Packages != nil {
		if err := engine.During(ctx, "the packages to be installed", func() error { return h.GetOSPackages(ctx, m.Managers[0], true, task.Packages) }); err != nil {
			return engine.WithFix(err, noPackagesFix)
		}
	}
	for _, name := range task.Copies {
		content, err := s.Host(s.Facts.APIServers()[0]).Fetch(ctx, name)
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

// writeFiles writes files. The first time that it replaces one, it keeps that beside it.
func writeFiles(ctx context.Context, h host.Host, files []prepare.File) error {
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
func shareNow(ctx context.Context, s *cluster.Survey, j *Facts, m *cluster.Machine, f *host.Facts) (prepare.Share, error) {
	setup, err := j.readSetup(ctx, s, m)
	return j.Share(m, prepare.Host{Setup: setup, Facts: f}), err
}

// AddStaticPods gives a control plane that has joined the static pods that all its peers have.
func AddStaticPods(s *cluster.Survey, j *Facts, m *cluster.Machine) engine.Step {
	var share prepare.Share
	return step.OnHost(s, m, engine.Step{ID: "static-pods", Title: "Add the peers' static pods", Timeout: s.Timeouts.Step, Skippable: true},
		func(ctx context.Context, f *host.Facts) (_ bool, err error) {
			share, err = shareNow(ctx, s, j, m, f)
			return len(share.Pods) == 0, err
		},
		func(ctx context.Context, h host.Host, _ *host.Facts) error { return writeFiles(ctx, h, share.Pods) })
}
