package finding

// Draining.
var (
	BarePods = kind("bare-pods", Blocks,
		"Give the pods a controller, or pass --force to delete them permanently.")
	EmptyDirData  = kind("emptydir-data", Blocks, "Save the data, then pass --delete-emptydir-data.")
	DaemonSetPods = kind("daemonset-pods", Blocks,
		"Leave out --ignore-daemonsets. If you override this finding, kwiz leaves the DaemonSet pods on the node.")
	PDBNever = kind("budget-never", Blocks,
		"Scale the workload up, or relax the PodDisruptionBudget (PDB). If you override this finding, "+
			"kwiz waits for the PDB to allow the eviction until the drain times out.")
	PDBOverlap = kind("budget-overlap", Blocks,
		"Change the PodDisruptionBudgets so that only one selects each pod.")
	PDBStuck = kind("budget-stuck", Blocks,
		"Repair the pods or make room for them, or relax the PodDisruptionBudget (PDB). "+
			"To allow the eviction of unready pods, give the PDB unhealthyPodEvictionPolicy: AlwaysAllow.")
	EvictionDenied = kind("eviction-denied", Blocks, "Do what the webhook or policy asks, or exempt the pod.")
	EvictionWaits  = kind("eviction-waits", Warns, "To change how long the drain waits, set --timeout.")
	PinnedPods     = kind("pinned-pods", Blocks,
		"Move the data, or relax the pod's placement rules. If you override this finding, kwiz evicts the pod, "+
			"which cannot run on another node.")
	NoRoom = kind("no-room", Blocks,
		"Add or uncordon a node that fits the pod, or reduce the pod's requirements. If you override this finding, "+
			"kwiz evicts the pod, which stays Pending until a node fits.")
	PodsReturn      = kind("pods-return", Warns, "")
	CordonTolerated = kind("cordon-tolerated", Warns,
		"Change the pod's tolerations so that they do not match node.kubernetes.io/unschedulable.")
	JobFails = kind("job-fails", Blocks, "Pass --wait-for-jobs to let the Job finish first.")
	PodStuck = kind("pod-stuck", Blocks,
		"Find out what holds the pod: `kubectl describe pod`. To drain without waiting for the pod, "+
			"set --skip-wait-for-delete-timeout.")
	NotReplaced = kind("not-replaced", Blocks,
		"Change the pod template or the policy. For a webhook, run one of its pods on another node. "+
			"If you override this finding, kwiz evicts the pod, and nothing replaces it.")
	StatefulSetWaits = kind("statefulset-waits", Blocks,
		"Repair the earlier pod, or make room for it. If you override this finding, kwiz evicts this pod, "+
			"which stays down until the earlier pod is ready.")
	NewRevision = kind("new-revision", Warns,
		"Check that the update is safe: `kubectl rollout history` shows the StatefulSet's revisions.")
	OnlyReplica     = kind("only-replica", Warns, "Run a second replica, or accept the downtime.")
	DropsRequests   = kind("drops-requests", Warns, "Change the setting, or accept that some requests fail.")
	SurgeUnfinished = kind("surge-unfinished", Warns,
		"Drain the node to remove the pod, or give the pod back to its ReplicaSet with `kwiz uncordon NAME`.")
	NowhereToGo = kind("nowhere-to-go", Warns,
		"Add or uncordon another node, so that the evicted pods do not stay Pending.")
)
