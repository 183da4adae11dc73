package wizard_test

import (
	"slices"
	"testing"

	"kwiz/engine/event"
	"kwiz/tui/internal/tuitest"
)

var drainTwo = request("drain w1 w2")

func TestTheReviewShowsTheForecast(t *testing.T) {
	c := newCluster()
	c.preview.Forecast = tuitest.Forecast
	open(t, c, drainTwo, func(v *session) {
		v.Golden("review-forecast")
		v.Resize(160, 24)
		v.Golden("review-forecast-wide")
	})
}

func TestALongForecastShowsTheWorstOutcomes(t *testing.T) {
	const evil = tuitest.Hostile
	c := newCluster()
	c.preview.Forecast = append(slices.Repeat(tuitest.Forecast[:1], 100), event.PodForecast{Node: evil, Pod: evil, Outcome: event.Lost, Reason: evil})
	open(t, c, drainTwo, func(v *session) {
		v.Shows("101 to evict · 100 rescheduled · 1 never replaced", "✗ evil")
		v.Resize(80, 40)
		v.Shows("91 more pods")
		v.Sound()
	})
}
