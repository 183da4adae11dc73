apiVersion: kubeadm.k8s.io/v1beta3
discovery:
  file:
    kubeConfigPath: /run/kwiz/cluster-info.conf
  timeout: 1m0s
  tlsBootstrapToken: abcdef.0123456789abcdef
kind: JoinConfiguration
nodeRegistration:
  name: "007"
