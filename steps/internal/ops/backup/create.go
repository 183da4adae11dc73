// Package backup has kwiz backup create, and opens and verifies the files for all that read them.
package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"filippo.io/age"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/localfile"
	"kwiz/steps/config"
	"kwiz/steps/internal/archive"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// Options are those of kwiz backup create.
type Options struct {
	File       string   `json:"file,omitempty"` // by default a new one in backup.directory
	Recipients []string `json:"recipients,omitempty"`
	Plaintext  bool     `json:"plaintext,omitempty"`
}

// Facts is the hosts' files, and the state of the file to write.
type Facts struct {
	Hosts  []archive.Host
	Unread map[string]error
	Exists bool
}

// Create saves all that a new control plane needs.
var Create = &op.Spec[Options, Facts]{
	Info: op.Info{
		Name:  "backup create",
		Short: "Save etcd, the CAs, the keys and the control planes' files in one encrypted file",
		Long: "Save all that kwiz recover needs to rebuild the control planes on blank hosts.\n" +
			"FILE may be - for standard output. Without FILE, the backup goes to backup.directory.",
		Example: "  kwiz backup create prod.tar.age --recipient \"$(cat ~/.ssh/id_ed25519.pub)\"\n" +
			"  kwiz backup create - --plaintext > prod.tar",
		Menu: op.Menu{
			Group: "Cluster", Key: "B", Title: "Create a backup",
			Summary: "Saves all that it takes to rebuild the control planes.",
			Points: []string{
				"The file has etcd's data, the CAs, the keys and the static pods.",
				"The file is encrypted to age or SSH public keys.",
				"Nothing in the cluster changes.",
			},
		},
		Lock: op.ReadOnly, Resume: op.Never, Sessions: true,
	},
	Params: func(o *Options) []op.Param {
		return []op.Param{
			{Arg: "[FILE]", Value: &o.File, Kind: op.NewBackup},
			{
				Flag: "recipient", Value: &o.Recipients, Kind: op.PublicKeys,
				Usage: "encrypt to this age or SSH public `KEY` (default backup.recipients)",
			},
			{Flag: "plaintext", Value: &o.Plaintext, Session: true, Usage: "do not encrypt the backup"},
		}
	},
	Form:     form,
	Validate: validate,
	Gather:   gather,
	Check:    checkCreate,
	Plan:     plan,
}

func form(o *Options, cfg *config.Config) []op.Field {
	file := op.Field{Value: &o.File, Label: "File", Help: "a path on this machine", Hint: "one in backup.directory"}
	if cfg.Backup.Directory == "" {
		file.Hint, file.Missing = "such as backup.tar.age", "the backup's file"
	}
	key := op.Field{Value: &o.Recipients, Label: "Recipient", Help: "an age public key", Hint: "backup.recipients"}
	if len(cfg.Backup.Recipients) == 0 {
		key.Hint = "age1…"
	}
	return []op.Field{file, key, {Value: &o.Plaintext, Label: "Plaintext", Hint: "do not encrypt the backup"}}
}

func validate(o Options, cfg *config.Config) error {
	switch {
	case o.File == "" && cfg.Backup.Directory == "":
		return errors.New("name the backup's file, or set backup.directory in the configuration")
	case o.Plaintext && len(o.Recipients) > 0:
		return errors.New("give either --recipient or --plaintext")
	}
	recipients, err := o.recipients(cfg)
	if err != nil {
		return fmt.Errorf("--recipient: %w", err)
	} else if len(recipients) == 0 && !o.Plaintext {
		return errors.New("a backup holds every key and Secret: " +
			"give --recipient, set backup.recipients in the configuration, or pass --plaintext")
	}
	return nil
}

func (o Options) recipients(cfg *config.Config) ([]age.Recipient, error) {
	if len(o.Recipients) > 0 || o.Plaintext {
		return archive.ParseRecipients(o.Recipients...)
	}
	return archive.ParseRecipients(cfg.Backup.Recipients...)
}

func gather(ctx context.Context, e *op.Env, o Options) (b Facts, err error) {
	if o.File == op.Stdout && e.Stdout == nil {
		return b, op.Usagef("only the command line can send a backup to standard output")
	}
	if o.File != op.Stdout {
		if info, err := os.Stat(o.File); err == nil && !info.Mode().IsRegular() {
			return b, op.Usagef("%s is not a file", o.File)
		}
		b.Exists = localfile.Exists(o.File)
	}
	s := e.Read(ctx, e.Config.WithRole(config.Etcd)...)
	if fs := check.ReachEtcd(s.Facts); event.Blocked(fs) {
		return b, op.Refusal(fs)
	}
	b.Hosts, b.Unread, err = step.ReadForBackup(ctx, s)
	return b, err
}

func checkCreate(f *cluster.Facts, o Options, b Facts) finding.List {
	fs := slices.Concat(check.ReachEtcd(f), check.EtcdWarnings(f))
	if b.Exists {
		fs.Add(finding.FileExists, o.File, "a file with this name exists")
	}
	if err := f.ReadError(); err != nil {
		fs.Add(finding.IncompleteBackup, f.Config.Name, "the API cannot be read, so the data may be damaged: %v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(b.Unread)) {
		fs.Add(finding.IncompleteBackup, name, "the host's files cannot be read: %v", b.Unread[name])
	}
	fs.Advise(CheckHosts(b.Hosts)) // what there is, is worth saving
	return fs
}

// isGood reports whether the backup may take the place of older ones.
func (b Facts) isGood(f *cluster.Facts) bool {
	isMember := func(h archive.Host) bool { return h.Member != nil }
	hasMember := slices.ContainsFunc(b.Hosts, isMember) || len(f.Config.WithRole(config.Etcd)) == 0
	return f.ReadError() == nil && f.Etcd.HasQuorum() && hasMember && !event.Blocked(CheckHosts(b.Hosts))
}

func plan(e *op.Env, o Options, b Facts) op.Plan {
	s, settings := e.Survey, e.Config.Backup
	recipients, _ := o.recipients(e.Config) // they have been validated
	write := func(ctx context.Context, out io.Writer, progress *engine.Transfer) error {
		return step.WriteBackup(ctx, s, out, progress, archive.Backup{Hosts: b.Hosts}, recipients)
	}
	save := engine.Step{
		ID: "backup", Title: "Write the backup", Timeout: s.Timeouts.Snapshot, Harmless: true, Interruptible: true,
		Do: func(ctx context.Context) error {
			file := o.File
			if file == op.Stdout {
				return stream(ctx, e.Stdout, write)
			}
			if file == "" {
				file = newFile(e.Config, len(recipients) > 0)
			}
			return step.Save(ctx, file, b.Exists, func(out io.Writer, progress *engine.Transfer) error {
				return write(ctx, out, progress)
			})
		},
	}
	steps := []engine.Step{save}
	change := event.Change{Object: "File " + filepath.Base(o.File), To: "a backup, not encrypted"}
	next := "Keep the backup in secure storage: it contains every key and Secret."
	if len(recipients) > 0 {
		change.To = "a backup, encrypted to " + op.Count(len(recipients), "recipient")
		next = "Test your private key with `kwiz backup verify FILE --identity KEY`."
	}
	switch {
	case b.Exists:
		change.From = "its current content"
	case o.File == op.Stdout:
		change.Object = "Standard output"
	case o.File == "":
		if change.Object = "A new file in backup.directory"; b.isGood(s.Facts) {
			steps = append(steps, prune(e.Config, settings.Keep))
		}
	}
	return op.Plan{
		Stages:  []op.Stage{op.Once("backup", "Back up", op.LocalLane, steps...)},
		Preview: event.Preview{Summary: []event.Change{change}},
		Next:    []string{next},
	}
}

// stream does not try again once it has begun: what has been sent cannot be taken back.
func stream(ctx context.Context, out io.Writer, write func(context.Context, io.Writer, *engine.Transfer) error) error {
	progress := engine.NewTransfer(ctx, "standard output", event.Saving, 0)
	err := write(ctx, out, progress)
	if err != nil && progress.Bytes() > 0 {
		return engine.WithFix(errors.New("the backup on standard output is incomplete: "+err.Error()),
			"Discard the output, and run the command again.")
	} else if err == nil {
		progress.Finish(event.Saved)
	}
	return err
}
