package lab

import _ "embed"

// KubeletUnit is the kubelet's unit on the starting cluster's hosts. It has no drop-in.
//
//go:embed assets/kubelet.service
var KubeletUnit string

var (
	//go:embed assets/boot.sh
	bootScript string
	//go:embed assets/provision.sh
	provisionScript string
	//go:embed assets/packages.sh
	packagesScript string
	//go:embed assets/etcd-mirror.sh
	etcdMirrorScript string
	//go:embed assets/etcd.sh
	etcdScript string
	//go:embed assets/site.pp
	puppetSite string
	//go:embed assets/kubeadm.yaml
	kubeadmConfig string
	//go:embed assets/web.yaml
	webManifest string
	//go:embed cmd/standin/main.go
	standinSource string
)

// KubeadmConfig is what the lab's clusters are made with, but for $VERSION and $ENDPOINT.
func KubeadmConfig() string { return kubeadmConfig }
