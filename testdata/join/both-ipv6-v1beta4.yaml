apiVersion: kubeadm.k8s.io/v1beta4
controlPlane:
  localAPIEndpoint:
    advertiseAddress: 2001:db8::14
    bindPort: 8443
discovery:
  file:
    kubeConfigPath: /run/kwiz/cluster-info.conf
  tlsBootstrapToken: abcdef.0123456789abcdef
kind: JoinConfiguration
nodeRegistration:
  criSocket: unix:///run/containerd/containerd.sock
  ignorePreflightErrors:
  - NumCPU
  - Mem
  kubeletExtraArgs:
  - name: node-ip
    value: 2001:db8::14
  name: cp4
  taints: []
patches:
  directory: /etc/kubernetes/patches
timeouts:
  discovery: 1m0s
