apiVersion: kubeadm.k8s.io/v1beta3
controlPlane:
  localAPIEndpoint:
    advertiseAddress: 192.0.2.14
    bindPort: 6443
discovery:
  file:
    kubeConfigPath: /run/kwiz/cluster-info.conf
  timeout: 1m0s
  tlsBootstrapToken: abcdef.0123456789abcdef
kind: JoinConfiguration
nodeRegistration:
  criSocket: unix:///run/containerd/containerd.sock
  kubeletExtraArgs:
    node-ip: 192.0.2.14
  name: cp4
