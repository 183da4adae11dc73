# etcd-restore stage DATA_DIR HASH USER TOOL FLAG...: make a member's data from the snapshot on standard input.
# etcd-restore commit DATA_DIR HASH: record that the old data is about to be moved aside.
# etcd-restore swap DATA_DIR [WAL_DIR]: move the staged data in, once the old data is moved aside.
# etcd-restore clear DATA_DIR: forget the restore, and whatever is staged.
set -eu
trap '' HUP PIPE
umask 077
verb=$1 data=$2
shift 2
# The data is staged inside the data directory, which may be a file system of its own.
stage=$data/kwiz-restore state=/var/lib/kwiz/restore
mkdir -p ${state%/*}
case $verb in
stage)
	hash=$1 user=$2 tool=$3
	shift 3
	# "restaged" records that the restore of an earlier snapshot may have moved the old data aside.
	word=staged
	if grep -qsE ' (committed|restaged)' $state; then word=restaged && echo "none $word" >$state; else rm -f $state; fi
	rm -rf "$stage"
	[ -d "$data" ] || install -d -m 700 -o "$user" "$data"
	mkdir "$stage"
	cat >"$stage/snapshot.db"
	said=$(ETCDCTL_API=3 "$tool" snapshot restore "$stage/snapshot.db" --data-dir "$stage/new" "$@" 2>&1) ||
		{ printf '%s\n' "$said" | tail -n 5 >&2; rm -rf "$stage"; exit 1; }
	mv "$stage/new/member" "$stage"
	rm -r "$stage/new" "$stage/snapshot.db"
	chown -R "$user:" "$stage"
	echo "$hash $word" >$state
	sync -d "$stage" $state
	;;
commit) echo "$1 committed" >$state && sync -d $state ;;
swap)
	[ -z "${1-}" ] || [ ! -d "$stage/member/wal" ] ||
		{ mkdir -p "$1" && mv "$stage"/member/wal/* "$1" && rmdir "$stage/member/wal"; }
	mv -T "$stage/member" "$data/member"
	sync -d "$data" ${1:+"$1"}
	;;
clear) rm -rf $state "$stage" "$data"/kwiz-replay.* ;;
esac
