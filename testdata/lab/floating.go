package lab

import (
	"context"
	_ "embed"
	"strings"
)

// FloatingEndpoint is no host. It stands for the address that keepalived moves among a Floating layout's control planes.
const FloatingEndpoint Host = "b2"

const keepalivedImage = "lab.invalid/library/keepalived:1"

var (
	//go:embed assets/keepalived.conf
	keepalivedConfig string
	//go:embed assets/keepalived.yaml
	keepalivedPod string
)

func (l *Lab) buildKeepalived(ctx context.Context) error {
	return l.buildLayer(ctx, "keepalived", "keepalived", gather+"gather keepalived /usr/sbin/keepalived /usr/bin/curl /etc/passwd /etc/group")
}

// startKeepalived gives h the same files as every other control plane.
func (l *Lab) startKeepalived(ctx context.Context, h Host) error {
	config := strings.ReplaceAll(keepalivedConfig, "$ADDRESS", FloatingEndpoint.Address())
	if err := l.WriteFile(ctx, h, "/etc/keepalived/keepalived.conf", config); err != nil {
		return err
	}
	return l.WriteFile(ctx, h, "/etc/kubernetes/manifests/keepalived.yaml", keepalivedPod)
}
