# job NAME SIZE COMMAND...: run COMMAND so that it outlives this connection, show its output,
# and exit with its status. If the job is running already, follow it instead of starting another.
# Standard input, SIZE bytes, is kept as /run/kwiz/NAME.yaml for as long as COMMAND runs.
set -eu
name=$1 size=$2
shift 2
dir=/var/lib/kwiz/jobs/$name input=/run/kwiz/$name.yaml
mask=$(umask)
umask 077
mkdir -p "$dir" /run/kwiz
: >>"$dir/log" # for a caller that follows a job which has not run yet
exec 9>>"$dir/lock"
# A probe shares the lock for a moment; only a job holds it alone.
claim() {
	until flock -n 9; do
		flock -sn "$dir/lock" true || return 1
		sleep 0.05
	done
}
# In a scope of its own, a job is spared when logind ends the session's processes (KillUserProcesses).
# Unlike a service, a scope inherits the lock and the environment, and keeps neither in its properties.
detach() {
	# Since systemd 254 there is a flag, and since 258 a need, to leave the $ in arguments alone.
	for literal in --expand-environment=no --quiet; do
		if systemd-run --scope --quiet "$literal" true 2>/dev/null; then
			exec setsid systemd-run --scope --quiet "$literal" --collect \
				--unit "kwiz-$name-$$" --description "kwiz: $name" -- "$@"
		fi
	done
	exec setsid "$@"
}
if [ $# -gt 0 ] && claim; then
	# The old status goes first, so that a follower cannot take it for this run's.
	rm -f "$dir/status" "$dir/restarted"
	: >"$dir/log"
	cat >"$input"
	[ "$(wc -c <"$input")" -eq "$size" ] || { rm "$input"; echo "the input arrived incomplete" >&2; exit 1; }
	umask "$mask"
	case $1 in */*) PATH=$PATH:${1%/*} ;; esac # kubeadm runs the kubelet, which is beside it
	# shellcheck disable=SC2016 # the inner shell expands them
	detach sh -c 'dir=$1 input=$2
		shift 2
		"$@" 9>&- &
		job=$!
		echo $job >"$dir/pid"
		# A log that passes 32 MiB starts over, so that it cannot fill the disk.
		while sleep 0.5 && kill -0 $job; do
			[ "$(wc -c <"$dir/log")" -lt 33554432 ] || { flock 8 && : >"$dir/log" >"$dir/restarted"; } 8<"$dir/log"
		done 9>&- 2>/dev/null &
		wait $job
		echo $? >"$dir/status"
		rm -f "$input"' \
		job "$dir" "$input" "$@" </dev/null >>"$dir/log" 2>&1 &
fi
exec 9>&-

# tail --pid would be simpler, but that of uutils loses the last lines, which say why a job has failed.
exec 8<"$dir/log" 9<"$dir/lock"
show() {
	# Without the lock, a log could have started over, and even be complete, before its marker exists.
	if flock "$dir/log" rm "$dir/restarted" 2>/dev/null; then exec 8<"$dir/log"; fi
	cat <&8
}
until flock -s -w 0.5 9; do
	[ $? -eq 1 ] || exit
	show
done
exec 9<&-
show
[ -s "$dir/status" ] || { echo "$name was interrupted on the host" >&2; exit 1; }
exit "$(cat "$dir/status")"
