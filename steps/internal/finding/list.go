package finding

import (
	"fmt"
	"slices"
	"strings"

	"kwiz/engine/event"
	"kwiz/steps/internal/lists"
)

// List collects findings.
type List []event.Finding

// Add adds a finding, unless the list has it.
func (fs *List) Add(k Kind, object, format string, args ...any) {
	f := event.Finding{
		ID: k.ID, Severity: event.Block, Final: k.Weight == Final,
		Object: event.Plain(object), Message: event.Plain(fmt.Sprintf(format, args...)), Fix: k.Fix,
	}
	if k.Weight == Warns {
		f.Severity = event.Warning
	}
	if !slices.Contains(*fs, f) {
		*fs = append(*fs, f)
	}
}

// Merge is Add for what tends to be true of many hosts at once: they share one finding.
func (fs *List) Merge(k Kind, object, format string, args ...any) {
	var one List
	one.Add(k, object, format, args...)
	if i := slices.IndexFunc(*fs, func(f event.Finding) bool { return f.ID == k.ID && f.Message == one[0].Message }); i >= 0 {
		(*fs)[i].Object += ", " + one[0].Object
	} else {
		*fs = append(*fs, one...)
	}
}

// Advise adds what other finds as mere warnings: worth knowing, but not in this request's way.
func (fs *List) Advise(other List) {
	for _, f := range other {
		f.Severity, f.Final = event.Warning, false
		*fs = append(*fs, f)
	}
}

// Some lists the first few of many names.
func Some(names []string) string {
	const shown = 4
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

// MergeOnce is Merge for what may come up several times in a row for one object.
func (fs *List) MergeOnce(k Kind, object, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	for _, f := range *fs {
		if f.ID == k.ID && f.Message == message && slices.Contains(strings.Split(f.Object, ", "), object) {
			return
		}
	}
	fs.Merge(k, object, "%s", message)
}

// MergeDiff has the hosts that differ alike share a finding.
func (fs *List) MergeDiff(item event.Finding, diff []string) {
	for i, line := range diff {
		diff[i] = event.Plain(line)
	}
	item.Diff = strings.Join(diff, "\n")
	if i := slices.IndexFunc(*fs, func(f event.Finding) bool { return f.Message == item.Message && f.Diff == item.Diff }); i >= 0 {
		(*fs)[i].Object += ", " + item.Object
	} else {
		*fs = append(*fs, item)
	}
}

// measured lists the kinds whose messages quote an error or a measurement, and so differ from one read to the next.
var measured = []Kind{
	PeerUnreachable, NodeNotReady, APIUnhealthy, EtcdUnhealthy, StaleMember, LeftBehind, Unchecked,
	ClockSkew, LowDisk, NoRoute, PackagedInstall, BudgetStuck, EvictionDenied, NoRoom,
}

// Key is the same for two findings that tell an operator the same. It is empty for one that passes by itself.
func Key(f event.Finding) string {
	if f.ID == EvictionWaits.ID {
		return ""
	}
	if slices.ContainsFunc(measured, func(k Kind) bool { return k.ID == f.ID }) {
		f.Message = ""
	}
	return fmt.Sprint(f.ID, f.Severity, f.Allowed, f.Object, f.Message, f.Diff)
}

// Omissions is a sentence on the hosts that a run was allowed to go on without, if there are any.
func Omissions(findings []event.Finding) string {
	var hosts []string
	for _, f := range findings {
		if f.ID == LeftBehind.ID && f.Allowed {
			hosts = append(hosts, f.Object)
		}
	}
	if hosts == nil {
		return ""
	}
	return "Left as they were, by --allow left-behind: " + strings.Join(lists.Distinct(hosts), ", ") + "."
}
