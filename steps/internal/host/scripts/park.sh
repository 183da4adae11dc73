# park in|out COMPONENT...: take static pods' manifests away from the kubelet, or give them back.
set -eu
from=/etc/kubernetes/manifests to=/etc/kubernetes/kwiz-parked
[ "$1" = in ] || from=$to to=/etc/kubernetes/manifests
shift
mkdir -p $to
for component; do
	[ ! -e "$from/$component.yaml" ] || mv -f "$from/$component.yaml" $to
done
sync -d /etc/kubernetes $to
rmdir /etc/kubernetes/kwiz-parked 2>/dev/null || true
