# service VERB UNIT: hold (let nothing start it), retire (hold and stop), stop, start, restart, or reload its files.
# Standard input, if any, is variables that override the unit's own until the next VERB.
set -eu
trap '' HUP PIPE
verb=$1 unit=$2
# The hold in /etc outlasts a reboot, and the one in /run a Puppet that purges the unit's drop-ins.
hold=systemd/system/$unit.d/zz-kwiz-hold.conf
override=/run/systemd/system/$unit.d/zz-kwiz-override.conf variables=/run/kwiz/zz-kwiz-override.env
rm -f "$override"
case $verb in
hold | retire)
	# Unlike a mask, this lets a package or Puppet believe that its start succeeded.
	for file in "/etc/$hold" "/run/$hold"; do
		mkdir -p "${file%/*}"
		printf '# kwiz takes this away when the host joins etcd.\n[Unit]\nConditionPathExists=!%s\n' "$file" >"$file"
		sync -d "$file"
	done
	;;
start)
	rm -f "/etc/$hold" "/run/$hold"
	mkdir -p /run/kwiz "${override%/*}"
	cat >$variables
	[ ! -s $variables ] || printf '[Service]\nEnvironmentFile=-%s\n' $variables >"$override"
	;;
esac
systemctl daemon-reload
# An etcd without a quorum may never heed SIGTERM, and systemd would wait 90 s before it did the same.
stop() { timeout 15 systemctl stop "$unit" || { systemctl kill -s KILL "$unit" || true; systemctl stop "$unit"; }; }
case $verb in
retire) [ "$(systemctl show "$unit" -p LoadState --value)" != loaded ] || stop ;;
stop) stop ;;
start | restart)
	systemctl reset-failed "$unit" 2>/dev/null || true
	systemctl enable --no-reload --quiet "$unit" 2>/dev/null || true
	# etcd counts as started only once it has a quorum.
	systemctl "$verb" --no-block "$unit"
	;;
esac
