apiVersion: kubeadm.k8s.io/v1beta4
controlPlane:
  localAPIEndpoint:
    advertiseAddress: 192.0.2.14
    bindPort: 6443
discovery:
  file:
    kubeConfigPath: /run/kwiz/cluster-info.conf
  tlsBootstrapToken: abcdef.0123456789abcdef
kind: JoinConfiguration
nodeRegistration:
  criSocket: unix:///run/containerd/containerd.sock
  kubeletExtraArgs:
  - name: node-ip
    value: 192.0.2.14
  name: cp4
timeouts:
  discovery: 1m0s
