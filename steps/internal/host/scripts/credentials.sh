# credentials find DATA_DIR PATH...: print the files at or below the paths that may hold a credential or a certificate,
# and name the copies of etcd's data. Changes nothing.
# credentials delete FILE...: delete them.
set -u
action=$1
shift
if [ "$action" = delete ]; then
	rm -f -- "$@"
	exit
fi

newline='
'
secrets='BEGIN (RSA |EC )?PRIVATE KEY|EncryptionConfig|^ *"?(contexts|current-context)"? *:'
show() { [ ! -f "$1" ] || { printf 'file '; base64 -w 0 <"$1" || exit; printf ' %s\n' "$1"; }; }

# search DIR: print its candidates, and lines of the answer. What is deleted on a network file system is gone for all.
search() {
	timeout 15 find -H "$1" -maxdepth 7 \
		\( -name "*$newline*" -o -name .git -o -name .cache -o -name node_modules -o -path '*/go/pkg' -o -name .ssh \
		-o -path /etc/ssh -o -name ca-certificates -o -name ca-trust \) -prune \
		-o -type d \( -fstype nfs -o -fstype nfs4 -o -fstype cifs -o -fstype smb3 -o -fstype ceph -o -fstype lustre \
		-o -fstype 9p -o -fstype virtiofs -o -fstype vboxsf -o -fstype fuse -o -fstype fuse.glusterfs \
		-o -fstype fuse.sshfs \) -prune -printf 'shared %p\n' \
		-o ! -type f \
		-o \( -name db -o -name '*.db' -o -name '*snapshot*' \) -size +19k \
		-exec grep -qF '/registry/' {} \; -printf 'data %p\n' \
		-o \( -name '*.tar' -o -name '*.tgz' -o -name '*.tar.gz' \) -size -1024k -printf 'archive %p\n' \
		-o -size -17k -exec grep -lE "$secrets|BEGIN CERTIFICATE" {} + \
		-o -size -256k -exec grep -IlE "$secrets" {} + 2>/dev/null
	[ $? != 124 ] || printf '\nunfinished %s\n' "$1"
}

data=$(readlink -f "$1")
shift
for aside in "$data".removed-* "$data"/removed-*; do
	[ ! -d "$aside" ] || echo "data $aside"
done
for path in "$@" /var/lib/*/.kube; do
	show "$path"
	[ -d "$path" ] || continue
	search "$path" | awk -v dir="$path" 'NR <= 1000; END { if (NR > 1000) print "unfinished", dir }' |
		while IFS= read -r line; do
			case $line in
			"shared "* | "data "* | "unfinished "*) printf '%s\n' "$line" ;;
			"archive "*) ! tar -tf "${line#* }" 2>/dev/null | grep -Eq 'key|conf' || show "${line#* }" ;;
			*) show "$line" ;;
			esac
		done || exit
done
