package finding

// Changing the configuration.
var (
	ConfigDrift = kind("config-drift", Warns,
		"To see the differences, run `kwiz config diff`. Roll out pending changes with `kwiz config apply`, "+
			"and save manual edits with `kwiz config adopt`.")
	UnsafeSetting = kind("unsafe-setting", Final,
		"Leave the setting as it is. If it was changed in the ConfigMap, change it back with `kubectl edit`.")
	NotMounted = kind("not-mounted", Blocks,
		"Add the directory to the component's extraVolumes, and set --file to copy a file that the hosts do not have.")
	SettingOverridden = kind("setting-overridden", Warns, "To use the cluster's value, remove the host's own.")
	KeyInUse          = kind("key-in-use", Final,
		"Keep the old provider or key after the new one, and apply that file: kwiz rewrites the stored data. "+
			"Then remove the old one in a second run.")
	NotAdopted = kind("not-adopted", Warns,
		"Keep upgrading with kwiz, which preserves the edit, or undo the edit: `kwiz config apply --discard-edits`.")
	KubesprayReverts = kind("kubespray-reverts", Warns,
		"Set the variable in the inventory before kubespray runs again.")
)

// Replacing containerd.
var (
	OtherRuntime = kind("other-runtime", Blocks,
		"Upgrade the node's runtime with `kwiz node reboot --run`. If you override this finding, "+
			"kwiz leaves that runtime as it is.")
	DownloadFailed = kind("download-failed", Final,
		"Check the version, and mirrors.containerd in the configuration.")
	ContainerdPackaged = kind("containerd-packaged", Warns,
		"From now on, upgrade containerd with `kwiz upgrade --containerd VERSION`. "+
			"Keep the package, for its unit and runc.")
)
