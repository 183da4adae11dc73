package lab

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"golang.org/x/sync/errgroup"
)

// IgnoreCgroupV1 is the flag without which kubeadm, from 1.35 on, refuses the lab's hosts.
const IgnoreCgroupV1 = "--ignore-preflight-errors=SystemVerification"

// makeCluster uses stock kubeadm alone, so that kwiz always meets a cluster that it did not make.
func (l *Lab) makeCluster(ctx context.Context, layout Layout) error {
	if layout.Install == Sprayed {
		return l.makeSprayed(ctx, layout)
	}
	first := layout.ControlPlanes[0]
	log.Printf("kubeadm init on %s", first)
	certificateKey, err := l.initCluster(ctx, first, layout)
	if err != nil {
		return err
	}
	join, err := l.SSH(ctx, first, "kubeadm token create --print-join-command")
	if err != nil {
		return err
	}
	join += " " + IgnoreCgroupV1
	log.Printf("kubeadm join on %v", layout.Nodes()[1:])
	joins, joinsCtx := errgroup.WithContext(ctx)
	for _, h := range layout.Workers {
		joins.Go(func() error {
			_, err := l.SSH(joinsCtx, h, join)
			return err
		})
	}
	joins.Go(func() error {
		for _, h := range layout.ControlPlanes[1:] { // etcd takes one learner at a time
			if _, err := l.SSH(joinsCtx, h, join+" --control-plane --certificate-key "+certificateKey); err != nil {
				return err
			}
			if layout.Floating {
				if err := l.startKeepalived(joinsCtx, h); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err := joins.Wait(); err != nil {
		return err
	}
	if err := l.DeleteJoinSecrets(ctx); err != nil {
		return err
	}
	return l.AwaitHealthy(ctx, layout, layout.Nodes())
}

func (l *Lab) initCluster(ctx context.Context, h Host, layout Layout) (certificateKey string, err error) {
	config := strings.NewReplacer("$VERSION", layout.Start(), "$ENDPOINT", layout.Endpoint().Address()).Replace(kubeadmConfig)
	if layout.NoEndpoint {
		config = strings.Replace(config, "controlPlaneEndpoint:", "#", 1)
	}
	if layout.Floating {
		if err := l.startKeepalived(ctx, h); err != nil {
			return "", err
		}
	}
	if layout.Balanced || layout.Floating {
		config = strings.Replace(config, "---\n", shutdownDelay+"---\n", 1)
	}
	if len(layout.Etcd) > 0 {
		external, err := l.externalEtcd(ctx, layout)
		if err != nil {
			return "", err
		}
		config = strings.Replace(config, "---\n", external+"---\n", 1)
	}
	if err := l.WriteFile(ctx, h, "init.yaml", config); err != nil {
		return "", err
	}
	if _, err := l.SSH(ctx, h, "kubeadm init --config init.yaml "+IgnoreCgroupV1); err != nil {
		return "", err
	}
	certificateKey, err = l.SSH(ctx, h, "kubeadm init phase upload-certs --upload-certs --config init.yaml | tail -1")
	if err != nil {
		return "", err
	}
	admin, err := l.SSH(ctx, h, "cat /etc/kubernetes/admin.conf")
	if err != nil {
		return "", err
	}
	return certificateKey, os.WriteFile(l.Kubeconfig(), []byte(admin+"\n"), 0o600)
}

// DeleteJoinSecrets deletes the bootstrap tokens and uploaded certificates, as a day's wait would.
// Any that is found afterwards was left by whatever ran since.
func (l *Lab) DeleteJoinSecrets(ctx context.Context) error {
	_, err := l.Kubectl(ctx, "delete", "secrets", "--namespace=kube-system", "--all")
	return err
}

// WriteFile writes a file on h.
func (l *Lab) WriteFile(ctx context.Context, h Host, path, content string) error {
	cmd := l.SSHCommand(ctx, h, "install -D -m 644 /dev/stdin "+path)
	cmd.Stdin = strings.NewReader(content)
	_, err := output(fmt.Sprintf("%s: write %s", h, path), cmd)
	return err
}
