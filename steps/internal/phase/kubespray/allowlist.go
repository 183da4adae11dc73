package kubespray

import (
	"context"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/internal/step"
)

// With kubelet_systemd_hardening, the kubelet's unit lists the addresses that it may talk to:
// those of all nodes, or of the control planes alone.
var allowLine = regexp.MustCompile(`(?m)^IPAddressAllow=[ \t]*\S[^\r\n]*`)

// HasAllowList reports whether the machine's kubelet has such a list.
func HasAllowList(m *cluster.Machine) bool {
	return m.WasRead() && len(allowed(&m.State)) > 0
}

func entriesOf(line string) []string {
	return strings.Fields(strings.TrimPrefix(line, "IPAddressAllow="))
}

func allowed(state *host.State) (entries []string) {
	for _, name := range state.KubeletFiles {
		for _, line := range allowLine.FindAllString(string(state.Files[name]), -1) {
			entries = append(entries, entriesOf(line)...)
		}
	}
	return entries
}

func allows(entries []string, address string) bool {
	ip, _ := netip.ParseAddr(address)
	return slices.ContainsFunc(entries, func(entry string) bool {
		network, _ := netip.ParsePrefix(entry)
		return entry == "any" || entry == address || network.Contains(ip)
	})
}

func ipsOf(f *cluster.Facts, m *cluster.Machine) []string {
	return lists.Filter(f.Aliases(m), func(alias string) bool {
		_, err := netip.ParseAddr(alias)
		return err == nil
	})
}

// AllowListFiles are the files to change on a host in this state, so that its kubelet's list follows the hosts.
func AllowListFiles(f *cluster.Facts, state *host.State, joining, leaving []*cluster.Machine) (files []prepare.File) {
	entries := allowed(state)
	missesWorker := slices.ContainsFunc(f.Nodes, func(n kube.Node) bool {
		isAllowed := func(address string) bool { return allows(entries, address) }
		return !slices.Contains(cluster.Names(joining), n.Name) && !slices.ContainsFunc(n.Addresses, isAllowed)
	})
	var add, drop []string
	for _, m := range joining {
		if cluster.HasControlPlaneRole(m) || !missesWorker {
			add = append(add, lists.Reject(ipsOf(f, m), func(ip string) bool { return allows(entries, ip) })...)
		}
	}
	for _, m := range leaving {
		drop = append(drop, ipsOf(f, m)...)
	}
	for _, name := range state.KubeletFiles {
		file := prepare.File{Path: name}
		file.Content = allowLine.ReplaceAllFunc(state.Files[name], func(line []byte) []byte {
			old := entriesOf(string(line))
			fresh := append(lists.Without(old, drop...), add...)
			if add = nil; slices.Equal(old, fresh) || len(fresh) == 0 { // an empty line would clear the others
				return line
			}
			edited := "IPAddressAllow=" + strings.Join(fresh, " ")
			file.Shown = append(file.Shown, "-"+string(line), "+"+edited)
			return []byte(edited)
		})
		if file.Shown != nil {
			files = append(files, file)
		}
	}
	return files
}

// NeedsAllowList reports whether a node needs UpdateAllowList. A host that is yet to be provisioned has no address.
func NeedsAllowList(f *cluster.Facts, m *cluster.Machine, joining, leaving []*cluster.Machine) bool {
	unprovisioned := slices.ContainsFunc(joining, func(m *cluster.Machine) bool { return m.Address == "" })
	return HasAllowList(m) && (unprovisioned || AllowListFiles(f, &m.State, joining, leaving) != nil)
}

// UpdateAllowList edits the list in a kubelet's unit. systemd applies it to the running kubelet at a reload.
func UpdateAllowList(s *cluster.Survey, m *cluster.Machine, joining, leaving []*cluster.Machine) engine.Step {
	base := engine.Step{ID: "addresses", Title: "Update IPAddressAllow", Timeout: s.Timeouts.Step, Skippable: true}
	return step.OnHost(s, m, base,
		func(context.Context, *host.State) (bool, error) { return false, nil }, // the file does not show the reload
		func(ctx context.Context, h host.Host, state *host.State) error {
			for _, file := range AllowListFiles(s.Facts, state, joining, leaving) {
				if err := h.Replace(ctx, file.Path, file.Content); err != nil {
					return err
				}
				state.Files[file.Path] = file.Content
				engine.Logf(ctx, "%s: %s", file.Path, file.Shown[1][1:])
			}
			// A joining host copies the surveyed unit, and needs its own address.
			for _, name := range state.KubeletFiles {
				s.Update(func() { m.Files[name] = state.Files[name] })
			}
			return h.Tune(ctx, "units")
		})
}
