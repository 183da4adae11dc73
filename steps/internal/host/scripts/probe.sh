# probe PART... [STAMP=VERSION,OWNER]...: print the named parts of what kwiz needs to know of this host, a fact a line.
# Changes nothing. It runs before every step, so it prefers the shell's builtins to starting a program.
# A binary whose stamp is among the arguments is not asked for its version again.
asked=" $* "
newline='
'

show() { [ ! -f "$1" ] || { printf 'file '; base64 -w 0 <"$1"; printf ' %s\n' "$1"; }; }

# first_line FILE: set line, which is empty if there is no such file.
first_line() {
	line=
	[ ! -r "$1" ] || read -r line <"$1"
}

# unit_program NAME: set path to the program that $unit starts, if it is called NAME.
unit_program() {
	path=${unit#*"ExecStart={ path="}
	path=${path%% *}
	case $unit in *"ExecStart={ path="*) [ "${path##*/}" = "$1" ] && return ;; esac
	path=
	return 1
}

# unit_files: list the files that $unit is made of, and those that it takes variables from.
unit_files() {
	sed -n 's/ (ignore_errors=.*//; s/^\(FragmentPath\|DropInPaths\|EnvironmentFiles\)=//p'
}

# recall NAME: set stamp for the binary at $path, and version and owner if the arguments have them.
recall() {
	stamp=$1:$(stat -Lc %d:%i:%s:%Z "$path" 2>/dev/null)
	known=,
	case $asked in *" $stamp="*) known=${asked#*" $stamp="} && known=${known%% *} ;; esac
	version=${known%%,*} owner=${known#*,}
}

# ask_version ARGUMENT...: set version, unless it was recalled. The arguments make the binary print it.
ask_version() {
	# A fifth of these programs' start goes to collecting garbage.
	[ -n "$version" ] || version=$(GOGC=off "$path" "$@" 2>/dev/null | grep -Eo '(v|etcd Version: )[0-9]+\.[0-9]+\.[0-9]+')
	version=${version%%"$newline"*}
	version=${version##* }
}

# ask_owner: set owner, unless it was recalled.
ask_owner() {
	# A package's file is in place before the package manager lists it, so "no owner" is not remembered.
	case $owner$path in /usr/bin/* | /bin/*)
		if package=$(dpkg -S "$path"); then
			package=${package##*"$newline"}
			owner=apt:${package%%[:, ]*}
		elif package=$(rpm -qf --qf '%{NAME}' "$path"); then
			owner=dnf:$package
		fi 2>/dev/null
		;;
	esac
}

remember() { case $stamp in *:*:*) echo "stamp $stamp=$version,$owner" ;; esac }

progress() {
	[ ! -e /run/systemd/system/kubelet.service.d/zz-kwiz-detour.conf ] || echo api-override
	[ ! -e /var/lib/kwiz/installing ] || echo installing
	first_line /var/lib/kwiz/restore
	[ -z "$line" ] || echo "restore $line"
	for job in /var/lib/kwiz/jobs/*; do
		[ -e "$job/lock" ] || continue
		if ! flock -sn 9 9<"$job/lock"; then
			echo "job ${job##*/} running"
			continue
		fi
		first_line "$job/status"
		[ "$line" != 0 ] || continue
		# Has somebody run kubeadm since? kubelet.conf is no sign of that: the kubelet writes it late.
		if [ "${job##*/}" != join ] ||
			[ -z "$(find /var/lib/kubelet/kubeadm-flags.env -newer "$job/status" 2>/dev/null)" ]; then
			echo "job ${job##*/} unfinished"
		fi
	done
	for path in /etc/kubernetes/kubelet.conf /etc/kubernetes/bootstrap-kubelet.conf /etc/kubernetes/pki/ca.crt \
		/etc/kubernetes/manifests/kube-apiserver.yaml /etc/kubernetes/manifests/etcd.yaml /var/lib/etcd/member; do
		[ ! -e "$path" ] || echo "trace $path"
	done
}

state() {
	first_line /etc/machine-id
	echo "machine $line"
	addresses=$(hostname -I 2>/dev/null) ||
		addresses=$(ip -o addr show scope global 2>/dev/null | awk '{ sub(/\/.*/, "", $4); printf "%s ", $4 }')
	echo "addresses $addresses"
	# containerd comes last, since Docker brings one that is not for the kubelet.
	for socket in /run/crio/crio.sock /run/cri-dockerd.sock /run/containerd/containerd.sock; do
		# A socket's file outlives a runtime that crashed.
		[ -S "$socket" ] && grep -q "$socket\$" /proc/net/unix && echo "runtime $socket" && break
	done
	for path in /etc/systemd/system/containerd.service.d/*.conf; do
		[ -f "$path" ] && grep -qi _proxy= "$path" && show "$path"
	done
	[ ! -L /etc/kubernetes/pki ] || echo "pki-link $(readlink /etc/kubernetes/pki)"
	for path in /etc/kubernetes/admin.conf /etc/kubernetes/kubelet.conf /etc/kubernetes/kubeadm-config.yaml \
		/etc/kubernetes/manifests/* /etc/kubernetes/kwiz-parked/*; do
		show "$path"
	done
	kubeconfigs
	kubelet_unit
	etcd_unit
}

kubeconfigs() {
	home=${SUDO_USER:+$(getent passwd "$SUDO_USER")}
	home=${home%:*}
	set --
	for path in /etc/kubernetes/*.conf "$HOME/.kube/config" ${home:+"${home##*:}/.kube/config"}; do
		[ ! -f "$path" ] || set -- "$@" "$path"
	done
	[ $# -eq 0 ] || awk '$1 == "server:" { gsub(/["\047\r]/, "", $2); print "server", $2, FILENAME }' "$@"
}

kubelet_unit() {
	unit=$(systemctl show kubelet -p LoadState -p ActiveState -p ExecStart \
		-p FragmentPath -p DropInPaths -p EnvironmentFiles 2>/dev/null)
	case $unit in *LoadState=loaded*) echo kubelet-unit ;; esac
	case $unit in *ActiveState=active*) echo kubelet-active ;; esac
	unit_program kubelet
	unit_kubelet=$path
	# A kubelet that does not read kubeadm's files has its own.
	case $unit in *kubeadm-flags.env* | *"--config="/var/lib/kubelet/config.yaml*) ;; *FragmentPath=?*kubelet*)
		own=$(printf '%s\n' "$unit" | unit_files)
		# shellcheck disable=SC2086 # own is a list of paths
		settings=$(sed -n 's/^[^#;]*--config[= ]\([^ "'\''\\]*\).*/\1/p' $own </dev/null 2>/dev/null)
		for path in $own ${settings##*"$newline"}; do
			case $path in *zz-kwiz-* | /var/lib/kubelet/config.yaml) continue ;; esac
			[ ! -f "$path" ] || { echo "kubelet-file $path" && show "$path"; }
		done
		;;
	esac
}

etcd_unit() {
	for file in /etc/systemd/system/etcd.service /lib/systemd/system/etcd.service /etc/systemd/system/etcd*.service; do
		[ -e "$file" ] || continue
		unit=$(systemctl show "${file##*/}" -p Id -p ActiveState -p User -p ExecStart \
			-p Environment -p EnvironmentFiles -p FragmentPath -p DropInPaths)
		unit_program etcd || [ "${file##*/}" = etcd.service ] || continue
		printf '%s\n' "$unit" | sed 's/^/etcd /'
		if [ -n "$path" ]; then
			recall etcd
			ask_version --version
			remember
			echo "etcd Version=$version"
		fi
		case $path in /usr/bin/* | /bin/*) dpkg-query -W etcd-server >/dev/null 2>&1 && echo "etcd Packaged=yes" ;; esac
		for path in $(printf '%s\n' "$unit" | unit_files); do
			show "$path"
		done
		break
	done
}

platform() {
	first_line /proc/sys/kernel/arch
	echo "arch ${line:-$(uname -m)}"
	command -v apt-get >/dev/null && echo "manager apt"
	{ command -v dnf || command -v yum; } >/dev/null && echo "manager dnf"
}

# binaries needs state before it: the kubelet that counts is the one that its unit starts.
binaries() {
	first_line /var/lib/kwiz/bin-dir
	search=$PATH${unit_kubelet:+:${unit_kubelet%/*}}${line:+:$line}
	binary kubeadm "" version -o short
	binary kubelet "$unit_kubelet" --version
	binary kubectl "" version --client
	wait
	grep -lsE '/v1\.[0-9]+/(deb|rpm)' /etc/apt/sources.list /etc/apt/sources.list.d/*.list \
		/etc/apt/sources.list.d/*.sources /etc/yum.repos.d/*.repo |
		while read -r path; do show "$path"; done
}

# binary NAME PATH ARGUMENT...
binary() {
	name=$1 path=$2
	shift 2
	IFS=:
	for dir in $search; do
		[ -z "$path" ] && [ -f "$dir/$name" ] && [ -x "$dir/$name" ] && path=$dir/$name
	done
	unset IFS
	[ -n "$path" ] || return
	recall "$name"
	if [ -n "$version" ]; then
		describe "$@"
	else
		describe "$@" & # all three start at once
	fi
}

describe() {
	ask_version "$@"
	ask_owner
	remember
	echo "program $name $version ${owner:-none} $path"
}

system() {
	echo "clock $(date +%s)"
	first_line /sys/class/dmi/id/product_uuid
	echo "uuid $line"
	df -Pk /var | awk 'NR == 2 { print "free", $4 }'
	cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | awk '$4 == "0A" { sub(/.*:/, "", $2); print "port", $2 }'
	[ ! -d /run/systemd/system ] || echo systemd
	{ command -v curl || command -v wget; } >/dev/null && echo downloader
	{ command -v puppet || command -v /opt/puppetlabs/bin/puppet; } >/dev/null && echo puppet
	[ ! -s /run/kwiz-lock ] || echo "lock $(($(date +%s) - $(stat -c %Y /run/kwiz-lock))) $(tail -n 1 /run/kwiz-lock)"
}

for part; do
	case $part in
	progress) progress ;;
	state) state ;;
	platform) platform ;;
	binaries) binaries ;;
	system) system ;;
	esac
done
echo probed
