package finding

// Upgrading.
var (
	VersionSkew = kind("version-skew", Final,
		"Name a release of each minor on the way with --via, and take along the nodes that are furthest behind.")
	UnsupportedVersion = kind("unsupported-version", Blocks,
		"Use a newer kwiz. If allowed, kwiz treats the version like the newest that it knows.")
	ControlPlanesFirst = kind("control-planes-first", Warns, "They are upgraded first, kubelets and all.")
	Downgrade          = kind("downgrade", Final, "Name a version at or above the cluster's: there is no going back.")
	OwnAddons          = kind("own-addons", Blocks,
		"Save their objects in kube-system, allow this, and apply them again after the upgrade.")
	RunUnfinished = kind("run-unfinished", Blocks,
		"Continue that reboot with kwiz resume, or accept the node as it is with kwiz uncordon.")
	LeftBehind = kind("left-behind", Blocks, "Repair it first. If allowed, the run goes on without it.")
)

// What an upgrade would break.
var (
	EditsKept = kind("edits-kept", Warns,
		"kubeadm by hand would erase them. Put them in its ConfigMaps, or in the directory of kubeadm.patches.")
	AddonKept = kind("addon-kept", Warns,
		"See that it suits the new version, and upgrade the rest of it yourself.")
	ChangePending  = kind("change-pending", Warns, "If you do not want that, take it out of them first.")
	ManifestEdited = kind("manifest-edited", Blocks,
		"Make the manifest agree with kubeadm-config and kubeadm.patches. If allowed, the lines with - are lost.")
	KubeletEdited = kind("kubelet-edited", Blocks,
		"Make the file agree with kubelet-config and kubeadm.patches. If allowed, the lines with - are lost.")
	ManifestUnsure = kind("manifest-unsure", Warns,
		"Put any edits of your own in kubeadm-config, or in the directory of kubeadm.patches.")
	EditsUnknown    = kind("edits-unknown", Blocks, "Remove the cause. If allowed, kubeadm overwrites any edits there.")
	RehearsalFailed = kind("rehearsal-failed", Blocks,
		"Correct what kubeadm names. To pass over one of its checks, list that in kubeadm.ignorePreflightErrors.")
	StrayManifest = kind("stray-manifest", Blocks,
		"Move the copy out of that folder: the kubelet reads every file there, and may keep running the old pod.")
	PodsRefused = kind("pods-refused", Blocks,
		"Lift that for the upgrade, or list CreateJob in kubeadm.ignorePreflightErrors.")
	CustomCorefile = kind("custom-corefile", Final, "Save that ConfigMap, "+
		"list CoreDNSUnsupportedPlugins in kubeadm.ignorePreflightErrors, and check DNS afterwards.")
	KubeletFlag = kind("kubelet-flag", Blocks,
		"Take the flag out; after a change to a unit, run systemctl daemon-reload.")
	KubeletStart   = kind("kubelet-start", Blocks, "Repair that first.")
	SettingRefused = kind("setting-refused", Blocks,
		"Take the setting out, or replace it as the release notes say. If allowed, whatever fails is rolled back.")
	ImagePull = kind("image-pull", Final,
		"Put the image in the registry or on the control planes, and check imageRepository in kubeadm-config.")
	RemovedAPI = kind("removed-api", Blocks,
		"Move its clients to a newer version of the API; the audit log names them. Allow this once they have moved.")
	CgroupV1 = kind("cgroup-v1", Blocks, "Boot the host with cgroup v2. Or list SystemVerification in "+
		"kubeadm.ignorePreflightErrors, and set failCgroupV1: false in the ConfigMap kubelet-config, "+
		"or in the kubelet's own file if it has one.")
	EtcdFloor     = kind("etcd-floor", Warns, "Run kwiz etcd upgrade to that version first.")
	RuntimeTooOld = kind("runtime-too-old", Blocks, "Upgrade the container runtime first.")
	RuntimeBehind = kind("runtime-behind", Warns, "Upgrade the container runtime, before or soon after.")
	KeysDiffer    = kind("keys-differ", Blocks,
		"Copy the right file to every control plane, and restart its static pods.")
	NetworkPlugin = kind("network-plugin", Warns,
		"See that its version supports the new Kubernetes, and upgrade it by its own manual.")
	Unchecked = kind("unchecked", Warns, "Look for yourself, or remove the cause and try again.")
)
