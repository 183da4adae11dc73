package step

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"kwiz/engine"
	"kwiz/engine/redact"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/lists"
)

// Hook runs one of the operator's commands for a machine, or with none for the whole operation.
// The variables are NAME=VALUE, and the machine's own are added.
func Hook(s *cluster.Survey, id string, hook config.Hook, m *cluster.Machine, variables []string) engine.Step {
	return engine.Step{
		ID: id, Title: "Hook: " + redact.Program(hook.Run), Timeout: s.Timeouts.Hook, Skippable: true,
		Do: func(ctx context.Context) error {
			variables := HookVariables(m, variables)
			if result := engine.Result(ctx); result != "" {
				variables = append(slices.Clip(variables), "KWIZ_RESULT="+string(result))
			}
			run := func() error {
				if hook.OnHost {
					return s.Host(m).RunHook(ctx, hook.Run, variables)
				}
				return RunLocal(ctx, s, hook.Run, variables, io.Discard)
			}
			return OperatorCommand(ctx, s, m, hook.Run, func() error {
				return engine.During(ctx, "the hook to finish", run)
			})
		},
	}
}

// HookVariables adds those that describe the machine, unless it is nil.
func HookVariables(m *cluster.Machine, variables []string) []string {
	if m == nil {
		return variables
	}
	own := []string{"KWIZ_NODE=" + m.Name, "KWIZ_ADDRESS=" + m.Address, "KWIZ_ROLES=" + lists.Join(m.Roles, ",")}
	return append(own, variables...)
}

// RunLocal runs a command in the configuration's directory. A cancelled context kills its whole process group.
func RunLocal(ctx context.Context, s *cluster.Survey, command string, variables []string, stdout io.Writer) error {
	out, errs := engine.Output(ctx), engine.Output(ctx)
	defer func() { _, _ = out.Close(), errs.Close() }()
	cmd := exec.CommandContext(ctx, "sh", "-c", `eval "$KWIZ_HOOK"`) // an argument would show its secrets in ps
	dir, file := filepath.Split(s.Facts.Config.Path)
	cmd.Dir, cmd.Env = dir, slices.Concat(os.Environ(), variables, []string{"KWIZ_HOOK=" + command})
	cmd.Stdout, cmd.Stderr = io.MultiWriter(out, stdout), errs
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second // the command may leave a daemon behind, with its output open
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return engine.WithFix(fmt.Errorf("the hook failed: %w", err),
			"Read the hook's output, and check hooks in "+file+".")
	}
	return nil
}
