# tune modules NAME... | sysctls KEY=VALUE... | swap | units | containerd: apply the host's files to the running host.
set -eu
trap '' HUP PIPE
what=$1
shift
case $what in
modules) for name; do modprobe "$name"; done ;;
# Only the given keys are set: applying all files would also apply whatever else is pending in them.
sysctls) for setting; do echo "${setting##*=}" >"/proc/sys/${setting%=*}"; done ;;
swap)
	# fstab does not list zram, nor a partition that systemd finds by its type.
	systemctl mask --quiet swap.target
	swapoff -a
	;;
units) systemctl daemon-reload ;;
containerd)
	systemctl enable --no-reload --quiet containerd
	# With another KillMode, the restart would kill every container that runs here.
	if [ "$(systemctl show containerd -p KillMode --value)" != process ]; then
		mkdir -p /run/systemd/system/containerd.service.d
		printf '[Service]\nKillMode=process\n' >/run/systemd/system/containerd.service.d/zz-kwiz-spare.conf
	fi
	systemctl daemon-reload
	systemctl reset-failed containerd 2>/dev/null || true
	# Its ctr is beside it, which need not be on the PATH.
	program=$(systemctl show containerd -p ExecStart --value | sed -n 's/^{ path=\([^ ]*\).*/\1/p')
	PATH=$PATH${program:+:${program%/*}}
	# containerd counts as started even if its CRI has refused the settings.
	if ! systemctl restart containerd || ctr plugins list | grep -Eq 'cri.*[[:space:]]error'; then
		journalctl -u containerd -n 200 -o cat --no-pager |
			grep -Ei 'failed to load plugin.*cri|^containerd: ' | tail -n 3 >&2
		echo "containerd does not start with the new settings" >&2
		exit 1
	fi
	;;
esac
