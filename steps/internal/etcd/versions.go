package etcd

import (
	"fmt"

	"kwiz/steps/internal/release"
)

// CanRun says why a member of version v cannot be among these.
func (ms Members) CanRun(v release.Version) error {
	oldest := ms.Oldest()
	switch row, known := release.EtcdMinors[v.Minor]; {
	case v.Major != 3 || !known:
		return fmt.Errorf("kwiz knows etcd 3.4 to 3.%d, and not %s", 3+len(release.EtcdMinors), v)
	case v.Minor < oldest.Minor:
		return fmt.Errorf("%s is of an older minor than the members' %s", v, oldest)
	case v.Minor > oldest.Minor+1:
		return fmt.Errorf("%s is more than one minor ahead of the members' %s", v, oldest)
	case v.Minor > oldest.Minor && oldest.Compare(row.MinPeer) < 0:
		return fmt.Errorf("%s needs every member at %s or later, and one runs %s", v, row.MinPeer, oldest)
	}
	return nil
}

// ToolsFor is the release whose tools restore a snapshot for members of version v.
func ToolsFor(v release.Version) release.Version {
	if first := release.EtcdMinors[v.Minor].MinRestore; v.Compare(first) < 0 {
		return first
	}
	return v
}
