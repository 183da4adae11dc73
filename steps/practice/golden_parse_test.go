package practice

import (
	"flag"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/anmitsu/go-shlex"

	"kwiz/steps"
	"kwiz/steps/config"
)

// parse reads a command line, without the word kwiz. It stands in for the parser in cmd/kwiz.
func parse(line string) (r steps.Request, _ error) {
	words, err := shlex.Split(line, true)
	if err != nil {
		return r, err
	}
	length := 1
	if slices.Contains([]string{"node", "etcd", "certs"}, words[0]) {
		length = 2
	}
	r.Operation, words = steps.Operation(strings.Join(words[:length], " ")), words[length:]

	flags := flag.NewFlagSet("kwiz", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	endpoint := &r.Endpoint
	if r.Operation == steps.Create {
		endpoint = &r.Create.Endpoint
	}
	for name, to := range map[string]*string{
		"address": &r.Address, "endpoint": endpoint, "l": &r.Selector, "selector": &r.Selector, "run": &r.Command,
		"max-unavailable": &r.Pace.MaxUnavailable, "pod-selector": &r.Drain.PodSelector, "ticket": &r.Ticket,
		"version": &r.Create.Version, "etcd-version": &r.Create.EtcdVersion, "pod-subnet": &r.Create.PodSubnet,
		"service-subnet": &r.Create.ServiceSubnet, "audit-policy": &r.Create.AuditPolicy,
		"network": &r.Create.Network, "kubeconfig": &r.Create.Kubeconfig,
	} {
		flags.StringVar(to, name, "", "")
	}
	for name, to := range map[string]*bool{
		"dead": &r.Dead, "abort": &r.Abort, "dry-run": &r.DryRun, "force": &r.Drain.Force,
		"delete-emptydir-data": &r.Drain.DeleteEmptyDirData, "disable-eviction": &r.Drain.DisableEviction,
		"audit": &r.Create.Audit, "encrypt-secrets": &r.Create.EncryptSecrets,
	} {
		flags.BoolVar(to, name, false, "")
	}
	for name, to := range map[string]*[]string{"nodes": &r.Names, "via": &r.Via, "allow": &r.Allow} {
		flags.Func(name, "", func(list string) error { *to = strings.Split(list, ","); return nil })
	}
	flags.Func("role", "", func(role string) error { r.Roles = append(r.Roles, config.Role(role)); return nil })
	flags.Func("grace-period", "", func(text string) error {
		seconds, err := strconv.Atoi(text)
		r.Drain.GracePeriod = &seconds
		return err
	})
	flags.DurationVar(&r.Pace.Canary, "canary", 0, "")
	flags.DurationVar(&r.Drain.Timeout, "timeout", 0, "")
	flags.DurationVar(&r.Drain.DeleteAfter, "delete-after", 0, "")
	flags.IntVar(&r.Drain.SkipWaitForDelete, "skip-wait-for-delete-timeout", 0, "")
	flags.Int64Var(&r.Drain.ChunkSize, "chunk-size", 0, "")
	ignoreDaemonSets := flags.Bool("ignore-daemonsets", true, "")

	for ; len(words) > 0 && !strings.HasPrefix(words[0], "-"); words = words[1:] {
		switch r.Operation {
		case steps.Upgrade, steps.EtcdUpgrade:
			r.Version = words[0]
		case steps.Snapshot, steps.Restore:
			r.File = words[0]
		case steps.AddSAN:
			r.SANs = append(r.SANs, words[0])
		case steps.Resume:
			r.Run = words[0]
		default:
			r.Names = append(r.Names, words[0])
		}
	}
	err = flags.Parse(words)
	r.Drain.RefuseDaemonSets = !*ignoreDaemonSets
	return r, err
}
