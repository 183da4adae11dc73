# enable-kubelet: start the kubelet at boot. kubeadm starts it the first time.
set -eu
# Only the packages bring this directory. Without it, a worker's kubelet logs an error every second.
mkdir -p /etc/kubernetes/manifests
systemctl enable --no-reload --quiet kubelet
systemctl daemon-reload
