package drift

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/prepare"
)

// ConfigMaps is what a comparison needs of the API, beyond the survey.
type ConfigMaps struct {
	Kubelet                      []byte
	KubeletUpdate, KubeadmUpdate kube.Update
}

// ReadConfigMaps leaves Kubelet empty if there is no such ConfigMap.
func ReadConfigMaps(ctx context.Context, s *cluster.Survey) (c ConfigMaps, err error) {
	if c.Kubelet, c.KubeletUpdate, err = s.API.ReadWithUpdate(ctx, kube.KubeletConfig); err == nil {
		_, c.KubeadmUpdate, err = s.API.ReadWithUpdate(ctx, kube.KubeadmConfig)
	}
	return c, err
}

// Node is how the files on one host differ from kubeadm's. A nil Node has no differences.
type Node struct {
	Files        []*File
	Flags        []byte        // kubeadm-flags.env, if kubeadm would lose some of it in a rewrite
	Certificates []Certificate // those that kubeadm renews

	record   record // of an earlier run
	underway bool   // that run has replaced the host's kubeadm, and has not finished the host
}

// File is a static pod's manifest, or the kubelet's configuration.
type File struct {
	Path    string
	Program string // a component, or "kubelet"
	Versions
	Changes Changes
	Unsure  bool // a kubeadm of another minor wrote it, so that some edits may be that kubeadm's own settings
}

// File finds a program's. It has no changes if the node has no such file.
func (n *Node) File(program string) *File {
	if n != nil {
		if i := slices.IndexFunc(n.Files, func(f *File) bool { return f.Program == program }); i >= 0 {
			return n.Files[i]
		}
	}
	return new(File)
}

// IsUnderway reports whether an earlier run has left its comparison on the host, and has not finished there.
func (n *Node) IsUnderway() bool { return n != nil && n.underway }

// ReadNode has the machine's own kubeadm, which wrote its files, write them again by a dry run, and compares.
// It leaves out the static pods and the certificates unless withControlPlane is set.
func ReadNode(ctx context.Context, s *cluster.Survey, m *cluster.Machine, in *host.Inspection, c ConfigMaps,
	withControlPlane bool,
) (*Node, error) {
	n, own := &Node{record: parseRecord(in.Files[host.DriftRecord])}, m.Binary(host.Kubeadm).Version
	if n.record.AppliedWith != own { // another kubeadm has other defaults
		n.record.Applied, n.record.AppliedWith = nil, own
	}
	node, _ := s.Facts.Node(m.Name)
	n.underway = !n.record.Kubelet.IsZero() && n.record.Kubelet == node.Kubelet && n.record.Kubeadm != own
	if flags := in.Files[host.KubeletFlags]; !kubeadm.SurvivesRewrite(flags) {
		n.Flags = flags
	} else if n.underway {
		n.Flags = n.record.Flags
	}

	input := Input{Version: own, Cluster: s.Facts.Kubeadm, Kubelet: c.Kubelet, Patches: s.Facts.Config.Kubeadm.Patches}
	if withControlPlane {
		input.Version = cmp.Or(m.APIServer().Version(), s.Facts.Kubeadm.Version)
		if err := n.readManifests(ctx, s, m, input); err != nil {
			return nil, err
		}
		var err error
		if n.Certificates, err = readCertificates(ctx, s, m); err != nil {
			return nil, err
		}
	}
	if err := n.readKubeletConfig(ctx, s, m, input, in.Files[host.KubeletConfig]); err != nil {
		return nil, err
	}
	for _, file := range n.Files {
		history := History{
			Modified: in.Modified[file.Path], Untouched: isUntouched(file, in.Modified),
			ConfigMap: c.KubeadmUpdate, Earlier: n.record.Outcomes, Applied: n.Applied(file.Path),
		}
		if file.Path == host.KubeletConfig {
			history.ConfigMap = c.KubeletUpdate
		}
		if err := n.compare(file, history); err != nil {
			return nil, err
		}
	}
	return n, nil
}

func (n *Node) readManifests(ctx context.Context, s *cluster.Survey, m *cluster.Machine, in Input) error {
	var files []*File
	for _, component := range kubeadm.Components {
		_, manifest := m.Manifest(component)
		if manifest == nil || component == kubeadm.Etcd && !s.Facts.HasStackedMember(m) {
			continue
		}
		wrote := m.StaticPod(component).Version()
		if component == kubeadm.Etcd {
			wrote = in.Version
		}
		files = append(files, &File{
			Path: host.ManifestOf(component), Program: component, Versions: Versions{Live: manifest},
			Unsure: wrote.Minor != m.Binary(host.Kubeadm).Version.Minor,
		})
	}
	n.Files = append(n.Files, files...)
	return render(ctx, s, m, in, files, ManifestParts(s.Facts, m)...)
}

func (n *Node) readKubeletConfig(ctx context.Context, s *cluster.Survey, m *cluster.Machine, in Input, live []byte,
) error {
	if _, own := prepare.KubeletConfig(m.Facts); own != nil || live == nil { // as under kubespray
		return nil
	}
	file := &File{
		Path: host.KubeletConfig, Program: string(host.Kubelet),
		Versions: Versions{Live: live, Stock: in.Kubelet},
	}
	if in.Patches == "" && !file.differs() {
		return nil
	}
	n.Files = append(n.Files, file)
	// A worker's kubeadm may be too old for the cluster's configuration. The ConfigMap alone then has to do.
	if err := render(ctx, s, m, in, []*File{file}, host.KubeletFiles); !errors.As(err, new(refusal)) {
		return err
	}
	return nil
}

// refusal is kubeadm's error.
type refusal string

func (r refusal) Error() string { return "kubeadm: " + string(r) }

// render fills in the files' Stock. It asks for their Default only if there is a difference to explain.
func render(ctx context.Context, s *cluster.Survey, m *cluster.Machine, in Input, files []*File, parts ...host.Part,
) error {
	if m.Binary(host.Kubeadm).Version.IsZero() {
		return refusal("not installed on the host")
	}
	stock, err := Render(ctx, s, m, m.Path(host.Kubeadm), in, parts...)
	if err != nil {
		return err
	}
	for _, file := range files {
		text := stock.Files[path.Base(file.Path)]
		if text == nil {
			return refusal(cmp.Or(stock.Refused, path.Base(file.Path)+" was not written"))
		}
		file.Stock = text
	}
	if !slices.ContainsFunc(files, (*File).differs) {
		return nil
	}
	empty, err := in.Cluster.Empty()
	if err != nil {
		return err
	}
	defaults, err := Render(ctx, s, m, m.Path(host.Kubeadm), Input{Version: in.Version, Cluster: empty}, parts...)
	for _, file := range files {
		file.Default = defaults.Files[path.Base(file.Path)]
	}
	return err
}

func (f *File) differs() bool {
	changes, err := Compare(f.Path, f.Versions, History{})
	// Since v1.34, kubeadm adds the runtime's socket from another file, which it keeps.
	isSocket := func(c Change) bool { return c.Path.last() == "containerRuntimeEndpoint" }
	return err != nil || len(lists.Reject(changes, isSocket)) > 0
}

func (n *Node) compare(file *File, history History) (err error) {
	if file.Changes, err = Compare(file.Path, file.Versions, history); err != nil {
		return err
	}
	// The kubeadm that wrote the file may be gone, but the record has what it would write.
	if old, isRecorded := n.record.Files[file.Path]; n.underway && isRecorded && file.Path != host.KubeletConfig {
		old.Live = file.Live
		changes, err := Compare(file.Path, old, history)
		if err == nil && (file.Unsure || len(changes.Only(Kept)) < len(file.Changes.Only(Kept))) {
			file.Versions, file.Changes, file.Unsure = old, changes, false
		}
	}
	if file.Unsure { // what the file lacks is more likely new in this kubeadm than taken out by the operator
		file.Changes = lists.Reject(file.Changes, func(c Change) bool { return c.Live == nil && c.Outcome == Kept })
	}
	return nil
}

// isUntouched reports whether a file is as old as those that kubeadm writes along with it.
func isUntouched(file *File, modified map[string]time.Time) bool {
	atOnce := func(other string) bool { return modified[other].Sub(modified[file.Path]).Abs() <= 2*time.Second }
	if file.Path == host.KubeletConfig { // a join writes the flags, and an upgrade makes a backup
		others := lists.Without(slices.Collect(maps.Keys(modified)), file.Path)
		return slices.ContainsFunc(others, func(other string) bool {
			return !strings.HasPrefix(other, host.Manifests) && atOnce(other)
		})
	}
	return !slices.ContainsFunc([]string{kubeadm.APIServer, kubeadm.ControllerManager, kubeadm.Scheduler},
		func(component string) bool { return !atOnce(host.ManifestOf(component)) })
}
