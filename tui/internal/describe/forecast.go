package describe

import (
	"fmt"
	"slices"

	"github.com/charmbracelet/lipgloss"

	"kwiz/engine/event"
	"kwiz/tui/internal/look"
)

// outcomes lists the outcomes of a drain for a pod, the worst first.
var outcomes = []struct {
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

// rank is an outcome's index in outcomes. An unknown outcome ranks with the mildest.
func rank(outcome event.Outcome) (i int) {
	for i < len(outcomes)-1 && outcomes[i].Outcome != outcome {
		i++
	}
	return i
}

func (p Page) outcomeStyle(outcome event.Outcome) lipgloss.Style {
	switch outcome {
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
	return append(p.forecastHeading(pods), p.podRows(pods)...)
}

// ForecastDigest is Forecast for a screen: of very many pods, it lists those with the worst outcomes.
func (p Page) ForecastDigest(pods []event.PodForecast) []string {
	const most = 40
	if len(pods) <= most {
		return p.Forecast(pods)
	}
	worstFirst := func(a, b event.PodForecast) int { return rank(a.Outcome) - rank(b.Outcome) }
	worst := slices.SortedStableFunc(slices.Values(pods), worstFirst)[:most/4]
	rest := p.Aside(fmt.Sprintf("and %d more, none worse; --dry-run --yes lists them all", len(pods)-len(worst)))
	return slices.Concat(p.forecastHeading(pods), p.podRows(worst), rest)
}

func (p Page) forecastHeading(pods []event.PodForecast) []string {
	counts := make([]int, len(outcomes))
	for _, o := range pods {
		counts[rank(o.Outcome)]++
	}
	rows := []string{p.Strong.Render("Forecast") + p.Dim.Render(" · "+look.Count(len(pods), "pod"))}
	for i, outcome := range slices.Backward(outcomes) {
		word := outcome.plural
		switch counts[i] {
		case 0:
			continue
		case 1:
			word = string(outcome.Outcome)
		}
		part := p.outcomeStyle(outcome.Outcome).Render(fmt.Sprint(counts[i], " ", word))
		if last := &rows[len(rows)-1]; look.Width(*last+" · "+part) <= p.Width {
			*last += p.Dim.Render(" · ") + part
		} else {
			rows = append(rows, part)
		}
	}
	return rows
}

// podRows names a node once for a run of its pods. The reason gets at least half of the remaining width.
func (p Page) podRows(pods []event.PodForecast) (rows []string) {
	var nodes, names, words int
	for _, o := range pods {
		nodes = max(nodes, look.Width(event.Plain(o.Node)))
		names = max(names, look.Width(event.Plain(o.Pod)))
		words = max(words, look.Width(event.Plain(string(o.Outcome))))
	}
	nodes = min(nodes, p.Width/6)
	names = min(names, max(8, (p.Width-nodes-words-look.Width("  ○     "))/2))
	for i, o := range pods {
		node, style := "", p.outcomeStyle(o.Outcome)
		if i == 0 || pods[i-1].Node != o.Node {
			node = p.Accent.Render(look.Shorten(event.Plain(o.Node), nodes))
		}
		name := look.Pad(look.Shorten(event.Plain(o.Pod), names), names)
		outcome := look.Pad(style.Render(event.Plain(string(o.Outcome))), words)
		mark := style.Render(outcomes[rank(o.Outcome)].mark)
		label := look.Pad(node, nodes) + "  " + mark + " " + name + "  " + outcome + "  "
		rows = append(rows, look.Hang(label, p.Dim, o.Reason, p.Width)...)
	}
	return rows
}

// RemainingOutcome is what is still forecast for a pod once its eviction has begun.
func (p Page) RemainingOutcome(outcome event.Outcome) string {
	switch outcome {
	case "", event.Stays: // the forecast had it stay, and knows no more
		return ""
	case event.Waits:
		outcome = event.Moves
	}
	return p.outcomeStyle(outcome).Render(outcomes[rank(outcome)].mark + " " + event.Plain(string(outcome)))
}
