# processes NAME: print the ID and the arguments of each process of that name on the host's own network.
# shellcheck disable=SC2013 # these paths have no spaces
for comm in $(grep -lx "$(printf %.15s "$1")" /proc/[0-9]*/comm 2>/dev/null); do
	process=${comm%/comm}
	[ "$(readlink "$process/ns/net")" != "$(readlink /proc/self/ns/net)" ] ||
		printf '%s %s\n' "${process##*/}" "$(tr '\0\n' '  ' <"$process/cmdline")"
done 2>/dev/null
exit 0
