# end-consumer ID: end a container's first process. It gets ten seconds, since process 1 may ignore SIGTERM.
grep -qs kubepods "/proc/$1/cgroup" || exit 0
kill -TERM "$1" 2>/dev/null
for _ in $(seq 50); do
	[ -e "/proc/$1/root" ] || exit 0
	sleep 0.2
done
kill -KILL "$1" || [ ! -e "/proc/$1" ]
