package restore

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/archive"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/ops/backup"
	"kwiz/steps/internal/phase/join"
	"kwiz/steps/internal/phase/supply"
)

// checkRecover says what is lost, and finds what would keep the cluster from coming back.
func checkRecover(f *cluster.Facts, _ RecoverOptions, r *Facts) (fs finding.List) {
	if r.Source == NothingLost {
		if fs = check.Reach(f); !r.Continued {
			fs.Add(finding.NothingLost, f.Config.Name, "etcd has quorum and its data, so there is nothing to recover")
			var other finding.List // whatever made the operator ask
			check.ControlPlanes(&other, f)
			check.Endpoint(&other, f)
			fs.Advise(lists.Filter(other, event.Finding.Blocks))
		}
		return fs
	}
	fs = r.checkHosts()
	r.checkSurvivors(&fs)
	if r.Source == FromFile {
		r.checkFile(&fs)
	} else if r.File != nil && !backup.SameCA(f.Admin.CA(), r.savedCA()) {
		fs.Add(finding.ForeignSnapshot, r.File.Path, "the backup is from a Kubernetes cluster with another CA")
	}
	for _, m := range f.Surveyed() {
		r.checkRole(&fs, m)
	}
	for _, b := range r.Blanks {
		r.checkBlank(&fs, b)
	}
	if r.owner() == nil && f.Config.Hooks.Balancer == "" && len(r.Record.ControlPlanes) > 0 && len(r.Servers) > 0 {
		backends := strings.Join(lists.Map(r.Servers, r.apiAddress), ", ")
		fs.Add(finding.Balancer, hostOf(r.Record.Endpoint), "this endpoint must lead to %s", backends)
	}
	return fs
}

// nothingLeft is the refusal where there is no data to start from.
func (r *Facts) nothingLeft() finding.List {
	fs := check.Hosts(r.Cluster, false)
	r.checkSurvivors(&fs)
	fs.Add(finding.NothingLeft, r.Cluster.Config.Name, "no host that kwiz could read has the cluster's etcd data")
	return fs
}

func (r *Facts) checkSurvivors(fs *finding.List) {
	for _, name := range slices.Sorted(maps.Keys(r.Unusable)) {
		if err := r.Unusable[name]; engine.IsRetryable(err) { // it may have the newest
			fs.Add(finding.Unreachable, name, "%v", err)
		} else {
			fs.Add(finding.DamagedData, name, "the member's data cannot be used: %v", err)
		}
	}
	if r.Source != FromMember {
		return
	}
	best := r.Survivors[0]
	for _, other := range r.Survivors {
		if other.Log.ClusterID != best.Log.ClusterID {
			fs.Add(finding.Diverged, other.Name,
				"%s and %s have the data of different etcd clusters, last written at %s and %s",
				other.Name, best.Name, other.lastWriteText(), best.lastWriteText())
		}
	}
	if slices.ContainsFunc(r.Members, hasSwapped) {
		kind := finding.Diverged
		kind.Fix = "Finish the restore: run `kwiz resume`, or `kwiz etcd restore FILE`."
		fs.Add(kind, r.Cluster.Config.Name, "a restore has replaced the data of only some members")
	}
	fs.Add(finding.WritesLost, best.Name, "what never reached %s will be lost; its log ends at %s. "+
		"Each member's present data is kept next to its data directory", best.Name, best.lastWriteText())
}

// checkRole finds a host that cannot get its role, or whose certificates would keep it from starting.
func (r *Facts) checkRole(fs *finding.List, m *cluster.Machine) {
	hasRole := m.Is(config.ControlPlane) || m.Is(config.Etcd)
	switch {
	case !hasRole || !m.WasRead():
	case m.Foreign:
		fs.Add(finding.WrongHost, m.Name, "%s is a node of another cluster", m.Name)
	case m.Is(config.Etcd) && !m.Is(config.ControlPlane) && !r.External && !slices.Contains(r.Members, m):
		fs.Add(finding.StackedEtcd, m.Name, "this cluster's etcd is stacked: the members run on the control planes")
	case m.Is(config.ControlPlane) && len(r.Servers) == 0, r.Source == FromFile && len(r.Members) == 0:
		fs.Merge(finding.NothingLeft, m.Name, "there are no files to rebuild the host from: a plain snapshot has none")
	case r.blank(m) == nil:
		for _, c := range m.Certificates {
			if !c.Expires.After(r.Cluster.Time) {
				fs.Merge(finding.CertExpired, m.Name, "%s has expired", c.Name)
			}
		}
	}
}

func (r *Facts) checkBlank(fs *finding.List, b *Blank) {
	m := b.Machine
	isEtcds := func(trace string) bool { return strings.Contains(trace, "/etcd") }
	var ports []int
	if left := lists.Reject(m.Traces, isEtcds); b.ControlPlane != nil && len(left) > 0 && !isHalfRebuilt(m) {
		kind := finding.Leftovers
		kind.Fix = "Take a blank host. If you override this finding, kwiz replaces the files, and keeps copies."
		fs.Add(kind, m.Name, "the host is no control plane, and has %s", finding.Some(left))
	} else if b.ControlPlane != nil {
		api, _ := strconv.Atoi(staticPod(b.ControlPlane, kubeadm.APIServer).Port())
		ports = []int{api, 10257, 10259}
	}
	if b.Etcd != nil {
		ports = append(ports, 2379, 2380)
		if old := b.Etcd.Member; old.Layout == string(etcdconf.Unknown) || old.DataDir == "" {
			fs.Add(finding.EtcdLayout, m.Name, "kwiz cannot copy how etcd was set up on %s", b.Etcd.Name)
		}
	}
	for _, port := range lists.Filter(ports, func(port int) bool { return slices.Contains(m.Ports, port) }) {
		fs.Add(finding.PortTaken, m.Name, "port %d is in use", port)
	}
	if !m.Systemd {
		fs.Add(finding.NoSystemd, m.Name, "systemd is not running")
	}
	if len(b.NodeIPs()) == 0 {
		fs.Add(finding.NodeAddress, m.Name, "%s has no address of the cluster's IP family", m.Name)
	}
	check.Clock(fs, m, r.hosts()[0])
	if b.needsKubelet() {
		join.CheckSetup(fs, r.Cluster, r.Setup, m)
		supply.Check(fs, &r.Setup.Binaries, m, b.version())
	}
	if pairs := r.Rebuild.Unsignable(&b.Host); len(pairs) > 0 {
		files := lists.Map(pairs, func(pair etcdconf.Pair) string { return pair.Certificate })
		fs.Add(finding.CannotSign, m.Name,
			"the host needs its own %s, and the CA's key is missing", finding.Some(files))
	}
	for _, old := range b.Templates() {
		for _, found := range lists.Filter(backup.CheckHosts([]archive.Host{*old}), event.Finding.Blocks) {
			fs.Merge(finding.KeyMismatch, m.Name, "among the files of %s, %s", old.Name, found.Message)
		}
	}
}
