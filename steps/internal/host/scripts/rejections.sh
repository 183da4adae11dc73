# rejections SECONDS [UNIT]: print the peers that etcd has rejected in the last SECONDS for their certificates' names.
# Without UNIT, etcd is a static pod.
if [ -n "${2-}" ]; then
	journalctl -u "$2" --since "-$1s" -n 2000 -o cat --no-pager
else
	since=$(date -d "@$(($(date +%s) - $1))" +%FT%T)
	tail -qn 2000 /var/log/pods/*_etcd*/etcd/*.log | awk -v since="$since" '$1 >= since'
fi 2>/dev/null | grep 'rejected connection' |
	grep -E 'does not match any of DNSNames|certificate is valid for' | cut -c 1-2000 | tail -n 50
