# renew KUBEADM NAME...: have kubeadm renew certificates. It passes over those of an external CA.
set -eu
trap '' HUP PIPE
kubeadm=$1
shift
for name; do
	"$kubeadm" certs renew "$name"
done
