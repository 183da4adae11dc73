# needs-reboot: print why the installed updates need a reboot, if they do. Changes nothing.
# Each sign ends with the reboot, so a timer never reboots a host twice for one update.
newer_kernel() {
	booted=$(awk '$1 == "btime" { print $2 }' /proc/stat)
	for kernel in /boot/vmlinuz-[0-9]*; do
		[ -f "$kernel" ] && [ "$(stat -c %Z "$kernel")" -gt "$booted" ] && return
	done
	return 1
}

if [ -e /run/reboot-required ]; then # Debian, Ubuntu, and the convention of other tools
	echo "reason /run/reboot-required exists"
elif [ -e /run/reboot-needed ]; then # SUSE
	echo "reason /run/reboot-needed exists"
elif newer_kernel; then
	echo "reason a kernel was installed"
elif command -v needs-restarting >/dev/null; then
	# Its status is 1 for its own errors too.
	answer=$(LC_ALL=C needs-restarting -r 2>&1 </dev/null) || case $answer in
	*"Reboot is required"*) echo "reason needs-restarting says so" ;;
	*) printf 'needs-restarting failed: %s\n' "$answer" >&2 && exit 1 ;;
	esac
fi
echo asked
