# close-watches PORT: once etcd has closed its loopback port, and had a second for its requests, close the connections to it.
# It would wait 7 s for the API server's watches, while its successor cannot start. Without ss or the kernel's help, it does.
command -v ss >/dev/null || exit 0
loopback="sport = :$1 and ( src 127.0.0.1 or src [::1] )"
listens() { [ -n "$(ss -Hltn "$loopback")" ]; }

listens || exit 0
# The empty lines end this script, by SIGPIPE, when kwiz stops listening.
while listens; do echo && sleep 0.2; done
sleep 1
if ! listens && [ -n "$(ss -HtnK "$loopback" 2>/dev/null)" ]; then
	echo "the old etcd is shutting down; closed the API server's connections to it"
fi
