package wizard

import (
	"cmp"
	"context"
	"errors"
	"time"

	"kwiz/steps"
	"kwiz/tui/internal/form"
)

// offerUpgrades suggests the mirror's versions, once it has answered.
func (d *details) offerUpgrades(version *form.Text) {
	d.inquire(&d.mirror, func(ctx context.Context) func() {
		versions := d.cluster.Upgrades(ctx)
		return func() {
			for _, v := range versions {
				version.Suggestions = append(version.Suggestions, form.Option{Name: v})
			}
		}
	})
}

func (d *details) askCommand() {
	if d.session.Served {
		return // a session gets no shell
	}
	command := form.NewText(d.base.Command, "nothing")
	d.ask(func(r *steps.Request) error {
		r.Command = command.Text()
		return nil
	}, form.Row{Label: "Run first", Field: command, Help: "a shell command, as root on each drained host"})
}

func (d *details) askPace() {
	pool := newSelector(d.base.Selector, "workers")
	window, canary := form.NewText(d.base.Pace.MaxUnavailable, "1"), form.NewText("", "none")
	if d.base.Pace.Canary != 0 {
		canary.Set(d.base.Pace.Canary.String())
	}
	rows := []form.Row{
		{Label: "Workers", Field: pool.field, Help: "a label selector, such as pool=a"},
		{Label: "At once", Field: window, Help: "how many workers, such as 3 or 20%"},
		{Label: "Canary", Field: canary, Help: "how long to watch the first worker, such as 10m"},
	}
	byLabel := d.base.Operation == steps.Upgrade && len(d.base.Names) == 0 // otherwise the nodes are chosen already
	if !byLabel {
		rows = rows[1:]
	}
	d.ask(func(r *steps.Request) (err error) {
		if byLabel {
			if r.Selector, err = pool.read(); err != nil {
				return err
			}
		}
		r.Pace.MaxUnavailable = window.Text()
		if r.Pace.Canary, err = time.ParseDuration(cmp.Or(canary.Text(), "0")); err != nil {
			return errors.New("the canary's pause is a duration, such as 90s or 10m")
		}
		return nil
	}, rows...)
}
