# access PATH: print the owner and mode of each directory down to PATH, and its own, as far as they exist.
rest=${1#/} path=
while [ -n "$rest" ]; do
	path=$path/${rest%%/*}
	case $rest in */*) rest=${rest#*/} ;; *) rest= ;; esac
	stat -L -c '%U:%G:%a' "$path" 2>/dev/null || break
done
