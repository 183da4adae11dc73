package describe

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/lipgloss"

	"kwiz/engine/event"
	"kwiz/tui/internal/look"
)

// fates are the gravest first, each with how several pods are said to meet it.
var fates = []struct {
	event.Outcome
	mark, plural string
}{
	{event.Stays, "✗", "blocked"},
	{event.Lost, "✗", "lost"},
	{event.Stranded, "!", "stranded"},
	{event.Returns, "↺", "return"},
	{event.Waits, "○", "wait"},
	{event.Moves, "→", "move"},
	{event.Ends, "·", "end"},
}

// gravity puts a fate that it does not know with the mildest.
func gravity(fate event.Outcome) (i int) {
	for i < len(fates)-1 && fates[i].Outcome != fate {
		i++
	}
	return i
}

func (p Page) fateStyle(fate event.Outcome) lipgloss.Style {
	switch fate {
	case event.Stays, event.Lost:
		return p.Bad
	case event.Stranded, event.Returns:
		return p.Warn
	case event.Waits:
		return p.Accent
	case event.Moves:
		return p.Good
	}
	return p.Dim
}

// Forecast is a table of every pod.
func (p Page) Forecast(pods []event.PodForecast) []string {
	if len(pods) == 0 {
		return nil
	}
	return append(p.forecastHeading(pods), p.outlooks(pods)...)
}

// ForecastDigest is Forecast for a screen: of very many pods, it lists those with the gravest fates.
func (p Page) ForecastDigest(pods []event.PodForecast) []string {
	const most = 40
	if len(pods) <= most {
		return p.Forecast(pods)
	}
	gravest := slices.SortedStableFunc(slices.Values(pods), func(a, b event.PodForecast) int { return gravity(a.Outcome) - gravity(b.Outcome) })[:most/4]
	rest := p.Aside(fmt.Sprintf("and %d more, none worse; --dry-run --yes lists them all", len(pods)-len(gravest)))
	return slices.Concat(p.forecastHeading(pods), p.outlooks(gravest), rest)
}

func (p Page) forecastHeading(pods []event.PodForecast) []string {
	counts := make([]int, len(fates))
	for _, o := range pods {
		counts[gravity(o.Outcome)]++
	}
	rows := []string{p.Strong.Render("Forecast") + p.Dim.Render(" · "+look.Count(len(pods), "pod"))}
	for i, fate := range slices.Backward(fates) {
		word := fate.plural
		switch counts[i] {
		case 0:
			continue
		case 1:
			word = string(fate.Outcome)
		}
		part := p.fateStyle(fate.Outcome).Render(fmt.Sprint(counts[i], " ", word))
		if last := &rows[len(rows)-1]; look.Width(*last+" · "+part) <= p.Width {
			*last += p.Dim.Render(" · ") + part
		} else {
			rows = append(rows, part)
		}
	}
	return rows
}

// outlooks names a node once for a run of its pods. The reason gets at least half of what is left.
func (p Page) outlooks(pods []event.PodForecast) (rows []string) {
	var nodes, names, words int
	for _, o := range pods {
		nodes = max(nodes, look.Width(event.Plain(o.Node)))
		names = max(names, look.Width(event.Plain(o.Pod)))
		words = max(words, look.Width(event.Plain(string(o.Outcome))))
	}
	nodes = min(nodes, p.Width/6)
	names = min(names, max(8, (p.Width-nodes-words-look.Width("  ○     "))/2))
	for i, o := range pods {
		node, style := "", p.fateStyle(o.Outcome)
		if i == 0 || pods[i-1].Node != o.Node {
			node = p.Accent.Render(look.Shorten(event.Plain(o.Node), nodes))
		}
		label := strings.Join([]string{
			look.Pad(node, nodes),
			style.Render(fates[gravity(o.Outcome)].mark) + " " + look.Pad(look.Shorten(event.Plain(o.Pod), names), names),
			look.Pad(style.Render(event.Plain(string(o.Outcome))), words),
			"",
		}, "  ")
		rows = append(rows, look.Hang(label, p.Dim, o.Reason, p.Width)...)
	}
	return rows
}

// Sequel is what is left of a pod's fate once it is on its way.
func (p Page) Sequel(fate event.Outcome) string {
	switch fate {
	case "", event.Stays: // the forecast had it stay, and knows no more
		return ""
	case event.Waits:
		fate = event.Moves
	}
	return p.fateStyle(fate).Render(fates[gravity(fate)].mark + " " + event.Plain(string(fate)))
}
