package node

import (
	"slices"

	"kwiz/steps/op"
)

// replaceRunbook is kwiz node replace. It adds before it removes, so that the cluster is never a host short.
func replaceRunbook(e *op.Env, c *Change) []op.Stage {
	if c.Departure.Dead {
		return replaceDeadRunbook(e, c)
	}
	return slices.Concat(
		provisionHosts(e, c),
		download(e, c),
		prepareNodes(e, c),
		snapshotEtcd(e, c),
		removeStaleMembers(e, c),
		addMembers(e, c),
		removeFromHiera(e, c),
		updateEtcdServers(e, c),
		allowNewHosts(e, c),
		joinNodes(e, c),
		AddToBalancer(e, c, c.Joining),
		addToLocalProxies(e, c),
		finishAsKubespray(e, c),

		removeFromBalancer(e, c),
		removeFromLocalProxies(e, c),
		moveEndpoint(e, c),
		emptyNodes(e, c),
		leaveEndpointAndEtcd(e, c),

		updateMembers(e, c),
		updateKubeadmFiles(e, c),
		UpdateNoProxy(e, c),
		removeNodes(e, c),
		disallowOldHosts(e, c),
		updateConfiguration(e, c),
	)
}

// replaceDeadRunbook removes first: etcd takes no member while one is down, and the nodes may be without their
// endpoint. Only the old Node stays to the end, since a later run would read the labels and taints from it.
func replaceDeadRunbook(e *op.Env, c *Change) []op.Stage {
	remove := slices.Concat(
		confirmDeath(e, c),
		removeFromBalancer(e, c),
		removeFromLocalProxies(e, c),
		snapshotEtcd(e, c),
		removeStaleMembers(e, c),
		removeMembers(e, c),
		removeFromHiera(e, c),
		moveEndpoint(e, c),
		emptyNodes(e, c),
	)
	add := slices.Concat(
		prepareNodes(e, c), // only now, since the endpoint may have been the dead host
		addMembers(e, c),
		updateEtcdServers(e, c),
		allowNewHosts(e, c),
		joinNodes(e, c),
		AddToBalancer(e, c, c.Joining),
		addToLocalProxies(e, c),
		finishAsKubespray(e, c),
		updateMembers(e, c),
		updateKubeadmFiles(e, c),
		UpdateNoProxy(e, c),
		removeNodes(e, c),
		disallowOldHosts(e, c),
		updateConfiguration(e, c),
	)
	if c.Joining[0].Address == "" { // the nodes must not wait for a host to be provisioned
		return slices.Concat(remove, provisionHosts(e, c), download(e, c), add)
	}
	return slices.Concat(download(e, c), remove, add)
}
