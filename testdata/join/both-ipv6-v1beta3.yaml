apiVersion: kubeadm.k8s.io/v1beta3
controlPlane:
  localAPIEndpoint:
    advertiseAddress: 2001:db8::14
    bindPort: 8443
discovery:
  file:
    kubeConfigPath: /run/kwiz/cluster-info.conf
  timeout: 1m0s
  tlsBootstrapToken: abcdef.0123456789abcdef
kind: JoinConfiguration
nodeRegistration:
  criSocket: unix:///run/containerd/containerd.sock
  ignorePreflightErrors:
  - NumCPU
  - Mem
  kubeletExtraArgs:
    node-ip: 2001:db8::14
  name: cp4
  taints: []
patches:
  directory: /etc/kubernetes/patches
