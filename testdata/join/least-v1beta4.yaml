apiVersion: kubeadm.k8s.io/v1beta4
discovery:
  file:
    kubeConfigPath: /run/kwiz/cluster-info.conf
  tlsBootstrapToken: abcdef.0123456789abcdef
kind: JoinConfiguration
nodeRegistration:
  name: "007"
timeouts:
  discovery: 1m0s
