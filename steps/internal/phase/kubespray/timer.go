package kubespray

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/internal/step"
)

// With auto_renew_certificates, a timer on each control plane renews its certificates.
const (
	timerUnit   = "k8s-certs-renew.timer"
	timerFile   = "/etc/systemd/system/" + timerUnit
	serviceFile = "/etc/systemd/system/k8s-certs-renew.service"
)

type timer struct {
	text    string // empty if the host has none
	started bool
}

func readTimer(ctx context.Context, h host.Host) (timer, error) {
	files, err := h.Read(ctx, timerFile)
	text := string(files[timerFile])
	return timer{text, text != "" && !h.Stopped(ctx, timerUnit)}, err
}

func readTimers(ctx context.Context, s *cluster.Survey, on []*cluster.Machine) (map[string]timer, map[string]error) {
	return cluster.ReadEach(ctx, s, on, func(ctx context.Context, m *cluster.Machine) (timer, error) {
		return readTimer(ctx, s.Host(m))
	})
}

// timerTemplate is a control plane whose timer runs, or nil.
func (k *Facts) timerTemplate(f *cluster.Facts) *cluster.Machine {
	for _, peer := range f.APIServers() {
		if k.timers[peer.Name].started {
			return peer
		}
	}
	return nil
}

// LacksTimer reports whether a joining host needs StartTimer.
func (k *Facts) LacksTimer(f *cluster.Facts, m *cluster.Machine) bool {
	return cluster.HasControlPlaneRole(m) && k.timerTemplate(f) != nil && !k.timers[m.Name].started
}

// tensOfMinutes is where older releases keep the control planes from restarting at once: 03:00, 03:10 and so on.
var tensOfMinutes = regexp.MustCompile(`(?m)^(OnCalendar=.* \d\d:)\d(0:00)$`)

// ownSchedule moves a timer without a random delay to the nth free time, counted from 0.
func (k *Facts) ownSchedule(text string, nth int) string {
	if strings.Contains(text, "RandomizedDelaySec=") {
		return text
	}
	taken := map[string]bool{}
	for _, t := range k.timers {
		taken[tensOfMinutes.FindString(t.text)] = true
	}
	for tens := range 6 {
		moved := tensOfMinutes.ReplaceAllString(text, fmt.Sprintf("${1}%d${2}", tens))
		if !taken[tensOfMinutes.FindString(moved)] {
			if nth--; nth < 0 {
				return moved
			}
		}
	}
	return text
}

// StartTimer gives the nth new control plane its peers' timer, with the service and the script that this starts.
func StartTimer(s *cluster.Survey, k *Facts, m *cluster.Machine, nth int) engine.Step {
	template := k.timerTemplate(s.Facts)
	return engine.Step{
		ID: "timer", Title: "Start " + timerUnit, Timeout: s.Timeouts.Step, Skippable: true,
		Done: func(ctx context.Context) (bool, error) {
			own, err := readTimer(ctx, s.Host(m))
			return own.started, err
		},
		Do: func(ctx context.Context) error {
			text := []byte(k.ownSchedule(k.timers[template.Name].text, nth))
			if err := step.CopyLacked(ctx, s, template, m, append(prepare.PathsIn(text), serviceFile)); err != nil {
				return err
			}
			if err := s.Host(m).Write(ctx, timerFile, text, 0o644); err != nil {
				return err
			}
			return s.Host(m).Service(ctx, host.Start, timerUnit)
		},
	}
}
