# boot DISK HIERARCHY...: as PID 1 of new namespaces, mount a host's file systems and become its systemd.
set -euo pipefail
umask 022
disk=$1 root=$1/root
shift

mount -t overlay overlay -o "lowerdir=$(<"$disk/layers"),upperdir=$disk/upper,workdir=$disk/work" "$root"
for name in containerd kubelet; do # overlays do not stack
  mount -m --bind "$disk/$name" "$root/var/lib/$name"
done

# Only net.* belongs to the host. It gets private files for its boot ID and the three that the kubelet sets.
mount -t proc proc "$root/proc"
mount --bind "$root/proc/sys/net" "$root/proc/sys/net"
mount --rbind "$root/proc/sys" "$root/proc/sys"
mount -o remount,bind,ro "$root/proc/sys"
for setting in vm/overcommit_memory=1 kernel/panic=10 kernel/panic_on_oops=1 \
  "kernel/random/boot_id=$(</proc/sys/kernel/random/uuid)"; do
  path=${setting%=*}
  echo "${setting#*=}" >"$disk/${path##*/}"
  mount --bind "$disk/${path##*/}" "$root/proc/sys/$path"
done
echo 1 >"$root/proc/sys/net/ipv4/ip_forward"

mount -t sysfs -o ro sysfs "$root/sys"
mount -t tmpfs -o mode=755 tmpfs "$root/sys/fs/cgroup"
for hierarchy; do
  if [ "$hierarchy" = unified ]; then
    mount -m -t cgroup2 cgroup2 "$root/sys/fs/cgroup/unified"
  else
    mount -m -t cgroup -o "${hierarchy/#name=/none,name=}" cgroup "$root/sys/fs/cgroup/${hierarchy#name=}"
  fi
done
# After a reboot, the kubelet would spend seconds on each cgroup of a container that is gone.
find "$root/sys/fs/cgroup" -mindepth 2 -type d -delete

mount -t tmpfs -o mode=755 tmpfs "$root/dev"
cp -a /dev/{null,zero,full,random,urandom,tty} "$root/dev"
mount -m -t devpts -o newinstance,ptmxmode=666,gid=5 devpts "$root/dev/pts"
mkdir "$root/dev/shm"
ln -s pts/ptmx "$root/dev/ptmx"
ln -s null "$root/dev/kmsg"
ln -s null "$root/dev/console"

hostname "$(<"$root/etc/hostname")"
cd "$root"
pivot_root . mnt
hash -r
umount -l /mnt
mount --make-rshared /
# The network namespace outlasts a reboot. kube-proxy's old rules would send the first requests to pods that have gone.
if iptables -t nat -S KUBE-SERVICES &>/dev/null; then
  iptables -t nat -F
fi
# The env of uutils would not leave systemd as PID 1. Since 256, systemd refuses cgroup v1 without that argument.
exec -c setpriv --bounding-set=-sys_boot,-sys_time,-sys_module /bin/sh -c \
  'export container=kwiz-lab; exec /lib/systemd/systemd SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1 systemd.unified_cgroup_hierarchy=0'
