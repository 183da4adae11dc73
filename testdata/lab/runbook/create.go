package runbook

import (
	"context"
	"strings"

	"golang.org/x/sync/errgroup"

	"kwiz/testdata/lab"
)

// Create makes a cluster with stacked etcd on bare hosts. The operator has a terminal on each host:
// all install at once, and the workers join together while the control planes join in turn.
func Create(ctx context.Context, l *lab.Lab, layout lab.Layout, version string) error {
	var terminals errgroup.Group
	open := func(work func(*operator)) {
		terminals.Go(func() error {
			o := operator{ctx: ctx, lab: l}
			work(&o)
			return o.err
		})
	}
	for _, h := range layout.Nodes() {
		open(func(o *operator) { o.installAll(h, version) })
	}
	o := operator{ctx: ctx, lab: l, err: terminals.Wait()}

	config := strings.NewReplacer("$VERSION", version, "$ENDPOINT", first.Address()).Replace(lab.KubeadmConfig())
	o.on(first, "cat >init.yaml <<'END'\n"+config+"END")
	joinPlane, joinWorker := joinCommands(o.on(first, "kubeadm init --config init.yaml --upload-certs "+lab.IgnoreCgroupV1))
	if o.err != nil {
		return o.err
	}

	open(func(o *operator) {
		o.err = l.FetchKubeconfig(ctx, first)
		for _, h := range layout.ControlPlanes[1:] {
			o.on(h, joinPlane)
		}
	})
	for _, h := range layout.Workers {
		open(func(o *operator) { o.on(h, joinWorker) })
	}
	o.err = terminals.Wait()
	o.kubectl("wait", "nodes", "--all", "--for=condition=Ready", "--timeout=2m")
	return o.err
}

// joinCommands copies the two that kubeadm init prints.
func joinCommands(out string) (plane, worker string) {
	for line := range strings.Lines(strings.ReplaceAll(out, "\\\n", "")) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "kubeadm join") {
			plane, worker = worker, line+" "+lab.IgnoreCgroupV1
		}
	}
	return plane, worker
}
