// Package validate asks a program that is not yet installed whether it takes the settings that it will get.
// kwiz keeps no list of the flags and feature gates that each release drops.
package validate

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
)

// Kubelet is the one program here that is no static pod. The others go by their names in package kubeadm.
const Kubelet = string(host.Kubelet)

// accepted is in a setting at which a program fails after it has checked all the others, and before it does any work.
const accepted = "kwiz-accepted"

// stoppers are those settings, and the ones that keep a program away from the host's files until then.
var stoppers = map[string][]string{
	Kubelet: {
		"--lock-file=/dev/null/" + accepted, "--container-runtime-endpoint=unix:///dev/null/" + accepted,
		"--root-dir=root", "--cert-dir=pki",
	},
	kubeadm.APIServer: {"--endpoint-reconciler-type=" + accepted, "--bind-address=0.0.0.0"},
	kubeadm.ControllerManager: {
		"--tls-cert-file=/" + accepted, "--tls-private-key-file=/" + accepted, "--bind-address=0.0.0.0",
	},
	kubeadm.Scheduler: {"--write-config-to=/dev/null", "--secure-port=0"}, // with these, it exits with 0
	kubeadm.Etcd:      {"--data-dir=/dev/null/" + accepted, "--log-outputs=stderr"},
}

// maxRefusals bounds the starts of one program.
const maxRefusals = 30

// Refusal is a setting that a program does not start with.
type Refusal struct {
	Setting string   // empty if the program's error names none that kwiz can find
	IsFlag  bool     // the setting is on the command line
	Sources []string // the ConfigMaps and files that have it
	Cause   string   // in the program's words
}

// Run starts the named program on the machine, and lists what it refuses. A program stops at the first such setting,
// so it is started again without that. sources is called only if there is a refusal.
func Run(ctx context.Context, s *cluster.Survey, m *cluster.Machine, name string, p host.Program,
	sources func() []Source,
) (refusals []Refusal, _ error) {
	var known []Source
	for range maxRefusals {
		exit, err := start(ctx, s.Host(m), m.Runtime, name, stopEarly(name, p))
		if err != nil {
			return nil, err
		}
		ignored := ignoredVariables(exit)
		if isAccepted(exit) && ignored == nil {
			break
		}
		if known == nil {
			known = sources()
		}
		if isAccepted(exit) {
			for _, variable := range ignored {
				refusal := Explain(variable, known)
				refusal.Cause = "the new version no longer reads this variable"
				refusals = append(refusals, refusal)
			}
			break
		}
		refusal := Explain(host.LastError(exit.Output), known)
		args, config := withoutArg(p.Args, refusal.Setting), kubeadm.WithoutGate(p.Config, refusal.Setting)
		refusal.IsFlag = !slices.Equal(args, p.Args)
		refusals = append(refusals, refusal)
		if !refusal.IsFlag && string(config) == string(p.Config) {
			break
		}
		p.Args, p.Config = args, config
	}
	// A program meets its feature gates in any order.
	slices.SortFunc(refusals, func(a, b Refusal) int { return strings.Compare(a.Setting, b.Setting) })
	return refusals, nil
}

// From v1.36, this feature gate has an API server wait for etcd before it has read all its settings.
const peerProxyGate = "UnknownVersionInteroperabilityProxy"

// withoutEtcd is the error with which such a wait ends, after 20 s. It says nothing against the settings.
const withoutEtcd = "error creating storage factory"

// start turns that gate off, unless the API server says that it cannot do without.
func start(ctx context.Context, h host.Host, runtime, name string, p host.Program) (host.Exit, error) {
	if name == kubeadm.APIServer {
		quick := p
		quick.Args = append(slices.Clone(p.Args), "--feature-gates="+peerProxyGate+"=false")
		exit, err := h.Try(ctx, runtime, quick)
		if err != nil || !strings.Contains(host.LastError(exit.Output), peerProxyGate) {
			return exit, err
		}
	}
	return h.Try(ctx, runtime, p)
}

func stopEarly(name string, p host.Program) host.Program {
	p.Args = slices.Concat(p.Args, stoppers[name])
	if kubeadm.FlagIn(p.Args, "audit-log-path") != "" { // the host's directories are read-only
		p.Args = append(p.Args, "--audit-log-path=-")
	}
	// etcd refuses a variable beside its flag.
	p.Env = slices.DeleteFunc(slices.Clone(p.Env), func(variable string) bool {
		return strings.HasPrefix(variable, "ETCD_DATA_DIR=") || strings.HasPrefix(variable, "ETCD_LOG_OUTPUTS=")
	})
	return p
}

func isAccepted(exit host.Exit) bool {
	stoppedAsPlanned := func(err string) bool {
		return strings.Contains(err, accepted) || strings.Contains(err, withoutEtcd)
	}
	return exit.Status == 0 || exit.Status == host.StillRunning ||
		slices.ContainsFunc(host.ErrorsIn(exit.Output), stoppedAsPlanned)
}

var unrecognized = regexp.MustCompile(`"unrecognized environment variable".*"environment-variable":"(\w+)=([^"]*)"`)

// ignoredVariables lists the settings that etcd would start without, and only warn of. One that is off loses nothing.
func ignoredVariables(exit host.Exit) (names []string) {
	for _, line := range exit.Output {
		if match := unrecognized.FindStringSubmatch(line); match != nil && match[2] != "false" && match[2] != "off" {
			names = append(names, match[1])
		}
	}
	return names
}

// withoutArg takes out the flag of that name, or the item of that name in a flag's list.
func withoutArg(args []string, setting string) (rest []string) {
	isSetting := func(text string) bool { name, _, _ := strings.Cut(text, "="); return name == setting && name != "" }
	for i := 0; i < len(args); i++ {
		flag, value, hasValue := strings.Cut(args[i], "=")
		switch items := strings.Split(value, ","); {
		case isSetting(strings.TrimLeft(flag, "-")) && strings.HasPrefix(flag, "-"):
			if !hasValue && i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") {
				i++ // its value is the next word
			}
		case slices.ContainsFunc(items, isSetting):
			if items = slices.DeleteFunc(items, isSetting); len(items) > 0 {
				rest = append(rest, flag+"="+strings.Join(items, ","))
			}
		default:
			rest = append(rest, args[i])
		}
	}
	return rest
}

// StaticPod is the way to start what a static pod runs.
func StaticPod(pod kubeadm.StaticPod) host.Program {
	return host.Program{Image: pod.Image, Args: pod.Args(), Env: pod.Env, Mounts: pod.Mounts}
}
