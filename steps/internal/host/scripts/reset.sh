# reset KUBEADM SOCKET [FLAG]...: undo a join. etcd's data stays.
set -eu
trap '' HUP
kubeadm=$1 socket=$2
shift 2
# kwiz removes the member itself, and verifies it: kubeadm would only warn, then wipe the data.
"$kubeadm" reset --force --skip-phases remove-etcd-member ${socket:+--cri-socket "$socket"} "$@"
systemctl disable --no-reload --quiet kubelet || true
rm -rf /var/lib/kwiz/jobs /var/lib/kwiz/old-certificates /var/lib/kwiz/withdrawn /run/kwiz \
	/etc/kubernetes/kwiz-parked/kube-apiserver.yaml /run/systemd/system/kubelet.service.d/zz-kwiz-detour.conf
