apiVersion: v1
kind: Pod
metadata: {name: keepalived, namespace: kube-system}
spec:
  hostNetwork: true
  priorityClassName: system-node-critical
  containers:
  - name: keepalived
    image: lab.invalid/library/keepalived:1
    args: [--dont-fork, --log-console, --no-syslog, --vrrp]
    resources: {requests: {cpu: 100m}}
    securityContext: {capabilities: {add: [NET_ADMIN, NET_BROADCAST, NET_RAW]}}
    volumeMounts: [{name: config, mountPath: /etc/keepalived/keepalived.conf, readOnly: true}]
  volumes: [{name: config, hostPath: {path: /etc/keepalived/keepalived.conf, type: File}}]
