# park in|out COMPONENT...: take static pods' manifests away from the kubelet, or give them back.
# park readd COMPONENT...: both, so that the kubelet takes each for a new pod.
set -eu
trap '' HUP
manifests=/etc/kubernetes/manifests parked=/etc/kubernetes/kwiz-parked action=$1
shift
move() { [ ! -e "$1/$component.yaml" ] || mv -f "$1/$component.yaml" "$2"; }
mkdir -p $manifests $parked
for component; do
	[ "$action" = out ] || move $manifests $parked
	[ "$action" = in ] || move $parked $manifests
done
sync -d /etc/kubernetes $manifests $parked
rmdir $parked 2>/dev/null || true
