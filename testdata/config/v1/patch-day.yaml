mirrors:
  containerd: https://mirror.example/containerd
commands:
  patch: apt-get -y upgrade
hooks:
  before: silence-alerts
  always: {run: resume-alerts, operations: node reboot}
hosts:
  - {name: cp1, roles: control-plane}
