# etcd INSTALL NAME ADDRESS CLUSTER MIRROR VERSION IMAGE: set a founding member up by hand. Its certificates are in /root.
set -euo pipefail
install=$1 name=$2 address=$3 cluster=$4 mirror=$5 version=$6 image=$7

settings() {
  cat <<END
name=$name
data-dir=$1
listen-peer-urls=https://$address:2380
listen-client-urls=https://$address:2379,https://127.0.0.1:2379
listen-metrics-urls=http://$address:2381
initial-advertise-peer-urls=https://$address:2380
advertise-client-urls=https://$address:2379
initial-cluster=$cluster
initial-cluster-state=new
snapshot-count=12345
quota-backend-bytes=33554432
client-cert-auth=true
peer-client-cert-auth=true
trusted-ca-file=/etc/etcd/ssl/ca.pem
peer-trusted-ca-file=/etc/etcd/ssl/ca.pem
cert-file=/etc/etcd/ssl/member-$name.pem
key-file=/etc/etcd/ssl/member-$name-key.pem
peer-cert-file=/etc/etcd/ssl/member-$name.pem
peer-key-file=/etc/etcd/ssl/member-$name-key.pem
END
}
variables() {
  echo "# Set up by hand."
  settings "$1" | while IFS='=' read -r setting value; do setting=${setting^^}; echo "ETCD_${setting//-/_}=\"$value\""; done
}
certificates() {
  install -d /etc/etcd
  install -d -o "$1" -m 700 /etc/etcd/ssl
  install -o "$1" -g "$1" -m 440 /root/*.pem /etc/etcd/ssl
}

case $install in
package)
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y etcd-server >/dev/null
  systemctl stop etcd
  rm -r /var/lib/etcd/default
  certificates etcd
  variables /var/lib/etcd/default >>/etc/default/etcd
  systemctl start --no-block etcd
  ;;
binaries)
  curl -fsS "$mirror/$version/etcd-$version-linux-amd64.tar.gz" | tar -xz --strip-components 1 -C /usr/local/bin
  useradd --system etcd
  install -d -o etcd -m 700 /srv/etcd
  certificates etcd
  variables /srv/etcd >/etc/etcd.env
  printf '%s\n' '[Service]' Type=notify User=etcd EnvironmentFile=/etc/etcd.env ExecStart=/usr/local/bin/etcd Restart=always RestartSec=1 \
    '[Install]' WantedBy=multi-user.target >/etc/systemd/system/etcd.service
  systemctl enable --now --no-block --quiet etcd
  ;;
pods)
  certificates root
  mkdir -p /etc/kubernetes/manifests /etc/systemd/system/kubelet.service.d
  cd /etc/systemd/system/kubelet.service.d
  printf '%s\n' '[Service]' ExecStart= "ExecStart=/usr/local/bin/kubelet --config=$PWD/kubelet.conf" >20-etcd-service-manager.conf
  cat >kubelet.conf <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: false}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
address: 127.0.0.1
staticPodPath: /etc/kubernetes/manifests
cgroupDriver: cgroupfs
oomScoreAdj: 0
resolvConf: ""
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: "0%", imagefs.available: "0%", nodefs.inodesFree: "0%"}
END
  cat >/etc/kubernetes/manifests/etcd.yaml <<END
apiVersion: v1
kind: Pod
metadata: {name: etcd, namespace: kube-system}
spec:
  hostNetwork: true
  volumes:
  - {name: data, hostPath: {path: /var/lib/etcd, type: DirectoryOrCreate}}
  - {name: certificates, hostPath: {path: /etc/etcd/ssl}}
  containers:
  - name: etcd
    image: $image
    volumeMounts: [{name: data, mountPath: /var/lib/etcd}, {name: certificates, mountPath: /etc/etcd/ssl}]
    command:
    - etcd
$(settings /var/lib/etcd | sed 's/^/    - --/')
END
  systemctl daemon-reload
  systemctl restart kubelet
  ;;
esac
