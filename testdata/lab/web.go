package lab

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// WebReplicas is the size of the workload web, whose budget lets one replica go at a time.
const WebReplicas = 12

// DeployWeb deploys the workload web and its visitors, and waits for web.
func (l *Lab) DeployWeb(ctx context.Context) error {
	cmd := l.KubectlCommand(ctx, "apply", "--filename=-")
	cmd.Stdin = strings.NewReader(webManifest)
	if _, err := output("kubectl apply", cmd); err != nil {
		return err
	}
	return l.AwaitWeb(ctx)
}

// SetWebPlain takes web's readinessProbe and preStop hook away, or gives them back. It waits for the rollout.
func (l *Lab) SetWebPlain(ctx context.Context, plain bool) (err error) {
	if plain {
		const patch = `{"spec":{"template":{"spec":{"containers":[{"name":"web","readinessProbe":null,"lifecycle":null}]}}}}`
		_, err = l.Kubectl(ctx, "patch", "deployment/web", "--patch="+patch)
	} else {
		err = l.DeployWeb(ctx)
	}
	if err == nil {
		_, err = l.Kubectl(ctx, "rollout", "status", "deployment/web", "--timeout=3m")
	}
	return err
}

// AwaitWeb waits until all of web is ready, which its budget shows by allowing a disruption.
func (l *Lab) AwaitWeb(ctx context.Context) error {
	return Await(ctx, "web", 3*time.Minute, func() error {
		status, err := l.Kubectl(ctx, "get", "deployment/web", "poddisruptionbudget/web",
			"--output=jsonpath={.items[0].status.readyReplicas} ready, {.items[1].status.disruptionsAllowed} may go")
		if err == nil && status != fmt.Sprintf("%d ready, 1 may go", WebReplicas) {
			return fmt.Errorf("web has %s", status)
		}
		return err
	})
}

// SpreadWeb starts web over with an equal share on each worker, which the scheduler alone does not promise.
// The workers end up uncordoned.
func (l *Lab) SpreadWeb(ctx context.Context, workers []Host) error {
	names := make([]string, len(workers))
	for i, h := range workers {
		names[i] = string(h)
	}
	if _, err := l.Kubectl(ctx, append([]string{"cordon"}, names...)...); err != nil {
		return err
	}
	if err := l.scaleWeb(ctx, 0); err != nil {
		return err
	}
	for i, name := range names {
		if _, err := l.Kubectl(ctx, "uncordon", name); err != nil {
			return err
		}
		if err := l.scaleWeb(ctx, WebReplicas*(i+1)/len(names)); err != nil {
			return err
		}
		if _, err := l.Kubectl(ctx, "cordon", name); err != nil {
			return err
		}
	}
	if _, err := l.Kubectl(ctx, append([]string{"uncordon"}, names...)...); err != nil {
		return err
	}
	return l.AwaitWeb(ctx)
}

func (l *Lab) scaleWeb(ctx context.Context, replicas int) error {
	if _, err := l.Kubectl(ctx, "scale", "deployment/web", "--replicas="+strconv.Itoa(replicas)); err != nil {
		return err
	}
	return Await(ctx, "web to scale", 3*time.Minute, func() error {
		pods, err := l.Pods(ctx, "--selector=app=web")
		if err == nil && (len(pods) != replicas || slices.ContainsFunc(pods, func(p Pod) bool { return !p.Ready })) {
			return fmt.Errorf("want %d ready pods, have %v", replicas, pods)
		}
		return err
	})
}
