# etcd-package update | download VERSION | install VERSION: get Debian's etcd-server.
# etcd-package unpack VERSION FILE: install nothing, and leave the package's etcd as FILE.
set -eu
trap '' HUP PIPE
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
[ "$1" != update ] || exec apt-get update -qq
if [ "$1" = unpack ]; then
	mkdir -p "${3%/*}" && cd "${3%/*}"
	apt-get download -qq -o APT::Sandbox::User=root "etcd-server=$2"
	dpkg-deb --fsys-tarfile etcd-server_*.deb | tar -xO ./usr/bin/etcd >etcd.new
	chmod 755 etcd.new && mv -f etcd.new "$3"
	exec rm etcd-server_*.deb
fi
only=--download-only
[ "$1" = download ] || only=
# An install that was cut short blocks every later one.
[ -n "$only" ] || dpkg --force-confold --configure -a || true
held=$(apt-mark showhold etcd-server)
apt-get install -q -y $only --no-install-recommends --allow-change-held-packages \
	-o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 -o Dpkg::Options::=--force-confold "etcd-server=$2"
[ -z "$held" ] || apt-mark hold etcd-server
