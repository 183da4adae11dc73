package wizard

import (
	"slices"
	"strings"
	"time"

	"kwiz/engine/event"
	"kwiz/steps"
	"kwiz/steps/op"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
)

// wide is the width from which boxes go beside each other rather than below.
const wide = 140

// Draw goes from top to bottom: a run, the findings, the nodes, etcd, and with room to spare the selected node.
func (o *overview) Draw(f screen.Frame) screen.View {
	f.Reword, f.Health = o.reword(op.Request{}), true
	banner := o.drawRun(f)
	room := f.Height - len(banner)

	members := f.Members(o.status.Etcd, f.Now)
	etcdHeight := look.BoxRows + min(max(len(members), 2), room/3)
	nodesWant := o.nodes.height(f, o.status)
	most := max(room/3, room-etcdHeight-nodesWant)
	if o.focus == findingsPane {
		most = max(most, room-etcdHeight-look.BoxRows-2)
	}
	findings := o.drawFindings(f, most)
	nodesHeight := room - len(findings) - etcdHeight

	const leastPreview = 12
	var preview []string
	if spare := nodesHeight - nodesWant; spare >= leastPreview && o.selected().Name != "" {
		nodesHeight, preview = nodesWant, o.drawPreview(f, spare)
	} else {
		o.preview.stop()
	}
	return screen.View{
		Title: "Overview", Corner: o.drawFreshness(f), Vitals: o.vitals(f),
		Body: slices.Concat(banner, findings, o.drawNodes(f, nodesHeight), o.drawEtcd(f, members, etcdHeight), preview),
	}
}

func (o *overview) drawFreshness(f screen.Frame) string {
	switch s := o.status; {
	case s.Surveys == 0:
		return f.Spinner(f.Now) + " reading hosts"
	case !s.NodesLost.IsZero():
		return f.Bad.Bold(true).Render("✗ API unreachable for " + look.Age(f.Now.Sub(s.NodesLost)))
	case s.Unreadable:
		return f.Bad.Bold(true).Render("✗ cluster unreachable")
	}
	return f.Dim.Render("live view")
}

func (o *overview) drawRun(f screen.Frame) []string {
	var text, offer string
	style := f.Accent
	switch local, locked := o.openRun, o.status.Run; {
	case local != nil && local.run.Live:
		text, offer = runningText(local.run.Title, local.run.Header.Operator, f.Now.Sub(local.run.Started)), "attach"
	case locked != nil:
		text = runningText(locked.Title, locked.Operator, f.Now.Sub(locked.Since))
	case local != nil:
		text, offer, style = "■ Unfinished: "+local.run.Title+" ("+local.run.State()+")", "resume or abort", f.Warn
	default:
		return nil
	}
	if offer != "" {
		offer = f.Hint("o", offer) + " "
	}
	return []string{look.Spread(" "+style.Bold(true).Render(event.Plain(text)), offer, f.Width)}
}

func runningText(title, operator string, since time.Duration) string {
	return "▸ Running for " + look.Age(since) + ": " + title + ", by " + describe.Person(operator)
}

// drawFindings takes at most so many rows, and none without findings.
func (o *overview) drawFindings(f screen.Frame, most int) []string {
	if waits := o.waits(f); len(waits) > 0 && o.status.Surveying {
		return f.Box("Logging in", false).Draw(waits[1:], f.Width, min(most, len(waits)-1+look.BoxRows))
	}
	findings, focused := o.findings(), o.focus == findingsPane
	if len(findings) == 0 {
		if focused {
			o.focus = nodesPane
		}
		return nil
	}
	o.finding = min(o.finding, len(findings)-1)

	// As many as fit are in full: all of them, the selected one, or none.
	page, room := f.Inside(f.Width), most-look.BoxRows
	rows, first, last := o.findingRows(page, findings, func(int) bool { return len(findings) <= room })
	box := f.Box("Findings", focused)
	box.Note = f.FindingTotal(findings)
	if len(rows) > room {
		rows, first, last = o.findingRows(page, findings, func(i int) bool { return i == o.finding })
		if hidesOthers := len(findings) > 1 && last-first+min(3, len(findings)) > room; hidesOthers && !focused {
			rows, first, last = o.findingRows(page, findings, func(int) bool { return false })
		}
		if !focused {
			box.Note += "  " + f.Hint("shift+tab", "details")
		}
	}
	for _, key := range o.fixKeys(findings[o.finding], nil) {
		box.Foot = f.Hint("f", key.Help)
	}
	height := min(most, len(rows)+look.BoxRows)
	o.scrolls[findingsPane].Reveal(first, last, height)
	return o.scrolls[findingsPane].Draw(f.Theme, box, rows, f.Width, height)
}

// findingRows also says which rows are the selected finding's.
func (o *overview) findingRows(page describe.Page, findings []event.Finding, inFull func(int) bool,
) (rows []string, first, last int) {
	for i, finding := range findings {
		cursor := ""
		if i == o.finding && o.focus == findingsPane {
			cursor = page.Accent.Bold(true).Render("❯ ")
		}
		own := []string{page.FindingLine(finding)}
		if inFull(i) {
			own = page.Finding(cursor+page.Severity(finding), finding)
		}
		if i == o.finding {
			first, last = len(rows), len(rows)+len(own)-1
		}
		rows = append(rows, own...)
	}
	return rows, first, last
}

func (o *overview) drawNodes(f screen.Frame, height int) []string {
	s := o.status
	box := f.Box(o.nodes.title(f, s), o.focus == nodesPane)
	box.Note = f.Dim.Render(look.Dotted(event.Plain(s.Version), age("SSH checked", s.HostsRead, f.Now)))
	if !s.NodesLost.IsZero() {
		box.Note = f.Warn.Bold(true).Render(age("no API: as of", s.NodesLost, f.Now))
	}
	rows, cursor := o.nodes.table(f, s)
	room := f.Width - look.BoxColumns
	if len(rows)+look.BoxRows > height {
		room -= look.Width("↑ 100 ↓ 100 more lines  ")
	}
	if o.focus != etcdPane {
		box.Foot = o.drawOperations(f, room)
	}
	return o.drawList(f, nodesPane, box, rows, cursor, f.Width, height)
}

// age is empty for a zero time.
func age(what string, at, now time.Time) string {
	if at.IsZero() {
		return ""
	}
	return strings.TrimSpace(what + " " + look.Age(now.Sub(at)) + " ago")
}

// drawOperations is the hints for the keys that act on the selected host.
func (o *overview) drawOperations(f screen.Frame, width int) string {
	hints := o.operationHints(f, o.selected())
	if len(hints) == 0 {
		return ""
	}
	hints[0] = f.Dim.Render("plan: ") + hints[0]
	return look.Flow(hints, "  ", width)[0]
}

// drawList has a cursor on one row, if cursor is not negative. It is highlighted only in the pane with the focus.
func (o *overview) drawList(f screen.Frame, p pane, box look.Box, rows []string, cursor, width, height int) []string {
	row := func(i int) string {
		switch {
		case i == cursor && p == o.focus:
			return f.Select("❯ "+rows[i], width-look.BoxColumns)
		case i == cursor && p == nodesPane && o.focus == findingsPane:
			return "❯ " + rows[i]
		}
		return "  " + rows[i]
	}
	if p == nodesPane && !o.nodes.moved { // as far up as the cursor allows, for the groups and the headings
		o.scrolls[p].Reveal(0, 0, height)
	}
	o.scrolls[p].Reveal(max(0, cursor-1), cursor, height)
	return o.scrolls[p].DrawEach(f.Theme, box, len(rows), row, width, height)
}

func (o *overview) drawEtcd(f screen.Frame, members []string, height int) []string {
	s, width := o.status, f.Width
	if o.focus == etcdPane && len(s.Etcd) == 0 {
		o.focus = nodesPane
	}
	var certificates []string
	if !o.cluster.Config().EtcdOnly() {
		width = min(max(f.Width*3/5, look.Widest(members)+look.BoxColumns+2), f.Width*3/4)
		box, rows := f.Box("Certificates", false), f.Inside(f.Width-width).Certificates(s.Certificates, f.Now)
		if box.Note = f.Dim.Render(age("", s.HostsRead, f.Now)); s.Surveys == 0 {
			rows = []string{f.Dim.Render("Reading the hosts…")}
		}
		certificates = box.Draw(rows, f.Width-width, height)
	}
	box, cursor := f.Box("etcd", o.focus == etcdPane), min(o.member, len(s.Etcd)-1)+1
	switch {
	case s.Surveys == 0:
		members, cursor = []string{f.Dim.Render("Reading the members…")}, -1
	case len(s.Etcd) == 0:
		members, cursor = []string{f.Bad.Render("✗ No member can be read.")}, -1
	case !s.EtcdLost.IsZero():
		box.Note = f.Warn.Bold(true).Render(age("no leader: last seen", s.EtcdLost, f.Now))
	case slices.ContainsFunc(s.Etcd, func(m steps.MemberStatus) bool { return !m.SilentSince.IsZero() }):
		box.Note = f.Warn.Render("fault tolerance: unknown")
	default:
		box.Note = f.Dim.Render(describe.Margin(event.Quorum{Survives: s.FaultTolerance}))
	}
	if o.focus == etcdPane {
		box.Foot = o.drawOperations(f, width-look.BoxColumns)
	}
	return look.Beside(o.drawList(f, etcdPane, box, members, cursor, width, height), certificates)
}

func (o *overview) drawPreview(f screen.Frame, height int) []string {
	host := o.selected()
	o.preview.follow(o.Wizard, host, 5*time.Second)
	return o.preview.draw(f, host, nil, height)
}
