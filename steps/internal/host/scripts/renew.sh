# renew KUBEADM NAME...: have kubeadm renew certificates. It passes over those of an external CA.
set -eu
trap '' HUP PIPE
kubeadm=$1 jobs='' last='' status=0
shift
for name; do
	# Each kubeadm reads admin.conf, so that is rewritten when the others have ended.
	[ "$name" != admin.conf ] || { last=$name && continue; }
	"$kubeadm" certs renew "$name" &
	jobs="$jobs $!"
done
for job in $jobs; do wait "$job" || status=$?; done
[ $status = 0 ] || exit $status
[ -z "$last" ] || "$kubeadm" certs renew "$last"
