# deaths UNIT SECONDS: for each time that the unit has failed in the last SECONDS, print its last error.
journalctl -u "$1" --since "-$2s" -n 2000 -o cat --no-pager 2>/dev/null | awk '
	/^[EF][0-9][0-9][0-9][0-9] |^Error: |^panic: |"level":"(fatal|panic)"|^flag provided|: Failed (at step|to locate executable)/ { last = substr($0, 1, 600) }
	/: Main process exited, code=(exited|dumped|killed), status=[1-9]/ && !/\/TERM$/ { print (last == "" ? $0 : last); last = "" }'
