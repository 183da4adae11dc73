package wizard_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"
	"github.com/muesli/termenv"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps"
	"kwiz/steps/config"
	"kwiz/steps/op"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/wizard"
)

// newLargeCluster has n777 down.
func newLargeCluster() *cluster {
	c := newCluster()
	for n := len(c.status.Nodes); n < 1000; n++ {
		c.status.Nodes = append(c.status.Nodes, steps.NodeStatus{
			Name: fmt.Sprint("n", n), Address: fmt.Sprint("2001:db8::", n), Roles: []config.Role{config.Worker}, Kubelet: "v1.33.4",
			Joined: true, Configured: true, Reachable: true, Ready: n != 777,
		})
	}
	return c
}

func TestACrowdShowsItsTroublesFirstAndCanBeFiltered(t *testing.T) {
	open(t, newLargeCluster(), op.Request{}, func(v *session) {
		v.Golden("overview-crowd")
		v.Press("/", "notready")
		v.Shows("n777")
		v.Lacks("n999")
		v.Press("esc")
		v.Press("/", "N99")
		v.Golden("overview-filtered")
		v.Press("q")
		v.Shows("No node matches")
		v.Press("esc")
		v.Shows("n777")
	})
}

func TestOneKeyLeadsToARepair(t *testing.T) {
	for id, want := range map[string]string{"cert-expired": "kwiz certs renew --yes", "etcd-alarm": "kwiz etcd defrag --yes"} {
		for _, from := range []op.Request{{}, drainW1} {
			c := newCluster()
			c.findings = []event.Finding{{ID: id, Severity: event.Block, Object: "cp1", Message: "It is so.", Fix: "Run `" + strings.TrimSuffix(want, " --yes") + "`."}}
			c.status.Findings = c.findings
			open(t, c, from, func(v *session) {
				c.findings = nil
				v.Press("f")
				v.Shows("Ready to start", want)
				v.Press("enter")
				v.ends(event.Done)
			})
			wantStarted(t, c, want)
		}
	}
}

// rollout is a cluster whose every plan has ten steps for each node, and stays in the middle of its run.
type rollout struct{ *cluster }

func (c rollout) Plan(context.Context, op.Request) (engine.Plan, error) {
	stage := engine.Stage{ID: "workers", Title: "Workers", Window: 20}
	plan := engine.Plan{Title: "upgrade"}
	for n, node := range c.status.Nodes {
		lane := engine.Lane{Host: node.Name}
		for i := range 10 {
			lane.Steps = append(lane.Steps, engine.Step{ID: fmt.Sprint(i), Title: fmt.Sprint("Step ", i), Timeout: time.Hour, Do: func(ctx context.Context) error {
				if engine.Logf(ctx, "at work"); n >= 500 {
					<-ctx.Done()
				}
				return nil
			}})
		}
		stage.Lanes = append(stage.Lanes, lane)
		for i := range 20 {
			plan.Preview.Forecast = append(plan.Preview.Forecast, event.PodForecast{Node: node.Name, Pod: fmt.Sprint("default/", node.Name, "-", i), Outcome: event.Moves})
		}
	}
	plan.Stages = []engine.Stage{stage}
	return plan, nil
}

// BenchmarkFrames presses a key and draws, at 1,000 nodes and 200×50.
func BenchmarkFrames(b *testing.B) {
	renderer := lipgloss.NewRenderer(io.Discard)
	renderer.SetColorProfile(termenv.ANSI256)
	shell, c, messages := &screen.Shell{Theme: look.Colour(renderer)}, rollout{newLargeCluster()}, make(chan tea.Msg, 1000)
	send := func(msg tea.Msg) {
		commands, isBatch := msg.(tea.BatchMsg)
		if !isBatch {
			_, command := shell.Update(msg)
			commands = tea.BatchMsg{command}
		}
		for _, command := range commands {
			if command != nil {
				go func() { messages <- command() }()
			}
		}
	}
	measure := func(name, shown string, keys ...tea.KeyMsg) {
		for _, key := range keys {
			send(key)
		}
		for testTimeout := time.After(10 * time.Second); !strings.Contains(shell.View(), shown); {
			select {
			case msg := <-messages:
				send(msg)
			case <-testTimeout:
				b.Fatalf("%q is not in\n%s", shown, shell.View())
			}
		}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				shell.Update(tea.KeyMsg{Type: tea.KeyDown})
				shell.View()
			}
		})
	}
	wizard.Open(b.Context(), shell, wizard.Session{Session: c.runs.Session(c.user)}, c, op.Request{})
	send(tea.WindowSizeMsg{Width: 200, Height: 50})
	enter := tea.KeyMsg{Type: tea.KeyEnter}
	measure("overview", "n777")
	measure("details", "Details", tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("md")})
	measure("review", "Ready to start", tea.KeyMsg{Type: tea.KeySpace, Runes: []rune(" ")}, enter)
	measure("run", "n502 · Step 0", enter)
}
