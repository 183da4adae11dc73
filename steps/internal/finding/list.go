package finding

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/lists"
)

// List collects findings.
type List []event.Finding

// New makes a finding of this kind.
func (k Kind) New(object, format string, args ...any) event.Finding {
	f := event.Finding{
		ID: k.ID, Severity: event.Block, Final: k.Weight == Final,
		Object: event.Plain(object), Message: event.Plain(fmt.Sprintf(format, args...)), Fix: k.fixFor(object),
	}
	if k.Weight == Warns {
		f.Severity = event.Warning
	}
	return f
}

// CausedBy prefers the fix that the error comes with, which is closer to the cause.
func (k Kind) CausedBy(err error) Kind {
	k.Fix = cmp.Or(engine.FixFor(err), k.Fix)
	return k
}

var hostName = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]*$`)

// fixFor names the object in the fix if it is one host. "etcd" is the whole etcd cluster.
func (k Kind) fixFor(object string) string {
	if object == "etcd" || !hostName.MatchString(object) {
		object = ""
	}
	return k.On(object).Fix
}

// Add adds a finding, unless the list has it.
func (fs *List) Add(k Kind, object, format string, args ...any) {
	if f := k.New(object, format, args...); !slices.Contains(*fs, f) {
		*fs = append(*fs, f)
	}
}

// Merge is Add for what tends to be true of many hosts at once: they share one finding.
func (fs *List) Merge(k Kind, object, format string, args ...any) {
	fs.MergeDiff(k.New(object, format, args...), nil)
}

// MergeDiff is Merge for a finding with a diff. Only the hosts with the same diff share it.
func (fs *List) MergeDiff(item event.Finding, diff []string) {
	item.Diff = strings.Join(lists.Map(diff, event.Plain), "\n")
	i := slices.IndexFunc(*fs, func(f event.Finding) bool {
		return f.ID == item.ID && f.Message == item.Message && f.Diff == item.Diff
	})
	if i < 0 {
		*fs = append(*fs, item)
	} else if !slices.Contains(strings.Split((*fs)[i].Object, ", "), item.Object) {
		(*fs)[i].Object += ", " + item.Object
		(*fs)[i].Fix = sharedFix(item)
	}
}

// sharedFix is the fix of a finding without its host's name, for when several hosts share the finding.
func sharedFix(f event.Finding) string {
	for _, k := range Kinds {
		if k.ID == f.ID && k.fixFor(f.Object) == f.Fix {
			return k.On("").Fix
		}
	}
	return f.Fix
}

// Advise adds other findings as warnings: they are worth knowing, but do not block this request.
func (fs *List) Advise(other List) {
	for _, f := range other {
		f.Severity, f.Final = event.Warning, false
		*fs = append(*fs, f)
	}
}

// Some lists the first few of many names.
func Some(names []string) string {
	const shown = 4
	if len(names) > shown+1 { // "and 1 more" is no shorter than the name
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

// Nodes is "Node w1", or "Nodes w1, w2" with the first few of many names.
func Nodes(names []string) string {
	if len(names) == 1 {
		return "Node " + names[0]
	}
	return "Nodes " + Some(names)
}

// measured lists the kinds whose messages quote an error or a measurement, and so differ from one read to the next.
var measured = []Kind{
	WritesLost,
	PeerUnreachable, NodeNotReady, APIUnhealthy, EtcdUnhealthy, StaleMember, LeftBehind, Unchecked,
	ClockSkew, LowDisk, NoRoute, PackagedInstall, PDBStuck, EvictionDenied, NoRoom, NotReplaced,
	KubeletFlag, SettingRefused, EtcdFloor, EndpointDown, BusyMount,
}

// Key is equal for two findings that tell an operator the same. It is empty for a finding that ends by itself,
// or that follows pods as they come and go.
func Key(f event.Finding) string {
	if f.ID == EvictionWaits.ID || f.ID == DropsRequests.ID {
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
	return "Skipped, because left-behind was overridden: " + strings.Join(lists.Distinct(hosts), ", ") + "."
}
