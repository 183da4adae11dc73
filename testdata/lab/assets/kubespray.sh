# kubespray PART ARGUMENT...: lay a part of this host out as kubespray does, with stock tools.
# The caller sets host, address, planes (NAME=ADDRESS...), members (likewise), version and mirror.
# shellcheck disable=SC2086 # planes and members are lists, expanded in here-documents, where no directive can stand
set -euo pipefail
: "${host?}" "${address?}" "${planes?}" "${members?}" "${version?}" "${mirror?}"
ssl=/etc/kubernetes/ssl etcd_ssl=/etc/ssl/etcd/ssl

put() { install -D -m "${2:-644}" /dev/stdin "$1"; }
# each FORMAT NAME=ADDRESS...: FORMAT has @name, @address and @number.
each() {
  local format=$1 number=0 line
  shift
  for pair; do
    number=$((number + 1)) line=${format//@name/${pair%=*}}
    line=${line//@address/${pair#*=}}
    echo "${line//@number/$number}"
  done
}

# backup FILE...: as Ansible keeps a file that it has edited.
backup() { for file; do cp -p "$file" "$file.$$.$(date +%F@%T)~"; done; }

# system: the users, and the sysctls.
system() {
  groupadd --system kube-cert
  useradd --system --gid kube-cert kube
  install -d -o kube /etc/kubernetes /etc/kubernetes/manifests /opt/cni/bin
  printf '%s\n' net.ipv4.ip_forward=1 net.ipv4.ip_local_reserved_ports=30000-32767 vm.overcommit_memory=1 kernel.panic=10 \
    kernel.panic_on_oops=1 >>/etc/sysctl.conf
  echo 30000-32767 >/proc/sys/net/ipv4/ip_local_reserved_ports
}

# runtime: upstream's containerd, which is in /root, takes the place of Debian's package.
runtime() {
  local pause
  pause=$(sed -n 's/^sandbox_image = //p' /etc/containerd/config.toml)
  ctr oci spec | sed -E 's/"(hard|soft)": 1024/"\1": 8192/' | put /etc/containerd/cri-base.json
  cp /usr/lib/cni/* /opt/cni/bin
  cp /usr/sbin/runc /usr/local/bin
  mv /root/{containerd,containerd-shim-runc-v2,ctr,crictl} /usr/local/bin
  printf '#!/bin/sh\nexec ctr "$@"\n' | put /usr/local/bin/nerdctl 755
  echo 'namespace = "k8s.io"' | put /etc/nerdctl/nerdctl.toml
  echo 'runtime-endpoint: unix:///var/run/containerd/containerd.sock' | put /etc/crictl.yaml
  systemctl disable --now --quiet containerd
  dpkg --purge containerd runc >/dev/null 2>&1
  put /etc/containerd/config.toml 640 <<END
version = 3
root = "/var/lib/containerd"
state = "/run/containerd"

[plugins."io.containerd.cri.v1.runtime"]
restrict_oom_score_adj = true
disable_apparmor = true

[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
base_runtime_spec = "/etc/containerd/cri-base.json"
options = { SystemdCgroup = false, BinaryName = "/usr/local/bin/runc" }

[plugins."io.containerd.cri.v1.images"]
pinned_images.sandbox = $pause
registry.config_path = "/etc/containerd/certs.d"
END
  printf '%s\n' '[Service]' Type=notify ExecStart=/usr/local/bin/containerd Delegate=yes KillMode=process Restart=always RestartSec=5 \
    '[Install]' WantedBy=multi-user.target | put /etc/systemd/system/containerd.service
  systemctl daemon-reload
  systemctl enable --now --quiet containerd
}

# etcd NAME VERSION. Its certificates are in place.
etcd() {
  curl -fsS "$mirror/$2/etcd-$2-linux-amd64.tar.gz" | tar -xz --strip-components 1 -C /usr/local/bin
  put /usr/local/bin/etcdctl.sh 755 <<END
#!/bin/bash
exec etcdctl --cacert $etcd_ssl/ca.pem --cert $etcd_ssl/admin-$host.pem --key $etcd_ssl/admin-$host-key.pem "\$@"
END
  useradd --system etcd
  chown -R etcd:root /etc/ssl/etcd
  chmod 700 /etc/ssl/etcd $etcd_ssl
  chmod 640 $etcd_ssl/*
  install -d -m 700 /var/lib/etcd
  put /etc/etcd.env 640 <<END
# Environment file for etcd $2
ETCD_DATA_DIR=/var/lib/etcd
ETCD_ADVERTISE_CLIENT_URLS=https://$address:2379
ETCD_INITIAL_ADVERTISE_PEER_URLS=https://$address:2380
ETCD_INITIAL_CLUSTER_STATE=new
ETCD_LISTEN_CLIENT_URLS=https://$address:2379,https://127.0.0.1:2379
ETCD_ELECTION_TIMEOUT=5000
ETCD_HEARTBEAT_INTERVAL=250
ETCD_INITIAL_CLUSTER_TOKEN=k8s_etcd
ETCD_LISTEN_PEER_URLS=https://$address:2380
ETCD_NAME=$1
ETCD_PROXY=off
ETCD_ENABLE_V2=true
ETCD_INITIAL_CLUSTER=$(each etcd@number=https://@address:2380 $members | paste -sd ,)

ETCD_TRUSTED_CA_FILE=$etcd_ssl/ca.pem
ETCD_CERT_FILE=$etcd_ssl/member-$host.pem
ETCD_KEY_FILE=$etcd_ssl/member-$host-key.pem
ETCD_CLIENT_CERT_AUTH=true
ETCD_PEER_TRUSTED_CA_FILE=$etcd_ssl/ca.pem
ETCD_PEER_CERT_FILE=$etcd_ssl/member-$host.pem
ETCD_PEER_KEY_FILE=$etcd_ssl/member-$host-key.pem
ETCD_PEER_CLIENT_CERT_AUTH=True

ETCDCTL_ENDPOINTS=https://127.0.0.1:2379
ETCDCTL_CACERT=$etcd_ssl/ca.pem
ETCDCTL_KEY=$etcd_ssl/admin-$host-key.pem
ETCDCTL_CERT=$etcd_ssl/admin-$host.pem

ETCD_EXPERIMENTAL_INITIAL_CORRUPT_CHECK=True
ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL=5s
END
  printf '%s\n' '[Service]' Type=notify User=root EnvironmentFile=/etc/etcd.env ExecStart=/usr/local/bin/etcd Restart=always RestartSec=1 \
    '[Install]' WantedBy=multi-user.target | put /etc/systemd/system/etcd.service
  systemctl enable --now --no-block --quiet etcd
}

# etcd-exists: the cluster has started.
etcd-exists() { sed -i 's/_STATE=new/_STATE=existing/' /etc/etcd.env; }

# kubelet MAX_PODS [FLAG]...
kubelet() {
  mkdir -p $ssl
  echo 'metadata: {annotations: {lab.invalid/patched: "yes"}}' | put /etc/kubernetes/patches/kube-scheduler0+strategic.yaml
  ln -s $ssl /etc/kubernetes/pki
  put /etc/systemd/system/kubelet.service <<'END'
[Unit]
StartLimitIntervalSec=0
[Service]
EnvironmentFile=-/etc/kubernetes/kubelet.env
ExecStart=/usr/local/bin/kubelet \
		$KUBE_LOG_LEVEL \
		$KUBELET_ADDRESS \
		$KUBELET_HOSTNAME \
		$KUBELET_ARGS \
		$KUBELET_CLOUDPROVIDER
Restart=always
RestartSec=10s
[Install]
WantedBy=multi-user.target
END
  put /etc/kubernetes/kubelet.env 600 <<END
KUBE_LOG_LEVEL="--v=0"
KUBELET_ADDRESS="--node-ip=$address"
KUBELET_HOSTNAME="--hostname-override=$host"

KUBELET_ARGS="--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \\
--config=/etc/kubernetes/kubelet-config.yaml \\
--kubeconfig=/etc/kubernetes/kubelet.conf \\
--runtime-cgroups=/system.slice/containerd.service \\
 ${*:2} "
KUBELET_CLOUDPROVIDER=""
END
  put /etc/kubernetes/kubelet-config.yaml 600 <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  anonymous: {enabled: false}
  x509: {clientCAFile: $ssl/ca.crt}
staticPodPath: /etc/kubernetes/manifests
cgroupDriver: cgroupfs
maxPods: $1
address: "$address"
protectKernelDefaults: true
rotateCertificates: true
clusterDomain: cluster.local
clusterDNS: [10.233.0.3]
containerRuntimeEndpoint: unix:///var/run/containerd/containerd.sock
kubeReserved: {cpu: 100m, memory: 256Mi}
systemReserved: {cpu: 100m, memory: 512Mi}
shutdownGracePeriod: 60s
shutdownGracePeriodCriticalPods: 20s
oomScoreAdj: 0
failCgroupV1: false
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: "0%", imagefs.available: "0%", nodefs.inodesFree: "0%"}
END
  systemctl daemon-reload
}

# control-plane: its files. kubeadm's own kubelet configuration keeps its defaults, which no kubelet here could run with.
control-plane() {
  put /etc/kubernetes/kubescheduler-config.yaml <<END
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: /etc/kubernetes/scheduler.conf}
END
  [ -e $ssl/secrets_encryption.yaml ] || put $ssl/secrets_encryption.yaml 640 <<END
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- resources: [secrets]
  providers: [{secretbox: {keys: [{name: key, secret: $(head -c 32 /dev/urandom | base64)}]}}]
END
  chgrp kube-cert $ssl/secrets_encryption.yaml
  chmod 640 $ssl/secrets_encryption.yaml
  put /etc/kubernetes/kubeadm-config.yaml 640 <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint:
  advertiseAddress: "$address"
  bindPort: 6443
nodeRegistration:
  name: "$host"
patches: {directory: /etc/kubernetes/patches}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
clusterName: cluster.local
etcd:
  external:
      endpoints:
$(each '      - "https://@address:2379"' $members)
      caFile: $etcd_ssl/ca.pem
      certFile: $etcd_ssl/node-$host.pem
      keyFile: $etcd_ssl/node-$host-key.pem
networking: {serviceSubnet: 10.233.0.0/18, podSubnet: 10.244.0.0/16}
kubernetesVersion: $version
controlPlaneEndpoint: "$address:6443"
dns: {disabled: true}
certificatesDir: $ssl
apiServer:
  extraArgs:
  - {name: encryption-provider-config, value: $ssl/secrets_encryption.yaml}
  - {name: apiserver-count, value: "$(wc -w <<<"$planes")"}
  - {name: bind-address, value: "::"}
  certSANs:
  - localhost
  - 127.0.0.1
$(each '  - @name
  - @address' $planes)
scheduler:
  extraArgs:
  - {name: config, value: /etc/kubernetes/kubescheduler-config.yaml}
  extraVolumes:
  - {name: kubescheduler-config, hostPath: /etc/kubernetes/kubescheduler-config.yaml, mountPath: /etc/kubernetes/kubescheduler-config.yaml, readOnly: true}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: UpgradeConfiguration
apply:
  kubernetesVersion: $version
  patches: {directory: /etc/kubernetes/patches}
node:
  patches: {directory: /etc/kubernetes/patches}
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: iptables
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
clusterDNS: [10.233.0.3]
END
}

# renewal POSITION: the timer of auto_renew_certificates. Its year keeps it from firing in a test.
renewal() {
  printf '#!/bin/bash\n/usr/local/bin/kubeadm certs renew all\n' | put /usr/local/bin/k8s-certs-renew.sh 755
  printf '%s\n' '[Service]' Type=oneshot ExecStart=/usr/local/bin/k8s-certs-renew.sh | put /etc/systemd/system/k8s-certs-renew.service
  printf '%s\n' '[Timer]' "OnCalendar=Mon 2150-*-1,2,3,4,5,6,7 03:${1}0:00" '[Install]' WantedBy=multi-user.target |
    put /etc/systemd/system/k8s-certs-renew.timer
  systemctl enable --now --quiet k8s-certs-renew.timer
}

# proxy-pod NAME PROGRAM HOST_FOLDER POD_FOLDER ARGUMENTS
proxy-pod() {
  put "/etc/kubernetes/manifests/$1.yml" 640 <<END
apiVersion: v1
kind: Pod
metadata: {name: $1, namespace: kube-system, labels: {addonmanager.kubernetes.io/mode: Reconcile}}
spec:
  hostNetwork: true
  priorityClassName: system-node-critical
  containers:
  - name: $1
    image: lab.invalid/library/$2:1
    args: $5
    livenessProbe: {httpGet: {path: /healthz, port: 8081}}
    readinessProbe: {httpGet: {path: /healthz, port: 8081}}
    volumeMounts: [{name: settings, mountPath: $4, readOnly: true}]
  volumes: [{name: settings, hostPath: {path: $3}}]
END
}

nginx() {
  put /etc/nginx/nginx.conf <<END
load_module /usr/lib/nginx/modules/ngx_stream_module.so;
error_log stderr notice;
worker_processes 2;
worker_shutdown_timeout 10s;
events {}

stream {
  upstream kube_apiserver {
    least_conn;
$(each '    server @address:6443;' $planes)
    }

  server {
    listen        127.0.0.1:6443;
    proxy_pass    kube_apiserver;
    proxy_timeout 10m;
    proxy_connect_timeout 1s;
  }
}

http {
  access_log off;
$(printf '  %s_temp_path /run;\n' client_body proxy fastcgi uwsgi scgi)
  server {
    listen 8081;
    location /healthz { return 200; }
  }
}
END
  proxy-pod nginx-proxy nginx /etc/nginx /etc/nginx '[-g, "daemon off;"]'
}

haproxy() {
  put /etc/haproxy/haproxy.cfg <<END
global
    maxconn 500

defaults
    mode tcp
    option redispatch
    retries 5
    timeout connect 1s
    timeout client 5m
    timeout server 15m

frontend healthz
  bind 0.0.0.0:8081
  mode http
  monitor-uri /healthz

frontend kube_api_frontend
  bind 127.0.0.1:6443
  default_backend kube_api_backend

backend kube_api_backend
  balance leastconn
  default-server inter 2s rise 1 fall 2
  option httpchk GET /healthz
$(each '  server @name @address:6443 check check-ssl verify none' $planes)
END
  proxy-pod haproxy haproxy /etc/haproxy /usr/local/etc/haproxy/ '[-W, -db, -f, /usr/local/etc/haproxy/haproxy.cfg]'
}

# loopback NAME: the kubeconfigs reach the API on this host.
loopback() {
  backup /etc/kubernetes/*.conf
  sed -i "s|server: .*|server: https://$1:6443|" /etc/kubernetes/*.conf
  [ ! -e /etc/kubernetes/admin.conf ] || put /root/.kube/config 600 </etc/kubernetes/admin.conf
  systemctl restart kubelet
}

"$@"
