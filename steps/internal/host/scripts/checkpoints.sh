# checkpoints FILE...: delete the kubelet's checkpoints, and restart it. A running kubelet would write them again.
set -eu
trap '' HUP PIPE
systemctl stop kubelet
rm -f "$@"
systemctl start kubelet
