# restart-kubelet [SERVER]: restart the kubelet; with SERVER, override the API server that it talks to.
# The override lives in /run and leaves the kubelet's own files alone, so a reboot ends it too.
set -eu
trap '' HUP PIPE
dropin=/run/systemd/system/kubelet.service.d/zz-kwiz-detour.conf
if [ -e $dropin ]; then
	rm $dropin
	systemctl daemon-reload
fi
if [ $# -gt 0 ]; then
	command=$(systemctl show kubelet -p ExecStart | sed -n 's/.* argv\[\]=\(.*\) ; ignore_errors=.*/\1/p')
	[ -n "$command" ] || { echo "the kubelet's unit has no ExecStart" >&2; exit 1; }
	mkdir -p /run/kwiz ${dropin%/*}
	(umask 077 && awk -v server="$1" '$1 == "server:" { sub(/server:.*/, "server: " server) } 1' \
		/etc/kubernetes/kubelet.conf >/run/kwiz/kubelet.conf)
	printf '[Service]\nExecStart=\nExecStart=%s --kubeconfig=/run/kwiz/kubelet.conf\n' "$command" >$dropin
	systemctl daemon-reload
fi
systemctl restart kubelet
[ $# -gt 0 ] || rm -f /run/kwiz/kubelet.conf
