# packages ask|keep|install apt|dnf DIR UNPACKED SOURCE VERSION PACKAGE...: get Kubernetes' packages at VERSION.
# The package manager works on copies of its sources and lists in DIR, so ask and keep leave its own alone.
# keep also unpacks the new kubeadm and kubelet into UNPACKED. Standard input, which may hold a password, is a line with
# the source's key file, a line with the keys to trust in place of the host's, both in base64, and then
# the text of the source file that is called SOURCE. Each may be empty.
set -eu
trap '' HUP PIPE
action=$1 manager=$2 dir=$3 unpacked=$4 source=$5 version=$6
shift 6
unfinished=/var/lib/kwiz/installing
umask 022
rm -rf "$dir/sources"
mkdir -p "$dir/lists/partial" "$dir/cache/archives/partial"
mkdir -m 700 "$dir/sources"

# Output waits in a file: a dropped connection must not stop an install halfway, and dnf prints passwords.
finish() {
	sed '/password:/d; s|://[^/ ]*@|://|g' "$dir/log" >&3 || true
	[ "$action" != ask ] || rm -rf "$dir"
}
exec 3>&1 >"$dir/log" 2>&1
chmod 600 "$dir/log"
trap finish EXIT

# The other sources are needed only for dependencies, and would slow ask down.
if [ "$action" != ask ] || [ -z "$source" ]; then
	for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.list /etc/apt/sources.list.d/*.sources \
		/etc/yum.repos.d/*.repo; do
		[ ! -f "$file" ] || cp "$file" "$dir/sources"
	done
fi
read -r key
printf %s "$key" | base64 -d >"$dir/key.gpg"
cp "$dir/key.gpg" "$dir/key.asc" # apt takes the key's format from its name
read -r key
mkdir -p "$dir/trusted"
printf %s "$key" | base64 -d >"$dir/trusted/keys.asc"
[ -z "$source" ] || cat >"$dir/sources/$source"

# Neither a package's script nor needrestart may restart the kubelet.
offline() { (export SYSTEMD_OFFLINE=1 NEEDRESTART_SUSPEND=1 DEBIAN_FRONTEND=noninteractive && "$@" 3>&-); }

private_apt() {
	apt-get -q -y -c "$dir/apt.conf" -o Dir::Etc::SourceList=/dev/null \
		-o Dir::Etc::SourceParts="$dir/sources" -o Dir::State::Lists="$dir/lists" \
		-o Dir::Cache="$dir/cache" -o Acquire::Languages=none -o Acquire::Retries=1 -o Acquire::http::Timeout=15 \
		-o Dpkg::Use-Pty=0 -o Dpkg::Options::=--force-confold --no-install-recommends --no-remove \
		-o APT::Ignore-Hold=true --allow-change-held-packages --allow-downgrades "$@"
}
by_apt() {
	names=$*
	printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success >"$dir/apt.conf"
	[ ! -s "$dir/trusted/keys.asc" ] ||
		printf 'Dir::Etc::Trusted "%s/none";\nDir::Etc::TrustedParts "%s/trusted";\n' "$dir" "$dir" >>"$dir/apt.conf"
	for name; do set -- "$@" "$name=$version-*" && shift; done
	# A source that fails matters only if a package is then missing.
	if [ "$action" != install ] || [ ! -e "$dir/kept" ]; then
		private_apt update >"$dir/updated" 2>&1 || true
		# If a source offers the package at some version, the failure of another is not the cause.
		private_apt download --print-uris "${names%% *}" 2>/dev/null | grep -q "^'" || cat "$dir/updated"
		rm "$dir/updated"
	fi
	case $action in
	ask) private_apt download --print-uris "$@" >/dev/null ;;
	keep)
		private_apt install --download-only -o Debug::NoLocking=true "$@"
		for file in "$dir"/cache/archives/*_*"$version"-*.deb; do
			case ${file##*/} in *kubeadm_*) name=kubeadm ;; *kubelet_*) name=kubelet ;; *) continue ;; esac
			dpkg-deb --fsys-tarfile "$file" | tar -xO --wildcards "*/bin/$name" >"$dir/$name"
		done
		;;
	install)
		# An install removes holds, so they are recorded first. A new package gets a hold too.
		apt-mark showhold >>$unfinished
		for name in $names; do
			dpkg-query -W -f '${Status}' "$name" 2>/dev/null | grep -q ' installed$' || echo "$name"
		done >>$unfinished
		[ -z "$(ls /var/lib/dpkg/updates)" ] || offline dpkg --force-confold --configure -a
		offline private_apt install "$@"
		sort -u $unfinished | xargs -r apt-mark hold >/dev/null
		;;
	esac
}

private_dnf() {
	if command -v dnf5 >/dev/null; then
		set -- dnf5 '--setopt=disable_excludes=*' "$@"
	elif command -v dnf >/dev/null; then
		set -- dnf --disableexcludes=all --disableplugin=versionlock "$@"
	else
		set -- yum --disableexcludes=all --disableplugin=versionlock --setopt=skip_missing_names_on_install=0 "$@"
	fi
	# Some hosts keep the repository disabled, in place of an exclude.
	# shellcheck disable=SC2016 # it is a program for awk
	ids='/^\[/ { id = $2 } /^baseurl.*\/v1\.[0-9]+\/rpm/ && !/cri-?o/ { print id }'
	# shellcheck disable=SC2013 # a repository's ID has no spaces
	[ -z "$source" ] || for id in $(awk -F '[][]' "$ids" "$dir/sources/$source"); do
		set -- "$@" "--enablerepo=$id"
	done
	"$@" -y --setopt=reposdir="$dir/sources" --setopt=cachedir="$dir/cache" --setopt=keepcache=1 \
		--setopt=timeout=15 '--setopt=*.skip_if_unavailable=1'
}
# rpm's signatures are on the packages, so it takes one of those to learn whether they are accepted.
check_signature() {
	private_dnf install --downloadonly --nogpgcheck "$1" >/dev/null 2>&1 || true
	file=$(find "$dir/cache" -name "$1-*.rpm" | head -n 1)
	[ -n "$file" ] || return 0
	rpmkeys --dbpath "$dir/rpm" --import "$dir/trusted/keys.asc" >/dev/null 2>&1 || true
	said=$(rpmkeys --dbpath "$dir/rpm" --define '_pkgverify_level all' --checksig -v "$file" 2>&1) && return
	said=$(printf '%s\n' "$said" | grep -E -m 1 'xpired|BAD|NOKEY|NOTFOUND|NOTTRUSTED' | tr -s '\t ' ' ')
	echo "Error: rpm refuses the signature of ${file##*/}:$said" >&2
	return 1
}
by_dnf() {
	for name; do set -- "$@" "$name-$version" && shift; done
	case $action in
	ask)
		offered=$(private_dnf list --showduplicates "$@") || true
		for wanted; do
			printf '%s\n' "$offered" | grep -q "^${wanted%-*}\." ||
				{ echo "Error: no repository offers $wanted" >&2; return 1; }
		done
		[ ! -s "$dir/trusted/keys.asc" ] || check_signature "$wanted"
		;;
	keep)
		if [ -s "$dir/trusted/keys.asc" ]; then
			for wanted; do check_signature "$wanted"; done
		else
			private_dnf install --downloadonly "$@"
		fi
		find "$dir/cache" -name "*-$version-*.rpm" | while read -r file; do
			case ${file##*/} in *kubeadm-*) name=kubeadm ;; *kubelet-*) name=kubelet ;; *) continue ;; esac
			if command -v cpio >/dev/null; then
				rpm2cpio "$file" | cpio -i --quiet --to-stdout "*/bin/$name"
			else
				rpm2archive - <"$file" | tar -xzO --wildcards "*/bin/$name"
			fi >"$dir/$name"
		done
		;;
	install)
		: >>$unfinished
		offline private_dnf install --setopt=metadata_expire=-1 "$@"
		;;
	esac
}

[ "$action" != install ] || mkdir -p ${unfinished%/*}
"by_$manager" "$@" </dev/null
case $action in
keep)
	for name in kubeadm kubelet; do
		[ ! -s "$dir/$name" ] || { mkdir -p "$unpacked" && chmod 755 "$dir/$name" && mv -f "$dir/$name" "$unpacked"; }
	done
	touch "$dir/kept"
	;;
install)
	systemctl daemon-reload
	rm -f $unfinished
	;;
esac
