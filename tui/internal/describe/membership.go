package describe

import (
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/lipgloss"

	"kwiz/engine/event"
	"kwiz/tui/internal/look"
)

// MemberChange is one etcd member before and after a run.
type MemberChange struct {
	Name          string
	Before, After MemberState
	sign          string // as in a diff
}

// MemberState is a member's role and version at one time.
type MemberState struct {
	Words   string
	Version string        // empty where all have the same
	member  *event.Member // nil if it is not a member at that time
}

// MemberChanges lists the present members, then those that join.
func MemberChanges(m event.Membership) (changes []MemberChange) {
	versions := map[string]bool{}
	for _, member := range slices.Concat(m.Before.Members, m.After.Members) {
		versions[member.Version] = true
	}
	delete(versions, "")
	memberState := func(member event.Member) MemberState {
		s := MemberState{Words: role(member), member: &member}
		if len(versions) > 1 {
			s.Version = strings.TrimPrefix(event.Plain(member.Version), "v")
		}
		return s
	}

	joining := slices.Clone(m.After.Members)
	for _, member := range m.Before.Members {
		change := MemberChange{event.Plain(member.Name), memberState(member), MemberState{Words: "removed"}, "-"}
		if i := slices.IndexFunc(joining, func(later event.Member) bool { return later.Name == member.Name }); i >= 0 {
			change.After, change.sign = memberState(joining[i]), " "
			joining = slices.Delete(joining, i, i+1)
		}
		changes = append(changes, change)
	}
	for _, member := range joining {
		change := MemberChange{event.Plain(member.Name), MemberState{Words: "unknown"}, memberState(member), " "}
		if len(m.Before.Members) > 0 { // else etcd did not answer, as before a restore
			change.Before.Words, change.After.Words, change.sign = "", "new "+change.After.Words, "+"
		}
		changes = append(changes, change)
	}
	return changes
}

func role(m event.Member) string {
	switch {
	case m.Learner && !m.Healthy:
		return "learner, down"
	case m.Learner:
		return "learner"
	case !m.Healthy:
		return "down"
	case m.Leader:
		return "leader"
	}
	return "voter"
}

// Margin is the fault tolerance of a set of members, in words.
func Margin(q event.Quorum) string {
	if q.Survives < 0 {
		return "no quorum"
	}
	return "fault tolerance: " + strconv.Itoa(q.Survives)
}

// Membership draws etcd before and after, a member to a row: as two cards, or
// in print and where those do not fit, as a table.
func (p Page) Membership(m *event.Membership) []string {
	if m == nil {
		return nil
	}
	const arrow, signColumns, leastName = " → ", 2, 12
	changes := MemberChanges(*m)
	var before, after []string
	for _, change := range changes {
		before, after = append(before, p.memberState(change.Before)), append(after, p.memberState(change.After))
	}
	before, after = append(before, p.margin(m.Before)), append(after, p.margin(m.After))
	inner := look.Widest(slices.Concat(before, after))

	room := p.Width - 2*(inner+look.BoxColumns) - look.Width(arrow) - signColumns - 1
	if p.Width == look.Unbounded || room < leastName {
		table := [][]string{{p.Strong.Render("etcd"), p.Dim.Render("NOW"), p.Dim.Render("AFTER")}}
		for i, name := range p.memberNames(changes, max(leastName, p.Width-2*(inner+2)-signColumns)) {
			table = append(table, []string{name, before[i], after[i]})
		}
		return look.Columns(table)
	}
	names := append([]string{p.Strong.Render("etcd")}, p.memberNames(changes, room)...)
	arrows := make([]string, len(names))
	arrows[(len(names)-1)/2] = p.Accent.Render(arrow)
	return look.Beside(
		look.Block(names, look.Widest(names)+1, len(names)),
		p.card("Now", before, inner), look.Block(arrows, look.Width(arrow), len(names)), p.card("After", after, inner),
	)
}

// card frames rows, the last of them in its bottom edge.
func (p Page) card(title string, rows []string, inner int) []string {
	last := len(rows) - 1
	card := p.Box(title, false).Draw(rows[:last], inner+look.BoxColumns, last+look.BoxRows)
	edge := strings.Repeat("─", inner-look.Width(rows[last]))
	card[last+1] = p.Dim.Render("╰ ") + rows[last] + p.Dim.Render(" "+edge+"╯")
	return card
}

// memberNames fits the names in width. Long ones first lose the domain that
// they share, which goes into one more row; otherwise that row is empty.
func (p Page) memberNames(changes []MemberChange, width int) (rows []string) {
	var names []string
	for _, change := range changes {
		names = append(names, change.Name)
	}
	var domain, legend string
	if look.Widest(names) > width {
		domain = sharedDomain(names)
	}
	if domain != "" {
		legend = p.Dim.Render("  " + look.Shorten("*"+domain, width))
	}
	for _, change := range changes {
		name := look.Shorten(strings.TrimSuffix(change.Name, domain), width)
		rows = append(rows, p.signStyle(change.sign).Render(change.sign+" "+name))
	}
	return append(rows, legend)
}

// sharedDomain is the longest ending, from a dot on, of all the names that have a domain.
func sharedDomain(names []string) string {
	// A member that has never started goes by its peer URL.
	hasNoDomain := func(name string) bool { return !strings.Contains(name, ".") || strings.Contains(name, "/") }
	names = slices.DeleteFunc(slices.Clone(names), hasNoDomain)
	if len(names) == 0 {
		return ""
	}
	for i, character := range names[0] {
		differs := func(name string) bool { return !strings.HasSuffix(name, names[0][i:]) }
		if character == '.' && !slices.ContainsFunc(names, differs) {
			return names[0][i:]
		}
	}
	return ""
}

func (p Page) memberState(s MemberState) string {
	var text string
	switch m := s.member; {
	case m == nil:
		return p.Dim.Render("  " + s.Words)
	case !m.Healthy:
		text = p.Bad.Render("✗ " + s.Words)
	case m.Learner:
		text = p.Warn.Render("○ " + s.Words)
	case m.Leader:
		text = p.Accent.Bold(true).Render("★ " + s.Words)
	default:
		text = p.Good.Render("●") + " " + s.Words
	}
	if s.Version == "" {
		return text
	}
	return look.Pad(text, look.Width("● new voter")) + " " + p.Dim.Render(s.Version)
}

func (p Page) margin(q event.Quorum) string {
	switch {
	case q.Survives < 0:
		return p.Bad.Render(Margin(q))
	case q.Survives == 0:
		return p.Warn.Render(Margin(q))
	}
	return p.Good.Render(Margin(q))
}

// signStyle is the style of a line of a diff.
func (p Page) signStyle(line string) lipgloss.Style {
	switch {
	case strings.HasPrefix(line, "+"):
		return p.Good
	case strings.HasPrefix(line, "-"):
		return p.Bad
	}
	return p.Text
}
