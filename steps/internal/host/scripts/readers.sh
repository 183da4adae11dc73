# readers NAME FILE...: print the ID of each process of that name on the host's own network,
# and "stale" after it if one of the files has changed since it started. Changes nothing.
name=$(printf %.15s "$1")
shift
changed=$(stat -Lc %.2Y "$@" 2>/dev/null | tr '\n' ' ')
# shellcheck disable=SC2013 # these paths have no spaces
for comm in $(grep -lx "$name" /proc/[0-9]*/comm 2>/dev/null); do
	process=${comm%/comm}
	[ "$(readlink "$process/ns/net")" = "$(readlink /proc/self/ns/net)" ] || continue
	# The clock is read first, so that a slow host errs towards a restart. A date in the future is ignored.
	awk -v now="$(date +%s.%N)" -v changed="$changed" '
		NR == 1 { booted = now - $1 }
		NR == 2 {
			for (i = split(changed, at); i > 0; i--) if (at[i] > booted + $22 / 100 && at[i] <= now) stale = " stale"
			print $1 stale
		}' /proc/uptime "$process/stat"
done 2>/dev/null
exit 0
