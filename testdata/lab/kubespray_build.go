package lab

import (
	"context"
	"errors"
	"path/filepath"
)

var proxies = []string{"nginx", "haproxy"}

const gatherProxies = gather + `printf '#!/bin/sh\nexit 101\n' | install /dev/stdin /usr/sbin/policy-rc.d
apt-get install -qq -y --no-install-recommends nginx libnginx-mod-stream
gather haproxy /etc/passwd /etc/group /usr/sbin/haproxy
gather nginx /etc/passwd /etc/group /usr/sbin/nginx /usr/lib/nginx/modules/ngx_stream_module.so`

// buildSprayed makes containerd 2, crictl, and the contents of the images of Debian's nginx and haproxy.
func (l *Lab) buildSprayed(ctx context.Context) error {
	return errors.Join(l.buildLayer(ctx, "proxies", "haproxy", gatherProxies), l.buildContainerd(ctx), l.buildCrictl(ctx))
}

func (l *Lab) buildCrictl(ctx context.Context) error {
	const path = "sigs.k8s.io/cri-tools"
	const module = "module crictl\ngo 1.26\nrequire " + path + " v1.34.0\n"
	return l.cached("crictl", module, func(dir string) error {
		if err := writeFile(filepath.Join(dir, "go.mod"), module); err != nil {
			return err
		}
		return goBuild(ctx, dir, "-mod=mod", path+"/cmd/crictl")
	})
}
