package host

import (
	"context"
	"strconv"
)

// Job is a long command that must not be cut short. It outlives a dropped
// connection, and never runs twice at once.
type Job string

// The jobs.
const (
	Join        Job = "join"
	Upgrade     Job = "upgrade"
	UpgradeEtcd Job = "upgrade-etcd"
	JoinEtcd    Job = "join-etcd"   // only ever pending: it marks the files on the host as kwiz's own work
	Trial       Job = "trial"       // only ever pending: new static pods have yet to prove healthy
	Maintenance Job = "maintenance" // an operator's command, before a reboot
	puppetRun   Job = "puppet"
)

// JobState is what became of a job's last run. Empty means that it succeeded or never ran.
type JobState string

// The states.
const (
	Running    JobState = "running"
	Unfinished JobState = "unfinished" // it failed, was cut short, or was marked pending and never ran
)

// Input is the file that holds a job's input while it runs: in memory, and for root alone.
func (j Job) Input() string { return "/run/kwiz/" + string(j) + ".yaml" }

// RunKubeadm starts the job, or follows it if it is running already.
func (h Host) RunKubeadm(ctx context.Context, f *Facts, job Job, input []byte, args []string) error {
	return h.do(ctx, "job", input, append([]string{string(job), strconv.Itoa(len(input)), f.Path(Kubeadm)}, args...)...)
}

// MarkPending marks a job as unfinished before it first runs, so that no later run can overlook it.
func (h Host) MarkPending(ctx context.Context, job Job) error {
	return h.do(ctx, "promise", nil, string(job))
}

// ClearPending undoes MarkPending, and deletes the job's files.
func (h Host) ClearPending(ctx context.Context, job Job) error {
	return h.do(ctx, "fulfil", nil, string(job))
}

// Upgrading reports whether kubeadm has begun to upgrade the host, and not finished.
func (f *Facts) Upgrading() bool {
	return f.Jobs[Upgrade] != "" || f.Jobs[UpgradeEtcd] != "" || f.Jobs[Trial] != ""
}

// Follow shows the output of a job that was started earlier, and ends as it does.
func (h Host) Follow(ctx context.Context, job Job) error {
	return h.do(ctx, "job", nil, string(job), "0")
}

// Halt ends a job that is running.
func (h Host) Halt(ctx context.Context, job Job) error { return h.do(ctx, "halt", nil, string(job)) }

// Reset undoes a join. It leaves etcd's membership and data alone.
func (h Host) Reset(ctx context.Context, f *Facts, flags []string) error {
	return h.do(ctx, "reset", nil, append([]string{f.Path(Kubeadm), f.Runtime}, flags...)...)
}

// RunHook runs an operator's own shell command, with variables given as NAME=VALUE.
func (h Host) RunHook(ctx context.Context, command string, variables []string) error {
	return h.do(ctx, "hook", []byte(command), variables...)
}
