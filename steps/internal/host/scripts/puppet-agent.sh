# puppet-agent: print the agent's settings, the files of etcd that it manages, and why it is disabled. Changes nothing.
PATH=$PATH:/opt/puppetlabs/bin
command -v puppet >/dev/null || exit 0
settings=$(puppet config print --section agent hostcert hostprivkey localcacert resourcefile client_datadir \
	agent_catalog_run_lockfile agent_disabled_lockfile lastrunreport noop use_cached_catalog) || exit
printf '%s\n' "$settings" | sed -n 's,^\([a-z_]*\) = ,\1 ,p'
setting() { printf '%s\n' "$settings" | sed -n "s,^$1 = ,,p"; }

lock=$(setting agent_disabled_lockfile)
[ ! -e "$lock" ] || printf 'disabled %s\n' "$(tr -d '\n' <"$lock")"

# A host that has changed its certname has several catalogs.
catalog=
for file in "$(setting client_datadir)"/catalog/*.json; do
	# shellcheck disable=SC3013 # every sh on Linux has -nt
	if [ -f "$file" ] && { [ -z "$catalog" ] || [ "$file" -nt "$catalog" ]; }; then catalog=$file; fi
done
printf 'catalog %s\n' "$catalog"
# A resource's title need not be its path, which only the cached catalog has.
{
	sed -n 's/^\(concat_\)\{0,1\}file\[\(.*\)\]$/\2/p' "$(setting resourcefile)"
	grep -ho '"path": *"[^"]*"' "$catalog" | cut -d '"' -f 4
} 2>/dev/null | grep -i etcd | sed 's/^/managed /'
exit 0
