# provision HOST ADDRESS DISK LAYERS KEYS RESOLVER REGISTRY PAUSE: write what a host has before its first boot.
set -euo pipefail
umask 022
host=$1 address=$2 disk=$3 layers=$4 keys=$5 resolver=$6 registry=$7 pause=$8

put() { install -D -m 644 /dev/stdin "$1"; }

mkdir -p "$disk"/{upper,work,root,kubelet,containerd}
echo "$layers" >"$disk/layers"

cd "$disk/upper"
echo "$host" | put etc/hostname
printf '127.0.0.1 localhost\n%s %s\n' "$address" "$host" | put etc/hosts
tr -d - </proc/sys/kernel/random/uuid | put etc/machine-id
echo "nameserver $resolver" | put etc/resolv.conf
: | put etc/apt/sources.list
install -D -m 600 "$keys/$host" etc/ssh/ssh_host_ed25519_key
put etc/ssh/ssh_host_ed25519_key.pub <"$keys/$host.pub"
install -d -m 700 root root/.ssh
put root/.ssh/authorized_keys <"$keys/client.pub"

put etc/systemd/system/containerd.service.d/lab.conf <<'END'
[Service]
ExecStartPre=
OOMScoreAdjust=0
LimitNOFILE=
LimitNPROC=
LimitCORE=
END
put etc/containerd/config.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$pause"
restrict_oom_score_adj = true
disable_apparmor = true
cni.bin_dir = "/usr/lib/cni"
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
registry.config_path = "/etc/containerd/certs.d"
END
for name in registry.k8s.io lab.invalid; do
  put "etc/containerd/certs.d/$name/hosts.toml" <<END
server = "$registry"
[host."$registry"]
capabilities = ["pull", "resolve"]
END
done
put etc/cni/net.d/10-lab.conflist <<END
{"cniVersion": "0.4.0", "name": "lab", "plugins": [{"type": "bridge", "bridge": "cni0", "isDefaultGateway": true,
  "ipam": {"type": "host-local", "subnet": "10.244.${address##*.}.0/24"}}]}
END

# These would change the machine that the hosts share, or have nothing to act on.
for unit in systemd-{sysctl,modules-load,binfmt,timesyncd,remount-fs,pstore}.service console-getty.service getty.target \
  proc-sys-fs-binfmt_misc.automount {apt-daily,apt-daily-upgrade,fstrim,e2scrub_all}.timer \
  {sys-kernel-debug,sys-kernel-tracing,dev-hugepages,sys-fs-fuse-connections}.mount; do
  ln -s /dev/null "etc/systemd/system/$unit"
done
