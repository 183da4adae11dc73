package finding

// Upgrading.
var (
	VersionSkew = kind("version-skew", Final,
		"Set --via to a release of each intermediate minor version, and include the nodes that are furthest behind.")
	UnsupportedVersion = kind("unsupported-version", Blocks,
		"Use a newer kwiz. If you override this finding, kwiz treats the version like the newest one that it supports.")
	ControlPlanesFirst = kind("control-planes-first", Warns, "")
	Downgrade          = kind("downgrade", Final,
		"Choose the cluster's version or a later one: kwiz does not downgrade.")
	OwnAddons = kind("own-addons", Blocks,
		"Save the add-ons' objects in kube-system, override this finding, "+
			"and apply the objects again after the upgrade.")
	RunUnfinished = kind("run-unfinished", Blocks,
		"Continue the reboot with `kwiz resume`, or accept the node as it is with `kwiz uncordon <host>`.")
	LeftBehind = kind("left-behind", Blocks,
		"Repair the host first. If you override this finding, kwiz continues without the host.")
)

// What an upgrade would break.
var (
	EditsKept = kind("edits-kept", Warns,
		"Run `kwiz config adopt`, which puts the edits in kubeadm's ConfigMaps or in patches.")
	AddonKept = kind("addon-kept", Warns,
		"Check that the add-on supports the new version, and upgrade the rest of it yourself.")
	ChangePending = kind("change-pending", Warns,
		"If you do not want these changes, first remove them from the ConfigMaps or patches.")
	ManifestEdited = kind("manifest-edited", Blocks,
		"Make the manifest match kubeadm-config and kubeadm.patches. If you override this finding, "+
			"kwiz drops the lines marked with a minus.")
	KubeletEdited = kind("kubelet-edited", Blocks,
		"Make the file match kubelet-config and kubeadm.patches. If you override this finding, "+
			"kwiz drops the lines marked with a minus.")
	ManifestUnsure = kind("manifest-unsure", Warns,
		"Put your own edits in kubeadm-config, or in the kubeadm.patches directory.")
	EditsUnknown = kind("edits-unknown", Blocks,
		"Fix the read error. If you override this finding, kwiz lets kubeadm overwrite any edits.")
	RehearsalFailed = kind("rehearsal-failed", Blocks,
		"Correct the problem that kubeadm reports. To skip a preflight check, add it to kubeadm.ignorePreflightErrors.")
	StrayManifest = kind("stray-manifest", Blocks,
		"Move the copy out of the manifests directory: the kubelet reads every file in it, "+
			"and may keep running the old pod.")
	PodsRefused = kind("pods-refused", Blocks,
		"Relax the quota, policy or webhook for the upgrade, or add CreateJob to kubeadm.ignorePreflightErrors.")
	CustomCorefile = kind("custom-corefile", Final,
		"Save the ConfigMap, add CoreDNSUnsupportedPlugins to kubeadm.ignorePreflightErrors, and test DNS afterwards.")
	KubeletFlag = kind("kubelet-flag", Blocks,
		"Remove the flag. If you change a unit file, run `systemctl daemon-reload`.")
	KubeletStart   = kind("kubelet-start", Blocks, "Repair the kubelet's certificate, policy or unit first.")
	SettingRefused = kind("setting-refused", Blocks,
		"Remove the setting, or replace it as the release notes say. If you override this finding, "+
			"kwiz rolls back any component that fails.")
	ImagePull = kind("image-pull", Final,
		"Put the image in the registry or on the control planes, and check imageRepository in kubeadm-config.")
	RemovedAPI = kind("removed-api", Blocks,
		"Move the API's clients to a newer API version; the audit log names the clients. Then override this finding.")
	CgroupV1 = kind("cgroup-v1", Blocks,
		"Boot the host with cgroup v2. Or add SystemVerification to kubeadm.ignorePreflightErrors, "+
			"and set failCgroupV1: false in the ConfigMap kubelet-config, or in the kubelet's own file if it has one.")
	EtcdFloor     = kind("etcd-floor", Warns, "Upgrade etcd to that version first: `kwiz etcd upgrade VERSION`.")
	RuntimeTooOld = kind("runtime-too-old", Blocks, "Set --containerd to a later version.")
	RuntimeBehind = kind("runtime-behind", Warns,
		"Upgrade the container runtime, before or soon after this upgrade.")
	KeysDiffer = kind("keys-differ", Blocks,
		"Copy the correct file to every control plane, and restart their static pods.")
	NetworkPlugin = kind("network-plugin", Warns,
		"Check that the CNI plugin supports the new Kubernetes version, "+
			"and upgrade the plugin as its documentation says.")
	Unchecked = kind("unchecked", Warns, "Check this yourself, or fix the error and try again.")
)
