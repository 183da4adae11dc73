package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/spf13/cobra"

	"kwiz/engine/event"
	"kwiz/engine/textfile"
	"kwiz/steps"
	"kwiz/steps/op"
	"kwiz/tui"
)

func (a *app) configViewCommand() *cobra.Command {
	return &cobra.Command{
		Use: "view", Short: "Print kubeadm-config and kubelet-config",
		Example: "  kwiz config view > cluster.yaml", Args: cobra.NoArgs,
		RunE: a.report(func(ctx context.Context, c *steps.Cluster, _ []string) error {
			settings, err := c.Settings(ctx)
			if err != nil {
				return err
			}
			a.judge(settings.Findings)
			return a.print(settings, func() error {
				if len(settings.Findings) > 0 { // standard output may be a file that is applied later
					return a.onStderr().Findings(settings.Findings)
				}
				return a.terminal.YAML(settings.YAML())
			})
		}),
	}
}

// onStderr is the terminal for messages, where standard output is for data.
func (a *app) onStderr() tui.Terminal {
	t := a.terminal
	t.Out = a.stderr
	return t
}

func (a *app) configDiffCommand() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use: "diff", Short: "Show where the hosts differ from kubeadm-config and kubelet-config",
		Example: "  kwiz config diff\n  kwiz config diff -f audit.yaml", Args: cobra.NoArgs,
		RunE: a.report(func(ctx context.Context, c *steps.Cluster, _ []string) error {
			drift, err := c.Drift(ctx, file)
			if err != nil {
				return failed(err)
			}
			a.judge(drift.Findings)
			return a.print(drift, func() error { return a.terminal.Drift(drift) })
		}),
	}
	cmd.Flags().StringVarP(&file, "filename", "f", "",
		"compare with the configuration after the changes in this `FILE`")
	return cmd
}

// configEditCommand is kwiz config apply for a file that the operator's editor writes.
func (a *app) configEditCommand() *cobra.Command {
	r := steps.ApplyFile(op.Request{}, "")
	cmd := &cobra.Command{
		Use: "edit", Short: "Edit kubeadm-config and kubelet-config in $EDITOR, then review and roll out",
		Example: "  EDITOR=nano kwiz config edit", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.operateWith(cmd.Context(), r, a.editSettings)
		},
	}
	for _, p := range r.Params() {
		if p.Kind != op.LocalFile {
			p.AddTo(cmd.Flags())
		}
	}
	return cmd
}

var errNothingAsked = errors.New("nothing was asked for")

// editSettings keeps the edited file, since a resume or a second try needs it.
func (a *app) editSettings(ctx context.Context, c *steps.Cluster, r op.Request) (op.Request, error) {
	a.askOnTerminal(c)
	defer c.AskWith(nil) // the wizard asks by itself
	settings, err := c.Settings(ctx)
	if a.judge(settings.Findings); err != nil || len(settings.Findings) > 0 {
		return r, cmp.Or(err, a.onStderr().Findings(settings.Findings), errNothingAsked)
	}
	file, err := a.saveDraft(settings.YAML())
	if err != nil {
		return r, failed(err)
	}
	editor := cmp.Or(os.Getenv("KUBE_EDITOR"), os.Getenv("EDITOR"), os.Getenv("VISUAL"), "vi")
	edit := exec.Command("sh", "-c", editor+` "$1"`, "editor", file) // it has the terminal, and gets its Ctrl-C
	edit.Stdin, edit.Stdout, edit.Stderr = a.terminal.In, os.Stdout, os.Stderr
	if a.json {
		edit.Stdout = os.Stderr
	}
	if err := edit.Run(); err != nil {
		return r, failed(fmt.Errorf("the editor has failed, so nothing was changed: %w; the file is %s", err, file))
	}
	if text, _ := textfile.Read(file, 1<<20); text == settings.YAML() && len(r.Values(isCopy)) == 0 {
		_, _ = fmt.Fprintln(a.stderr, "kwiz: the file is unchanged; nothing to do")
		return r, cmp.Or(os.Remove(file), errNothingAsked)
	}
	_, _ = fmt.Fprintln(a.stderr, "kwiz: your edit is saved in", event.Plain(file))
	return steps.ApplyFile(r, file), nil
}

func isCopy(k op.Kind) bool { return k == op.CopiedFiles }

func (a *app) saveDraft(text string) (string, error) {
	dir, err := a.findStateDir()
	if err != nil {
		return "", err
	}
	dir = filepath.Join(dir, "edits")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(dir, "config-*.yaml")
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(text)
	return file.Name(), errors.Join(err, file.Close())
}
