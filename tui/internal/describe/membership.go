package describe

import (
	"slices"
	"strings"

	"github.com/charmbracelet/lipgloss"

	"kwiz/engine/event"
	"kwiz/tui/internal/look"
)

// Outcome is what becomes of one of etcd's members.
type Fate struct {
	Name          string
	Before, After Standing
	sign          string // as in a diff
}

// Standing is a member's place in one state of etcd.
type Standing struct {
	Words   string
	Version string        // empty where all have the same
	member  *event.Member // nil if it is none then
}

// Fates lists the members as they are, then those that join.
func Fates(m event.Membership) (fates []Fate) {
	versions := map[string]bool{}
	for _, member := range slices.Concat(m.Before.Members, m.After.Members) {
		versions[member.Version] = true
	}
	delete(versions, "")
	standing := func(member event.Member) Standing {
		s := Standing{Words: place(member), member: &member}
		if len(versions) > 1 {
			s.Version = strings.TrimPrefix(event.Plain(member.Version), "v")
		}
		return s
	}

	joining := slices.Clone(m.After.Members)
	for _, member := range m.Before.Members {
		fate := Fate{event.Plain(member.Name), standing(member), Standing{Words: "leaves"}, "-"}
		if i := slices.IndexFunc(joining, func(later event.Member) bool { return later.Name == member.Name }); i >= 0 {
			fate.After, fate.sign = standing(joining[i]), " "
			joining = slices.Delete(joining, i, i+1)
		}
		fates = append(fates, fate)
	}
	for _, member := range joining {
		fate := Fate{event.Plain(member.Name), Standing{Words: "unknown"}, standing(member), " "}
		if len(m.Before.Members) > 0 { // else etcd did not answer, as before a restore
			fate.Before.Words, fate.After.Words, fate.sign = "", "new "+fate.After.Words, "+"
		}
		fates = append(fates, fate)
	}
	return fates
}

func place(m event.Member) string {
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

// Margin says how many further failures a set of members survives.
func Margin(q event.Quorum) string {
	switch {
	case q.Survives < 0:
		return "no quorum"
	case q.Survives == 0:
		return "survives no failure"
	}
	return "survives " + look.Count(q.Survives, "failure")
}

// Membership draws etcd before and after, a member to a row: as two cards, or
// in print and where those do not fit, as a table.
func (p Page) Membership(m *event.Membership) []string {
	if m == nil {
		return nil
	}
	const arrow, signColumns, leastName = " → ", 2, 12
	fates := Fates(*m)
	var before, after []string
	for _, fate := range fates {
		before, after = append(before, p.standing(fate.Before)), append(after, p.standing(fate.After))
	}
	before, after = append(before, p.margin(m.Before)), append(after, p.margin(m.After))
	inner := look.Widest(slices.Concat(before, after))

	room := p.Width - 2*(inner+look.BoxColumns) - look.Width(arrow) - signColumns - 1
	if p.Width == look.Unbounded || room < leastName {
		table := [][]string{{p.Strong.Render("etcd"), p.Dim.Render("NOW"), p.Dim.Render("AFTER")}}
		for i, name := range p.memberNames(fates, max(leastName, p.Width-2*(inner+2)-signColumns)) {
			table = append(table, []string{name, before[i], after[i]})
		}
		return look.Columns(table)
	}
	names := append([]string{p.Strong.Render("etcd")}, p.memberNames(fates, room)...)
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
	card[last+1] = p.Dim.Render("╰ ") + rows[last] + p.Dim.Render(" "+strings.Repeat("─", inner-look.Width(rows[last]))+"╯")
	return card
}

// memberNames fits the names in width. Long ones first lose the domain that
// they share, which goes into one more row; otherwise that row is empty.
func (p Page) memberNames(fates []Fate, width int) (rows []string) {
	var names []string
	for _, fate := range fates {
		names = append(names, fate.Name)
	}
	var domain, legend string
	if look.Widest(names) > width {
		domain = sharedDomain(names)
	}
	if domain != "" {
		legend = p.Dim.Render("  " + look.Shorten("*"+domain, width))
	}
	for _, fate := range fates {
		rows = append(rows, p.signStyle(fate.sign).Render(fate.sign+" "+look.Shorten(strings.TrimSuffix(fate.Name, domain), width)))
	}
	return append(rows, legend)
}

// sharedDomain is the longest ending, from a dot on, of all the names that have a domain.
func sharedDomain(names []string) string {
	// A member that has never started goes by its peer URL.
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.Contains(name, ".") || strings.Contains(name, "/") })
	if len(names) == 0 {
		return ""
	}
	for i, character := range names[0] {
		if domain := names[0][i:]; character == '.' && !slices.ContainsFunc(names, func(name string) bool { return !strings.HasSuffix(name, domain) }) {
			return domain
		}
	}
	return ""
}

func (p Page) standing(s Standing) string {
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
	style := p.Good
	switch {
	case q.Survives < 0:
		style = p.Bad
	case q.Survives == 0:
		style = p.Warn
	}
	return style.Render(Margin(q))
}

// signStyle suits a line that begins as those of a diff do.
func (p Page) signStyle(line string) lipgloss.Style {
	switch {
	case strings.HasPrefix(line, "+"):
		return p.Good
	case strings.HasPrefix(line, "-"):
		return p.Bad
	}
	return p.Text
}
