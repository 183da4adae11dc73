package lab

import "context"

var proxies = []string{"nginx", "haproxy"}

const gatherProxies = gather + `printf '#!/bin/sh\nexit 101\n' | install /dev/stdin /usr/sbin/policy-rc.d
apt-get install -qq -y --no-install-recommends nginx libnginx-mod-stream
gather haproxy /etc/passwd /etc/group /usr/sbin/haproxy
gather nginx /etc/passwd /etc/group /usr/sbin/nginx /usr/lib/nginx/modules/ngx_stream_module.so`

// buildProxies makes the contents of the images of Debian's nginx and haproxy.
func (l *Lab) buildProxies(ctx context.Context) error {
	return l.buildLayer(ctx, "proxies", "haproxy", gatherProxies)
}
