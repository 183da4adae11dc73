package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/cpuguy83/go-md2man/v2/md2man"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var update = flag.Bool("update", false, "write docs/kwiz.1 anew")

// documented lists a command and those below it, without demo's copies.
func documented(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		if cmd.Name() != "demo" {
			all = append(all, documented(sub)...)
		}
	}
	return all
}

const manPageEnd = `
# EXIT STATUS

**0**
: Done, nothing to do, or a dry run that nothing blocks.

**1**
: Failed. Where changes began, kwiz resume continues.

**2**
: Bad usage or configuration.

**3**
: Refused by a check. The cluster is unchanged.

**130**
: Interrupted at a safe point.

# SEE ALSO

The manual, in share/doc/kwiz beside this page's own share folder.
`

func TestTheManPageSaysWhatTheHelpDoes(t *testing.T) {
	var page strings.Builder
	text := strings.NewReplacer("[", `\[`, "_", `\_`, "*", `\*`, "~", `\~`).Replace
	page.WriteString("kwiz 1\n======\n\n# NAME\n\nkwiz - a wizard for the risky days of a kubeadm cluster\n\n# DESCRIPTION\n\n")
	for i, cmd := range documented(new(app).commands()) {
		if cmd.HasParent() && (cmd.Parent().Name() == "completion" || cmd.HasSubCommands() && cmd.Name() != "demo" && cmd.Name() != "completion") {
			continue
		}
		about := cmd.Long
		if about == "" || cmd.Name() == "completion" {
			about = cmd.Short + "."
		}
		if i > 0 {
			fmt.Fprintf(&page, "## %s\n\n", text(strings.TrimSuffix(cmd.UseLine(), " [flags]")))
		}
		fmt.Fprintf(&page, "%s\n\n```\n%s\n```\n\n", text(about), cmd.Example)
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			value, usage := pflag.UnquoteUsage(f)
			fmt.Fprintf(&page, "**%s** %s\n: %s\n\n", strings.TrimPrefix("-"+f.Shorthand+", --"+f.Name, "-, "), text(value), text(usage))
		})
		if i == 0 {
			page.WriteString("# COMMANDS\n\n")
		}
	}
	const path = "../../docs/kwiz.1"
	want := md2man.Render([]byte(page.String() + manPageEnd))
	if *update {
		must(t, os.WriteFile(path, want, 0o644))
	}
	if got, _ := os.ReadFile(path); string(got) != string(want) {
		t.Error("docs/kwiz.1 is out of date: run go test ./cmd/kwiz -run ManPage -update")
	}
}

var (
	codeBlock   = regexp.MustCompile("(?s)```.*?```")
	commandLine = regexp.MustCompile(`(?m)^\s*(?:\$ |bin/)?kwiz\b( [^#>&|\n]*)?(?:$|[#>&|])`)
	shellWord   = regexp.MustCompile(`'[^']*'|\S+`)
)

// examples are the commands in every help, and in the manual's blocks of code.
func examples(t *testing.T) (lines []string) {
	var blocks []string
	for _, cmd := range documented(new(app).commands()) {
		if blocks = append(blocks, cmd.Example); !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s --help has no example", cmd.CommandPath())
		}
	}
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		must(t, err)
		blocks = append(blocks, codeBlock.FindAllString(string(text), -1)...)
	}
	for _, found := range commandLine.FindAllStringSubmatch(strings.Join(blocks, "\n"), -1) {
		if line := strings.TrimSpace(found[1]); !strings.HasPrefix(line, "·") { // a screen's title
			lines = append(lines, line)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(lines)))
}

// onlyParsed would connect to a host, or need a terminal, a signal or a run under way.
var onlyParsed = regexp.MustCompile(`^(|demo|attach|config edit|-c \S+|-i .*|init --from .*|(demo )?serve .*)$`)

// inPractice gives the examples the practice cluster's addresses. It has neither pools nor hosts of etcd alone.
var inPractice = strings.NewReplacer("e4 --address 192.0.2.34", "w4 --address 10.77.0.24", "192.0.2.", "10.77.0.", " e1", " w1", "pool=a", "kubernetes.io/hostname=w1", "RUN", "last",
	`"$(cat ~/.ssh/id_ed25519.pub)"`, "'"+practiceKey.Recipient().String()+"'", "~/.ssh/id_ed25519", "key.txt", "backup create -", "backup create - --plaintext")

var practiceKey, _ = age.GenerateX25519Identity()

// TestTheManualsCommandsRun wants a plan or a finding of each, as a dry run on the practice cluster.
func TestTheManualsCommandsRun(t *testing.T) {
	d := newDesk(t)
	testdata, err := filepath.Abs("../../testdata")
	must(t, err)
	must(t, os.Symlink(testdata, filepath.Join(d.dir, "testdata")))
	for name, text := range map[string]string{
		"hosts.ini": "[kube_control_plane]\ncp1\n", "inventory/prod/hosts.ini": "[kube_control_plane]\ncp1\n",
		"changes.yaml": "kind: KubeletConfiguration\nmaxPods: 150\n", "audit.yaml": "kind: ClusterConfiguration\n",
		"policy.yaml": "kind: Policy\n", "key.txt": practiceKey.String(),
		"cni.yaml": "apiVersion: v1\nkind: Namespace\nmetadata: {name: cni}\n",
	} {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(d.dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(d.dir, name), []byte(text), 0o600))
	}
	must(t, os.Symlink("testdata/journal/v1/upgrade.jsonl", filepath.Join(d.dir, "upgrade.jsonl")))
	d.exits(0, d.kwiz("demo --pace 0 etcd snapshot prod.db --yes"))
	d.exits(0, d.kwiz("demo --pace 0 backup create prod.tar.age --yes --recipient "+practiceKey.Recipient().String()))

	for _, line := range examples(t) {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			args := shellWord.FindAllString(inPractice.Replace(line), -1)
			for i := range args {
				args[i] = strings.Trim(args[i], "'")
			}
			cmd, rest, err := new(app).commands().Find(args)
			must(t, err)
			must(t, cmd.ParseFlags(rest))
			if must(t, cmd.ValidateArgs(cmd.Flags().Args())); onlyParsed.MatchString(line) {
				return
			}
			if !slices.Contains([]string{"demo", "init", "completion"}, args[0]) {
				args = append([]string{"demo", "--pace=0"}, args...)
			}
			out, err := d.command("kwiz", append(args, "--dry-run")...).CombinedOutput()
			if status := exitStatus(t, err); status != 0 && status != 3 {
				t.Errorf("it exits %d:\n%s", status, out)
			}
		})
	}
}
