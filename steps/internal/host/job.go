package host

import (
	"context"
	"strconv"

	"kwiz/steps/internal/lists"
)

// Job is a long command that must not be cut short. It outlives a dropped
// connection, and never runs twice at once.
type Job string

// The jobs.
const (
	Join         Job = "join"
	Upgrade      Job = "upgrade"
	UpgradeEtcd  Job = "upgrade-etcd"     // only ever pending: the stacked member has yet to follow its control plane
	JoinEtcd     Job = "join-etcd"        // only ever pending: it marks the files on the host as kwiz's own work
	Rebuild      Job = "rebuild"          // only ever pending: the host has not got all of an old host's files yet
	Trial        Job = "trial"            // only ever pending: new static pods have yet to prove healthy
	EtcdTrial    Job = "trial-etcd"       // likewise for a member of etcd
	KubeletTrial Job = "trial-kubelet"    // likewise for the kubelet
	RuntimeTrial Job = "trial-containerd" // likewise for containerd
	RolloutTrial Job = "trial-rollout"    // likewise for new settings
	Rollout      Job = "rollout"          // only ever pending: it holds the files that a rollout has replaced
	Maintenance  Job = "maintenance"      // an operator's command, before a reboot
	puppetRun    Job = "puppet"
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
	return h.runJob(ctx, job, input, append([]string{f.Path(Kubeadm)}, args...)...)
}

// Maintain runs an operator's shell command as the job Maintenance, or follows it if it is running already.
func (h Host) Maintain(ctx context.Context, command string) error {
	return h.runJob(ctx, Maintenance, []byte(command), "sh", Maintenance.Input())
}

// Follow shows the output of a job that was started earlier, and ends as it does.
func (h Host) Follow(ctx context.Context, job Job) error { return h.runJob(ctx, job, nil) }

func (h Host) runJob(ctx context.Context, job Job, input []byte, command ...string) error {
	return h.do(ctx, "job", input, append([]string{string(job), strconv.Itoa(len(input))}, command...)...)
}

// MarkPending marks a job as unfinished before it first runs, so that no later run can overlook it.
func (h Host) MarkPending(ctx context.Context, job Job) error {
	return h.do(ctx, "promise", nil, string(job))
}

// ClearPending undoes MarkPending, and deletes the jobs' files.
func (h Host) ClearPending(ctx context.Context, jobs ...Job) error {
	return h.do(ctx, "fulfil", nil, lists.Map(jobs, func(j Job) string { return string(j) })...)
}

// Upgrading reports whether kubeadm has begun to upgrade the host, and not finished.
func (p *Progress) Upgrading() bool {
	return p.Jobs[Upgrade] != "" || p.Jobs[UpgradeEtcd] != "" || p.Jobs[Trial] != "" || p.Jobs[EtcdTrial] != ""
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
