package describe

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/charmbracelet/lipgloss"
	"github.com/dustin/go-humanize"

	"kwiz/engine/event"
	"kwiz/tui/internal/look"
)

// outcomes lists the outcomes of a drain for a pod, the worst first.
var outcomes = []struct {
	event.Outcome
	mark, words string
}{
	{event.Stays, "✗", "cannot be evicted"},
	{event.Lost, "✗", "never replaced"},
	{event.Stranded, "!", "unschedulable"},
	{event.Returns, "!", "Pending until uncordon"},
	{event.Waits, "○", "rescheduled later"},
	{event.Moves, "→", "rescheduled"},
	{event.Ends, "·", "ending anyway"},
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
	rest := p.Aside(fmt.Sprintf("%d more pods are not shown; --dry-run lists them all", len(pods)-len(worst)))
	return slices.Concat(p.forecastHeading(pods), p.podRows(worst), rest)
}

func (p Page) forecastHeading(pods []event.PodForecast) []string {
	counts := make([]int, len(outcomes))
	for _, o := range pods {
		counts[rank(o.Outcome)]++
	}
	parts := []string{p.Strong.Render("Pods") + p.Dim.Render(fmt.Sprintf(" · %d to evict", len(pods)))}
	for i, outcome := range slices.Backward(outcomes) {
		if counts[i] > 0 {
			parts = append(parts, p.outcomeStyle(outcome.Outcome).Render(fmt.Sprint(counts[i], " ", outcome.words)))
		}
	}
	return look.Flow(parts, p.Dim.Render(" · "), p.Width)
}

// podRows names a node once for a run of its pods. A name is never cut: the reason moves below it instead.
func (p Page) podRows(pods []event.PodForecast) (rows []string) {
	var nodes, names, words int
	for _, o := range pods {
		nodes = max(nodes, look.Width(event.Plain(o.Node)))
		names = max(names, look.Width(event.Plain(o.Pod)))
		words = max(words, look.Width(outcomes[rank(o.Outcome)].words))
	}
	const leastReason = 28
	inOneRow := nodes+names+words+look.Width("  ○     ")+leastReason <= p.Width
	for i, o := range pods {
		node, style, outcome := "", p.outcomeStyle(o.Outcome), outcomes[rank(o.Outcome)]
		if i == 0 || pods[i-1].Node != o.Node {
			node = p.Accent.Render(event.Plain(o.Node))
		}
		mark := style.Render(outcome.mark) + " "
		if inOneRow {
			label := look.Pad(node, nodes+2) + mark + look.Pad(event.Plain(o.Pod), names+2) +
				look.Pad(style.Render(outcome.words), words+2)
			rows = append(rows, look.Hang(label, p.Dim, o.Reason, p.Width)...)
			continue
		}
		if node != "" {
			rows = append(rows, node)
		}
		rows = append(rows, look.Flow([]string{"  " + mark + event.Plain(o.Pod), "  " + style.Render(outcome.words)},
			"", p.Width)...)
		rows = append(rows, look.Hang("      ", p.Dim, o.Reason, p.Width)...)
	}
	return rows
}

// RemainingOutcome is what is still forecast for a pod once its eviction has begun, if that is bad news.
func (p Page) RemainingOutcome(outcome event.Outcome) string {
	if outcome != event.Lost && outcome != event.Stranded && outcome != event.Returns {
		return ""
	}
	return p.outcomeStyle(outcome).Render(outcomes[rank(outcome)].words)
}

// Item is an item's state and detail in words. The journal says "gone" of a pod, however it was removed.
func Item(item event.Item) (state, detail string) {
	switch {
	case item.IsFile() && (item.Done || item.Total < item.Bytes):
		return item.State, size(item.Bytes)
	case item.IsFile():
		return item.State, size(item.Bytes) + " of " + size(item.Total)
	case item.State == "gone":
		return cmp.Or(item.Detail, "evicted"), ""
	}
	return item.State, item.Detail
}

func size(bytes int64) string { return humanize.Bytes(uint64(max(0, bytes))) }
