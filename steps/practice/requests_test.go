package practice

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"kwiz/steps"
	"kwiz/steps/config"
	"kwiz/steps/internal/lists"
	"kwiz/steps/op"
)

// parse reads the words of a command line, without the word kwiz.
func parse(words ...string) (op.Request, error) {
	for _, operation := range append([]op.Operation{steps.Resume}, steps.Operations...) {
		r := operation.New()
		if name := strings.Fields(r.Name()); len(words) >= len(name) && slices.Equal(words[:len(name)], name) {
			return amend(r, words[len(name):])
		}
	}
	return op.Request{}, fmt.Errorf("%q is no operation", words)
}

// amend is a copy of r with more flags, and with other arguments if the words have any.
func amend(r op.Request, words []string) (op.Request, error) {
	r = r.Clone()
	flags := pflag.NewFlagSet(r.Name(), pflag.ContinueOnError)
	flags.StringSliceVar(&r.Allow, "allow", r.Allow, "")
	flags.StringVar(&r.Ticket, "ticket", r.Ticket, "")
	flags.BoolVar(&r.DryRun, "dry-run", r.DryRun, "")
	for _, p := range r.Params() {
		if p.Flag != "" {
			p.AddTo(flags)
		}
	}
	err := flags.Parse(words)
	if err == nil && flags.NArg() > 0 {
		err = r.SetArgs(flags.Args())
	}
	return r, err
}

func mustParse(r op.Request, err error) op.Request {
	if err != nil {
		panic(err)
	}
	return r
}

// on is a request for an operation, with arguments and flags.
func on(operation string, words ...string) op.Request {
	return mustParse(parse(append(strings.Fields(operation), words...)...))
}

func with(r op.Request, words ...string) op.Request { return mustParse(amend(r, words)) }

func allowing(r op.Request, ids ...string) op.Request {
	r.Allow = ids
	return r
}

var addresses = map[string]string{
	"w1": "10.77.0.21", "w4": "10.77.0.24", "cp3": "10.77.0.13", "cp4": "10.77.0.14", "e4": "10.77.0.34",
}

func add(name string, roles ...config.Role) op.Request {
	return on("node add", name, "--address="+addresses[name], "--role="+lists.Join(roles, ","))
}

func upgrade(version string, allow ...string) op.Request {
	return allowing(on("upgrade", version), allow...)
}

// sample is a request for any operation, made up from what its parameters name. It fills in only those that
// the operation needs. That is how the tests which range over steps.Operations cover one that they do not know.
func (r *rig) sample(operation op.Operation, pick func(choices ...string) string) op.Request {
	for _, voter := range r.etcd.Voters() { // so that there is something to defragment
		r.model().on(voter, func(m *modelMember) { m.free = 1 << 30 })
	}
	request := operation.New()
	for _, p := range request.Params() {
		var value string
		switch {
		case p.Kind == op.Address:
			value = addresses[request.Text(op.NewHosts)]
		case p.Kind == op.Kubeconfig:
			value = filepath.Join(r.dir, "sample.conf")
		case p.Flag == "filename":
			value = r.changes(pick(apiFlag+"---\n"+maxPods, etcdFlag, apiFlag+etcdSection, drainingSetting))
		case p.Arg == "":
			continue
		case p.Kind == op.NewHosts:
			value = pick("w4", "cp4")
		case p.Kind == op.CordonedNodes:
			value = "w1"
			r.api.UpdateNode(value, func(n *corev1.Node) { n.Spec.Unschedulable = true })
		case p.Kind.NamesHosts():
			value = pick("w1", "cp1", "cp2", "cp3", "w2")
		case p.Kind == op.KubernetesVersion:
			value = pick("v1.33.5", "v1.34.3")
		case p.Kind == op.EtcdVersion:
			value = "3.7.6"
		case p.Kind == op.Endpoint:
			value = Balancer
		case p.Kind == op.NewSnapshot:
			value = filepath.Join(r.dir, "sample.db")
		case p.Kind == op.NewBackup:
			value = filepath.Join(r.dir, "sample.tar")
		case p.Kind == op.SavedSnapshot:
			value = r.backup(slices.Min(r.etcd.Voters()))
		default:
			value = "sample.example"
		}
		r.must(p.Set(value))
	}
	if request.Name() == "backup create" {
		return with(request, "--plaintext")
	}
	if request.Name() == "recover" {
		r.loseData(slices.Sorted(slices.Values(r.etcd.Voters()))[1:]...)
	}
	if request.Name() == "config adopt" {
		r.editByHand()
	}
	if request.Name() == "node add" && request.Text(op.NewHosts) == "cp4" {
		return with(request, "--role=control-plane")
	}
	return request
}

func firstChoice(choices ...string) string { return choices[0] }
