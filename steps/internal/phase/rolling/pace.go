package rolling

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"kwiz/engine/event"
	"kwiz/steps/internal/forecast"
	"kwiz/steps/op"
)

// Pace is how a roll goes through the workers. The zero value is one at a time.
type Pace struct {
	MaxUnavailable string        `json:"maxUnavailable,omitempty"` // N, N% of the chosen workers, or auto
	Canary         time.Duration `json:"canary,omitempty"`
}

const auto = "auto"

// Params lists the flags. Sessions of kwiz serve may pass them all.
func (p *Pace) Params() []op.Param {
	return []op.Param{
		{
			Flag: "max-unavailable", Value: &p.MaxUnavailable, Session: true,
			Usage: "work on up to `N`, or N%, of the workers at once, all in one zone; " +
				"auto takes as many as PodDisruptionBudgets and spare capacity allow (default 1)",
		},
		{
			Flag: "canary", Value: &p.Canary, Session: true,
			Usage: "start with one worker, and watch that worker for this long",
		},
	}
}

// Form lists the wizard's fields. With apart, a blank line comes before them.
func (p *Pace) Form(apart bool) []op.Field {
	return []op.Field{
		{
			Value: &p.MaxUnavailable, Label: "Max unavailable",
			Help: "how many workers at once, such as 3, 20% or auto", Hint: "1", Apart: apart,
		},
		{
			Value: &p.Canary, Label: "Canary", Help: "how long to watch the first worker, such as 10m", Hint: "none",
			Invalid: "the canary's pause is a duration, such as 90s or 10m",
		},
	}
}

// Validate checks the values of the flags.
func (p Pace) Validate() error {
	if p.Canary < 0 {
		return errors.New("--canary cannot be negative")
	}
	_, err := p.window(0)
	return err
}

// window is how many of the workers may be out at once. A percentage rounds down, but never to zero.
func (p Pace) window(workers int) (int, error) {
	if p.MaxUnavailable == auto {
		return forecast.Auto, nil
	}
	digits, percent := strings.CutSuffix(cmp.Or(p.MaxUnavailable, "1"), "%")
	n, err := strconv.Atoi(digits)
	switch {
	case err != nil || n < 1 || percent && n > 100:
		return 1, fmt.Errorf(
			"--max-unavailable: %q is not a number such as 3, a percentage such as 20%%, or auto", p.MaxUnavailable)
	case percent:
		return max(1, workers*n/100), nil
	}
	return n, nil
}

// Limit puts --max-unavailable into words.
func (p Pace) Limit() string {
	switch p.MaxUnavailable {
	case "", "1":
		return "one at a time"
	case auto:
		return "as PDBs and capacity allow"
	}
	return "up to " + p.MaxUnavailable + " at a time"
}

// Order is the row of a summary that says how many nodes are out of service at once. A single node needs none.
// oneByOne counts the nodes that run an API server or etcd.
func (p Pace) Order(oneByOne, workers int) []event.Change {
	order := p.Limit()
	switch {
	case oneByOne+workers < 2:
		return nil
	case cmp.Or(p.MaxUnavailable, "1") == "1" || workers < 2:
		order = "one node at a time"
	case oneByOne > 0:
		order = "control planes one at a time, then workers " + order
	}
	return []event.Change{{Object: "Order", To: order}}
}

// Time is the row of a summary that estimates the run. assuming, unless empty, is what the estimate depends on.
func Time(takes time.Duration, assuming string) []event.Change {
	text := "about a minute"
	switch minutes := int(takes.Round(time.Minute).Minutes()); {
	case takes == 0:
		return nil
	case minutes >= 90:
		text = fmt.Sprintf("about %dh%02dm", (minutes+5)/60, (minutes+5)%60/10*10)
	case minutes > 1:
		text = fmt.Sprintf("about %d minutes", minutes)
	}
	if assuming != "" {
		text += ", if " + assuming
	}
	return []event.Change{{Object: "Time", To: text}}
}
