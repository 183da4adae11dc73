package reconfigure

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/rollout"
	"kwiz/steps/internal/phase/validate"
	"kwiz/steps/internal/prepare"
)

// validate has each program that would restart judge its new settings, on the host and with the host's files.
func (n *Node) validate(ctx context.Context, s *cluster.Survey, c rollout.Change) (fs finding.List) {
	programs := slices.Sorted(maps.Keys(c.Readers))
	verdicts := make([]finding.List, len(programs))
	var asking sync.WaitGroup
	for i, program := range programs {
		asking.Go(func() {
			if verdicts[i] = n.checkMounts(ctx, s, program, c.Files); verdicts[i] == nil {
				verdicts[i] = n.ask(ctx, s, program, c.Files)
			}
		})
	}
	asking.Wait()
	return slices.Concat(verdicts...)
}

// checkMounts finds the files that a component would not see. Its own error would not name the missing volume.
func (n *Node) checkMounts(ctx context.Context, s *cluster.Survey, component string, files host.Files,
) (fs finding.List) {
	_, current := n.Manifest(component)
	next := n.nextManifest(component)
	for _, arg := range lists.Without(prepare.Unmounted(next), prepare.Unmounted(current)...) {
		mount := "volume"
		if strings.HasPrefix(arg, "--audit-log-path=") {
			mount = "writable volume"
		}
		fs.Add(finding.NotMounted, n.Name, "%s of %s is in no %s of that pod", arg, component, mount)
	}
	for _, source := range lists.Without(prepare.RequiredPaths(next), prepare.RequiredPaths(current)...) {
		isWithin := func(file string) bool { return strings.HasPrefix(file+"/", source+"/") }
		if slices.ContainsFunc(slices.Collect(maps.Keys(files)), isWithin) {
			continue
		}
		if exists, err := s.Host(n.Machine).Exists(ctx, source); err == nil && !exists {
			kind := finding.NotMounted
			kind.Fix = "Set --file to copy the file. For a directory, use pathType: DirectoryOrCreate."
			fs.Add(kind, n.Name, "%s would not start: the host has no %s to mount", component, source)
		}
	}
	return fs
}

func (n *Node) ask(ctx context.Context, s *cluster.Survey, name string, files host.Files) (fs finding.List) {
	program, err := n.program(name, files)
	var refusals []validate.Refusal
	if err == nil {
		refusals, err = validate.Run(ctx, s, n.Machine, name, program,
			func() []validate.Source { return n.sources(name) })
	}
	if err != nil {
		fs.Add(finding.Unchecked, n.Name, "kwiz cannot validate the settings with %s: %v", name, err)
	}
	kind := finding.SettingRefused
	kind.Fix = "Correct the setting. If you override this finding, kwiz rolls back when the component fails."
	for _, refusal := range refusals {
		fs.Add(kind, n.Name, "%s", refusal.Describe(name))
	}
	return fs
}

// program is the way to start a program as it will be started after the change.
func (n *Node) program(name string, files host.Files) (host.Program, error) {
	if name != kubelet {
		p := validate.StaticPod(kubeadm.ParseStaticPod(name, n.nextManifest(name)))
		p.Files = files
		return p, nil
	}
	args := n.inspection.KubeletArgs()
	if len(args) == 0 || path.Base(n.inspection.Kubelet.Program) != kubelet {
		return host.Program{}, errors.New("the kubelet's unit does not show how the kubelet is started")
	}
	args = append(args, "--config="+host.TriedConfig)
	if kubeadm.FlagIn(args, "config-dir") != "" { // its files are merged into the one that is tried
		args = append(args, "--config-dir=")
	}
	return host.Program{Args: args, Config: n.nextKubeletConfig()}, nil
}

// sources has only what changes, since all else is known to work.
func (n *Node) sources(program string) []validate.Source {
	var lines []string
	for _, file := range lists.Filter(n.files, func(f *File) bool { return f.Program == program }) {
		lines = append(lines, file.Changes.Diff()...)
	}
	return []validate.Source{{Name: "the new settings", Text: []byte(strings.Join(lines, "\n"))}}
}
