# lock take SECONDS HOLDER RUN [DEAD]...: take or renew this host's lock. If a run other than these has renewed it
# within SECONDS, print its holder instead.
# lock release RUN: give it up.
set -eu
lock=/run/kwiz-lock
exec 9>>$lock
flock 9
owner=$(head -n 1 $lock)
if [ "$1" = release ]; then
	[ "$owner" != "$2" ] || : >$lock
	exit
fi
seconds=$2 holder=$3 run=$4
shift 3
for ours; do [ "$owner" != "$ours" ] || owner=; done
if [ -n "$owner" ] && [ $(($(date +%s) - $(stat -c %Y $lock))) -le "$seconds" ]; then
	tail -n 1 $lock
else
	printf '%s\n%s\n' "$run" "$holder" >$lock
fi
