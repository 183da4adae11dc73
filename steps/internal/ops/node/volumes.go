package node

import (
	"context"
	"path"
	"slices"
	"strings"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
)

// Volumes is the data on the leaving nodes. The maps are by host.
type Volumes struct {
	Mounts        map[string][]host.Mount
	MountProblems map[string]error
	Local         map[string][]kube.LocalVolume
}

// readVolumes returns the API's error.
func (c *Change) readVolumes(ctx context.Context, s *cluster.Survey) error {
	f, v := c.Cluster, &c.Volumes
	hosts := lists.Reject(c.leavingNodes(), func(m *cluster.Machine) bool { return m.Foreign })
	v.Mounts, v.MountProblems = cluster.ReadEach(ctx, s, hosts,
		func(ctx context.Context, m *cluster.Machine) ([]host.Mount, error) { return s.Host(m).Mounts(ctx) })
	names := c.existingNodes(c.Leaving)
	if len(names) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	var err error
	v.Local, err = s.API.LocalVolumes(ctx, f.Nodes, names)
	return err
}

// dirs lists the directories on a host that hold the data of PersistentVolumes.
func (v Volumes) dirs(name string) []string {
	return lists.Distinct(lists.Map(v.Local[name], func(volume kube.LocalVolume) string { return volume.Path }))
}

// checkVolumes names the data that a leaving node has.
func (c *Change) checkVolumes(fs *finding.List, m *cluster.Machine) {
	if err := c.Volumes.MountProblems[m.Name]; err != nil {
		fs.Add(finding.Unchecked, m.Name, "kwiz cannot list the mounts below %s: %v", host.KubeletDir, err)
	}
	mounts := c.Volumes.Mounts[m.Name]
	var idle []string
	for _, mount := range mounts {
		if mount.Users == nil {
			idle = append(idle, "-"+mount.Path)
		} else {
			fs.Add(finding.BusyMount, m.Name, "%s must be unmounted for the reset, and is in use by %s",
				mount.Path, finding.Some(mount.Users))
		}
	}
	if idle != nil {
		fs.MergeDiff(finding.MountedVolume.New(m.Name,
			"kwiz will unmount these volumes before the reset, and keep their data"), idle)
	}

	for _, volume := range c.Volumes.Local[m.Name] {
		isOwnMount := func(mount host.Mount) bool { return host.Within(volume.Path, mount.Path) }
		emptied := m.WasRead() && host.Within(volume.Path, host.KubeletDir) && !slices.ContainsFunc(mounts, isOwnMount)
		switch {
		case emptied:
			fs.Add(finding.VolumeDeleted, m.Name, "%s is in %s, which kubeadm reset empties", describe(volume),
				host.KubeletDir)
		case volume.Anywhere:
		case c.Cluster.Config.Hooks.Deprovision != "" && volume.Claim != "" && !c.Departure.Dead:
			fs.Add(finding.VolumeDeleted, m.Name,
				"%s is only on this node, which the deprovision hook destroys", describe(volume))
		default:
			fs.Add(finding.LocalVolume, m.Name,
				"%s cannot be used on any remaining node. kwiz does not delete its data.", describe(volume))
		}
	}
}

func describe(volume kube.LocalVolume) string {
	var about []string
	if volume.Claim != "" {
		about = append(about, "claimed by "+volume.Claim)
	}
	if volume.Path != "" {
		about = append(about, "at "+path.Clean(volume.Path))
	}
	if about == nil {
		return "the PersistentVolume " + volume.Name
	}
	return "the PersistentVolume " + volume.Name + " (" + strings.Join(about, ", ") + ")"
}
