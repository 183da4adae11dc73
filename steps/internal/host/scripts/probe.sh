# probe [STAMP=VERSION]...: print what kwiz needs to know of this host, a fact a line. Changes nothing.
# A binary whose stamp is among the arguments is not asked for its version again. "probe quick" skips the binaries.
show() { [ ! -f "$1" ] || { printf 'file '; base64 -w 0 <"$1"; printf ' %s\n' "$1"; }; }
echo "arch $(uname -m)"
echo "clock $(date +%s)"
echo "machine $(cat /etc/machine-id 2>/dev/null)"
[ ! -r /sys/class/dmi/id/product_uuid ] || echo "uuid $(cat /sys/class/dmi/id/product_uuid)"
echo "addresses $({ hostname -I ||
	ip -o addr show scope global | awk '{ sub(/\/.*/, "", $4); printf "%s ", $4 }'; } 2>/dev/null)"
df -Pk /var | awk 'NR == 2 { print "free", $4 }'
cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | awk '$4 == "0A" { sub(/.*:/, "", $2); print "port", $2 }'
[ -d /run/systemd/system ] && echo systemd
{ command -v curl || command -v wget; } >/dev/null && echo downloader

# containerd comes last, since Docker brings one that is not for the kubelet.
for socket in /run/crio/crio.sock /run/cri-dockerd.sock /run/containerd/containerd.sock; do
	# A socket's file outlives a runtime that crashed.
	[ -S "$socket" ] && grep -q "$socket\$" /proc/net/unix && echo "runtime $socket" && break
done

unit=$(systemctl show kubelet -p LoadState -p ActiveState -p ExecStart \
	-p FragmentPath -p DropInPaths -p EnvironmentFiles 2>/dev/null)
case $unit in *LoadState=loaded*) echo kubelet-unit ;; esac
case $unit in *ActiveState=active*) echo kubelet-active ;; esac
[ -e /run/systemd/system/kubelet.service.d/zz-kwiz-detour.conf ] && echo api-override
# A kubelet that does not read kubeadm's files has its own.
case $unit in *kubeadm-flags.env* | *"--config="/var/lib/kubelet/config.yaml*) ;; *FragmentPath=?*kubelet*)
	own=$(printf '%s\n' "$unit" |
		sed -n 's/ (ignore_errors=.*//; s/^\(FragmentPath\|DropInPaths\|EnvironmentFiles\)=//p')
	# shellcheck disable=SC2086 # own is a list of paths
	for path in $own $(cat $own </dev/null 2>/dev/null |
		sed -n 's/^[^#;]*--config[= ]\([^ "'\''\\]*\).*/\1/p' | tail -n 1); do
		case $path in *zz-kwiz-* | /var/lib/kubelet/config.yaml) continue ;; esac
		[ ! -f "$path" ] || { echo "kubelet-file $path" && show "$path"; }
	done
	;;
esac
[ ! -L /etc/kubernetes/pki ] || echo "pki-link $(readlink /etc/kubernetes/pki)"

for name in kubeadm kubelet kubectl; do
	[ "${1-}" != quick ] || break # starting these three costs more than all the rest
	path=
	# The kubelet that counts is the one that its unit starts.
	[ $name = kubelet ] && path=$(echo "$unit" | sed -n 's|^ExecStart={ path=\([^ ]*/kubelet\) .*|\1|p')
	path=${path:-$(command -v $name)} || continue
	(
		stamp=$name:$(stat -Lc %d:%i:%s:%Z "$path" 2>/dev/null)
		version=$(printf '%s\n' "$@" | sed -n "s/^$stamp=//p")
		[ -n "$version" ] || case $name in
		kubeadm) version=$("$path" version -o short) ;;
		kubelet) version=$("$path" --version) ;;
		kubectl) version=$("$path" version --client) ;;
		esac 2>/dev/null
		version=$(printf '%s\n' "$version" | grep -Eo 'v[0-9]+\.[0-9]+\.[0-9]+' | head -n 1)
		case $stamp in *:*:*) echo "stamp $stamp=$version" ;; esac
		owner=none
		case $path in /usr/bin/* | /bin/*)
			if package=$(dpkg -S "$path"); then
				owner=apt:$(printf '%s\n' "$package" | sed -n '$s/[:, ].*//p')
			elif package=$(rpm -qf --qf '%{NAME}' "$path"); then
				owner=dnf:$package
			fi 2>/dev/null
			;;
		esac
		echo "program $name $version $owner $path"
	) &
done
wait

command -v apt-get >/dev/null && echo "manager apt"
{ command -v dnf || command -v yum; } >/dev/null && echo "manager dnf"
[ -e /var/lib/kwiz/installing ] && echo installing
grep -lsE '/v1\.[0-9]+/(deb|rpm)' /etc/apt/sources.list /etc/apt/sources.list.d/*.list \
	/etc/apt/sources.list.d/*.sources /etc/yum.repos.d/*.repo |
	while read -r path; do show "$path"; done
grep -lis '_proxy=' /etc/systemd/system/containerd.service.d/*.conf | while read -r path; do show "$path"; done

for file in /etc/systemd/system/etcd.service /lib/systemd/system/etcd.service /etc/systemd/system/etcd*.service; do
	[ -e "$file" ] || continue
	unit=$(systemctl show "${file##*/}" -p Id -p ActiveState -p User -p ExecStart \
		-p Environment -p EnvironmentFiles -p FragmentPath -p DropInPaths)
	path=$(printf '%s\n' "$unit" | sed -n 's|^ExecStart={ path=\([^ ]*/etcd\) .*|\1|p')
	[ -n "$path" ] || [ "${file##*/}" = etcd.service ] || continue
	printf '%s\n' "$unit" | sed 's/^/etcd /'
	echo "etcd Version=$("$path" --version 2>/dev/null | sed -n '1s/.* //p')"
	case $path in /usr/bin/* | /bin/*) dpkg-query -W etcd-server >/dev/null 2>&1 && echo "etcd Packaged=yes" ;; esac
	for path in $(printf '%s\n' "$unit" | sed -n 's/^\(FragmentPath\|DropInPaths\|EnvironmentFiles\)=//p'); do
		show "$path"
	done
	break
done
[ ! -s /var/lib/kwiz/restore ] || echo "restore $(cat /var/lib/kwiz/restore)"
[ ! -s /run/kwiz-lock ] || echo "lock $(($(date +%s) - $(date -r /run/kwiz-lock +%s))) $(tail -n 1 /run/kwiz-lock)"

for job in /var/lib/kwiz/jobs/*; do
	[ -e "$job/lock" ] || continue
	if ! flock -sn "$job/lock" true; then
		echo "job ${job##*/} running"
	elif [ "${job##*/}" = join ] &&
		[ -n "$(find /var/lib/kubelet/kubeadm-flags.env -newer "$job/status" 2>/dev/null)" ]; then
		: # somebody has run kubeadm since. kubelet.conf is no sign of that: the kubelet writes it late
	elif [ "$(cat "$job/status" 2>/dev/null)" != 0 ]; then
		echo "job ${job##*/} unfinished"
	fi
done

for path in /etc/kubernetes/kubelet.conf /etc/kubernetes/bootstrap-kubelet.conf /etc/kubernetes/pki/ca.crt \
	/etc/kubernetes/manifests/kube-apiserver.yaml /etc/kubernetes/manifests/etcd.yaml /var/lib/etcd/member; do
	[ -e "$path" ] && echo "trace $path"
done
for path in /etc/kubernetes/admin.conf /etc/kubernetes/kubelet.conf /etc/kubernetes/kubeadm-config.yaml \
	/etc/kubernetes/manifests/* /etc/kubernetes/kwiz-parked/*; do
	show "$path"
done
for path in /etc/kubernetes/*.conf "$HOME/.kube/config" \
	${SUDO_USER:+"$(getent passwd "$SUDO_USER" | cut -d : -f 6)/.kube/config"}; do
	[ ! -f "$path" ] || awk '$1 == "server:" { gsub(/["\047\r]/, "", $2); print "server", $2, FILENAME }' "$path"
done
exit 0
