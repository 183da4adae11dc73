# reboot mark|ask|inhibitors|now: mark a reboot as due; print the boot's ID and the mark;
# print logind's inhibitor locks, if there is a logind; reboot if the mark is there.
# The mark is in /run, so the reboot itself removes it, and a retry never reboots twice.
set -eu
due=/run/kwiz-reboot
case $1 in
mark) : >$due ;;
ask) echo "$(cat /proc/sys/kernel/random/boot_id) $([ ! -e $due ] || echo due)" ;;
inhibitors)
	busctl --json=short call org.freedesktop.login1 /org/freedesktop/login1 org.freedesktop.login1.Manager \
		ListInhibitors 2>/dev/null || true
	;;
now) [ ! -e $due ] || [ "$(systemctl is-system-running)" = stopping ] || systemctl --no-block reboot ;;
esac
