# Gather, under /mnt, the registry and what the images need of Debian. It runs in a chroot, and the caller defines gather.
cd /mnt || exit
apt-get download -qq -o APT::Sandbox::User=root docker-registry
dpkg -x docker-registry_*.deb registry

gather loader /lib64/ld-linux-x86-64.so.2
gather shell /bin/sh /bin/sleep /bin/grep
gather kube-proxy /bin/sh /bin/sed /usr/sbin/xtables-nft-multi /usr/lib/x86_64-linux-gnu/xtables/*
for name in ip{,6}tables{,-save,-restore}; do ln -s xtables-nft-multi "kube-proxy/usr/sbin/$name"; done

# By default kube-proxy sizes the conntrack table, which is the machine's. No cluster may, whoever has configured it.
install -D /dev/stdin kube-proxy/usr/local/bin/kube-proxy <<'END'
#!/bin/sh
set -e
for argument; do
  shift
  case $argument in --config=*)
    sed -E 's/^  (maxPerCore|min):.*/  \1: 0/; s/^  (tcpCloseWaitTimeout|tcpEstablishedTimeout):.*/  \1: 0s/' "${argument#*=}" >/run/config.conf
    [ "$(sed -n '/^  maxPerCore: 0$/p' /run/config.conf)" ] || { echo "${argument#*=} has no conntrack.maxPerCore to set to 0" >&2; exit 1; }
    argument=--config=/run/config.conf
  esac
  set -- "$@" "$argument"
done
exec /usr/libexec/kube-proxy --conntrack-max-per-core=0 "$@"
END
