# consumers FILE...: for each container of the kubelet's that uses one of the files, print the ID of its process, that
# process's name, its pod as NAMESPACE_NAME_UID, and "stale" if the file has changed since it started. Changes nothing.

# uses FILE: whether $process mounts the file itself, which may have been replaced since, or names it in a setting.
uses() {
	awk -v file="$1" '
		function ends(whole, part) { return substr(whole, length(whole) - length(part) + 1) == part }
		{ sub(/\/\/deleted$/, "", $4) }
		$4 != "/" && (ends($4, file) || ends(file, $4)) { found = 1 }
		END { exit !found }' "$process/mountinfo" && return
	cat "$process/cmdline" "$process/environ" | tr '\0= ' '\n' | grep -F "/${1##*/}" | {
		# shellcheck disable=SC3013 # every sh on Linux has -ef
		while read -r word; do [ ! "$process/root/$word" -ef "$1" ] || exit 0; done
		exit 1
	}
}

names=$(for file; do echo "/${file##*/}"; done)
# shellcheck disable=SC2013 # these paths have no spaces
for process in $(grep -lsF "$names" /proc/[0-9]*/mountinfo /proc/[0-9]*/cmdline /proc/[0-9]*/environ |
	sed 's|/[a-z]*$||' | sort -u); do
	uid=$(sed -n 's/.*kubepods.*pod\([0-9a-f][0-9a-f_-]\{31,\}\).*/\1/p' "$process/cgroup" | tr _ - | head -n 1)
	parent=$(awk '$1 == "PPid:" { print $2 }' "$process/status")
	# Only a container's first process has a parent outside it.
	if [ -z "$uid" ] || grep -q kubepods "/proc/$parent/cgroup"; then continue; fi
	changed=$(for file; do ! uses "$file" || stat -Lc %.2Y "$file"; done | tr '\n' ' ')
	[ -n "$changed" ] || continue
	for pod in /var/log/pods/*_"$uid"; do break; done
	awk -v now="$(date +%s.%N)" -v changed="$changed" -v who="$(tr -d ' \n' <"$process/comm") ${pod##*/}" '
		NR == 1 { booted = now - $1 }
		NR == 2 {
			id = $1
			sub(/.*\) /, "")
			for (i = split(changed, at); i > 0; i--) if (at[i] > booted + $20 / 100 && at[i] <= now) stale = " stale"
			print id, who stale
		}' /proc/uptime "$process/stat"
done 2>/dev/null
exit 0
