# vm HOST ADDRESS GATEWAY DISK LAYERS KEYS: make the virtual machine's disks, as DISK/root.img and DISK/swap.img.
# It runs in mount and PID namespaces of its own. The system is Debian as installed, with nothing set up for Kubernetes
# but the configuration of the CNI plugin, which a DaemonSet would bring.
set -euo pipefail
umask 022
host=$1 address=$2 gateway=$3 disk=$4 layers=$5 keys=$6

put() { install -D -m 644 /dev/stdin "$1"; }

mkdir -p "$disk"/{upper,work,root}
mount -t overlay overlay -o "lowerdir=$layers,upperdir=$disk/upper,workdir=$disk/work" "$disk/root"
cd "$disk/root"
cp --dereference vmlinuz initrd.img "$disk"

echo "$host" | put etc/hostname
printf '127.0.0.1 localhost\n%s %s\n' "$address" "$host" | put etc/hosts
tr -d - </proc/sys/kernel/random/uuid | put etc/machine-id
echo "nameserver $gateway" | put etc/resolv.conf
: | put etc/apt/sources.list
printf '/dev/vda / ext4 defaults 0 0\n/dev/vdb none swap sw 0 0\n' | put etc/fstab
printf '[Match]\nName=eth0\n[Network]\nAddress=%s/24\nGateway=%s\n' "$address" "$gateway" | put etc/systemd/network/lab.network
rm etc/ssh/ssh_host_*
install -m 600 "$keys/$host" etc/ssh/ssh_host_ed25519_key
install -d -m 700 root/.ssh
put root/.ssh/authorized_keys <"$keys/client.pub"
put etc/cni/net.d/10-lab.conflist <<END
{"cniVersion": "0.4.0", "name": "lab", "plugins": [{"type": "bridge", "bridge": "cni0", "isDefaultGateway": true,
  "ipam": {"type": "host-local", "subnet": "10.244.${address##*.}.0/24"}}]}
END

mkfs.ext4 -q -d . "$disk/root.img" 8G
truncate --size 256M "$disk/swap.img"
mkswap --quiet "$disk/swap.img"
