package steps

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"al.essio.dev/pkg/shellescape"

	"kwiz/engine/journal"
)

// Args spells the request as arguments of kwiz.
func (r Request) Args() []string {
	args := strings.Fields(string(r.Operation))
	add := func(given bool, words ...string) {
		if given {
			args = append(args, words...)
		}
	}
	flag := func(name, value string) { args = append(args, FlagArgs(name, value)...) }
	add(r.Operation != Upgrade, r.Names...)
	add(true, r.SANs...)
	add(r.Run != "", r.Run)
	add(r.Abort, "--abort")
	add(r.Version != "", r.Version)
	add(r.File != "", r.File)
	add(r.Operation == Upgrade && len(r.Names) > 0, "--nodes", strings.Join(r.Names, ","))
	add(len(r.Via) > 0, "--via", strings.Join(r.Via, ","))
	flag("--run", r.Command)
	flag("--max-unavailable", r.Pace.MaxUnavailable)
	add(r.Pace.Canary != 0, "--canary", r.Pace.Canary.String())
	add(r.Dead, "--dead")
	flag("--endpoint", r.Endpoint)
	flag("--selector", r.Selector)
	flag("--address", r.Address)
	for _, role := range r.Roles {
		add(true, "--role", string(role))
	}
	args = append(args, r.Create.args()...)
	d := r.Drain
	add(d.Force, "--force")
	add(d.DeleteEmptyDirData, "--delete-emptydir-data")
	add(d.RefuseDaemonSets, "--ignore-daemonsets=false")
	add(d.DisableEviction, "--disable-eviction")
	if d.GracePeriod != nil {
		add(true, "--grace-period", strconv.Itoa(*d.GracePeriod))
	}
	flag("--pod-selector", d.PodSelector)
	add(d.Timeout != 0, "--timeout", d.Timeout.String())
	add(d.DeleteAfter != 0, "--delete-after", d.DeleteAfter.String())
	add(d.SkipWaitForDelete != 0, "--skip-wait-for-delete-timeout", strconv.Itoa(d.SkipWaitForDelete))
	add(d.ChunkSize != 0, "--chunk-size", strconv.FormatInt(d.ChunkSize, 10))
	add(len(r.Allow) > 0, "--allow", strings.Join(r.Allow, ","))
	flag("--ticket", r.Ticket)
	return args
}

// FlagArgs spells a flag with its value, or nothing if that is empty.
// A value that begins with a dash is joined to its flag, or kwiz would refuse it.
func FlagArgs(flag, value string) []string {
	if value == "" {
		return nil
	}
	if first, _ := utf8.DecodeRuneInString(strings.TrimSpace(value)); unicode.Is(unicode.Pd, first) {
		return []string{flag + "=" + value}
	}
	return []string{flag, value}
}

func (r Request) title() string {
	if r.Operation == Upgrade {
		return "upgrade " + r.Version
	}
	return strings.TrimSpace(fmt.Sprintf("%s %s%s%s%s", r.Operation, strings.Join(slices.Concat(r.Names, r.SANs), " "), r.Selector, r.Version, r.File[strings.LastIndexByte(r.File, '/')+1:]))
}

// RequestOf is what a recorded run was asked for.
func (c *Cluster) RequestOf(run string) (Request, error) {
	found, err := journal.Find(c.options.JournalDir, run)
	if err != nil {
		return Request{}, err
	}
	return recorded(found)
}

// Command is the shell command that carries out r without questions.
func (c *Cluster) Command(r Request) string {
	args := r.Args()
	for i := range when(c.options.Served, args...) {
		args[i] = shellescape.Quote(args[i]) // ssh joins them, and the server splits them again
	}
	command := shellescape.QuoteCommand(slices.Concat(c.options.Invocation, args, []string{"--yes"}))
	return c.Redactor().Command(command)
}
