# puppet-report FILE: print how the last Puppet run went, and the resources that noop kept it from changing.
[ -f "$1" ] || exit 0
awk '
	/^(transaction_uuid|status|noop|cached_catalog_status): / { sub(/:/, ""); print }
	/^    resource: / { resource = substr($0, 15) }
	/^      status: noop$/ { print "pending", resource }
' "$1"
