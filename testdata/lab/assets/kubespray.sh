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

# etcd NAME VERSION. Its certificates are in place.
etcd() {
  curl -fsS "$mirror/$2/etcd-$2-linux-amd64.tar.gz" | tar -xz --strip-components 1 -C /usr/local/bin
  useradd --system etcd
  chown -R etcd:root /etc/ssl/etcd
  chmod -R u=rwX,g=,o= /etc/ssl/etcd
  install -d -o etcd -m 700 /var/lib/etcd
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
END
  printf '%s\n' '[Service]' Type=notify User=root EnvironmentFile=/etc/etcd.env ExecStart=/usr/local/bin/etcd Restart=always RestartSec=1 \
    '[Install]' WantedBy=multi-user.target | put /etc/systemd/system/etcd.service
  systemctl enable --now --no-block --quiet etcd
}

# kubelet MAX_PODS [FLAG]...
kubelet() {
  mkdir -p $ssl /etc/kubernetes/manifests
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
RestartSec=2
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
oomScoreAdj: 0
failCgroupV1: false
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: "0%", imagefs.available: "0%", nodefs.inodesFree: "0%"}
END
  systemctl daemon-reload
}

# control-plane: its files. kubeadm's own kubelet configuration keeps its defaults, which no kubelet here could run with.
control-plane() {
  local first=${planes%% *}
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
  put /etc/kubernetes/kubeadm-config.yaml 640 <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint:
  advertiseAddress: "$address"
  bindPort: 6443
nodeRegistration:
  name: "$host"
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
controlPlaneEndpoint: "${first#*=}:6443"
certificatesDir: $ssl
apiServer:
  extraArgs:
  - {name: encryption-provider-config, value: $ssl/secrets_encryption.yaml}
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
END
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
  sed -i "s|server: .*|server: https://$1:6443|" /etc/kubernetes/*.conf
  systemctl restart kubelet
}

"$@"
