# puppet-busy LOCKFILE: print the process that is in the middle of a Puppet run, if there is one.
# The file outlasts a power cut, after which another program may have that process ID.
pid=$(cat "$1" 2>/dev/null) && [ -n "$pid" ] && grep -qs puppet "/proc/$pid/cmdline" && echo "$pid"
exit 0
