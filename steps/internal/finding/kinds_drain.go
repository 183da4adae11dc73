package finding

// Draining.
var (
	BarePods      = kind("bare-pods", Blocks, "Give them a controller, or pass --force to lose them.")
	EmptyDirData  = kind("emptydir-data", Blocks, "Save the data, then pass --delete-emptydir-data.")
	DaemonSetPods = kind("daemonset-pods", Blocks, "Leave out --ignore-daemonsets=false: such pods stay on the node.")
	PDBNever      = kind("budget-never", Blocks, "Scale the workload up, or loosen the budget.")
	PDBOverlap    = kind("budget-overlap", Blocks, "Change the budgets so that only one selects each pod.")
	PDBStuck      = kind("budget-stuck", Blocks, "Repair the pods or make room for them, or loosen the budget; "+
		"unhealthyPodEvictionPolicy: AlwaysAllow lets unready pods go.")
	EvictionDenied = kind("eviction-denied", Blocks, "Do what the webhook or policy asks, or exempt the pod from it.")
	EvictionWaits  = kind("eviction-waits", Warns, "The drain waits for this until its deadline; --timeout sets that.")
	PinnedPods     = kind("pinned-pods", Blocks,
		"Move the data or loosen the pod's placement. If allowed, it runs nowhere else.")
	NoRoom = kind("no-room", Blocks,
		"Add or uncordon a node that suits the pod, or loosen what it asks for. If allowed, it stays Pending.")
	PodsReturn      = kind("pods-return", Warns, "Expect them to be down for as long as their node is.")
	CordonTolerated = kind("cordon-tolerated", Warns,
		"Narrow the pod's tolerations, so that they leave out node.kubernetes.io/unschedulable.")
	JobFails = kind("job-fails", Blocks, "Pass --wait-for-jobs to let it finish first.")
	PodStuck = kind("pod-stuck", Blocks, "See what holds it with kubectl describe pod. "+
		"To leave it behind, pass --skip-wait-for-delete-timeout.")
	NotReplaced = kind("not-replaced", Blocks, "Change the template or the policy; for a webhook, run one of its "+
		"pods on another node. If allowed, the pod is not replaced.")
	StatefulSetWaits = kind("statefulset-waits", Blocks,
		"Repair the earlier pod, or make room for it. If allowed, this one is down for as long as that one.")
	NewRevision = kind("new-revision", Warns,
		"See that the update may go ahead; kubectl rollout history shows the StatefulSet's revisions.")
	NowhereToGo = kind("nowhere-to-go", Warns, "Add or uncordon another node, or expect the pods to stay Pending.")
)
