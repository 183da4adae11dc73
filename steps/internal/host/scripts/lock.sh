# lock take SECONDS HOLDER RUN [DEAD]...: take or renew this host's lock. If a run other than these has renewed it
# within SECONDS, print its holder instead. If it was free, print "idle" and for how many seconds.
# lock release RUN: give it up.
set -eu
lock=/run/kwiz-lock
new=
[ -e $lock ] || new=yes
exec 9>>$lock
flock 9
owner=$(head -n 1 $lock)
if [ "$1" = release ]; then
	[ "$owner" != "$2" ] || : >$lock
	exit
fi
seconds=$2 holder=$3 run=$4
shift 3
age=$(($(date +%s) - $(stat -c %Y $lock)))
if [ -z "$owner" ]; then
	# /run begins empty. A run that has made the file since would still be its owner.
	[ -z "$new" ] || IFS=. read -r age _ </proc/uptime || age=0
	echo "idle $age"
fi
for ours; do [ "$owner" != "$ours" ] || owner=; done
if [ -n "$owner" ] && [ "$age" -le "$seconds" ]; then
	tail -n 1 $lock
else
	printf '%s\n%s\n' "$run" "$holder" >$lock
fi
