# repositories VERSION...: make signed deb and rpm repositories in /mnt/out, one for each minor, laid out as
# Kubernetes' own are. It runs in a chroot that has the tools, with the lab's cache at /mnt/cache.
set -euo pipefail
umask 022
export GNUPGHOME=/tmp/gnupg HOME=/tmp
mkdir -m 700 $GNUPGHOME
gpg --batch --quiet --passphrase '' --faked-system-time 20220101T000000 --quick-generate-key lab@lab.invalid rsa2048 sign 2y
gpg --export --armor >/mnt/out/expired.key # as a host has it that was set up long ago
gpg --batch --quiet --quick-set-expire "$(gpg --with-colons --list-keys | awk -F : '$1 == "fpr" { print $10 }')" never

put() { install -D -m 644 /dev/stdin "$1"; }

# package NAME [NEEDS] [SCRIPT]: pack /tmp/NAME both ways.
package() {
  local name=$1 needs=${2:-} script=${3:-} tree=/tmp/$1
  put "$tree/usr/share/$name/version" <<<"$version"
  put /tmp/spec <<END
Name: $name
Version: $version
Release: 150500.1.1
Summary: $name
License: Apache-2.0
AutoReqProv: no
Provides: /bin/sh
${needs:+Requires: $needs >= $version}
%description
%install
cp -a $tree/. %{buildroot}
%post
$script
%files
$(cd "$tree" && find . -type f -printf '/%P\n')
END
  rpmbuild --quiet -bb --define "_rpmdir $repository/rpm" --define '_binary_payload w0.ufdio' \
    --define '__os_install_post %{nil}' --define '_build_id_links none' /tmp/spec

  put "$tree/DEBIAN/control" <<END
Package: $name
Version: $version-1.1
Architecture: amd64
Maintainer: lab <lab@lab.invalid>
Description: $name
${needs:+Depends: $needs (>= $version)}
END
  printf '#!/bin/sh\n%s\n' "$script" | install /dev/stdin "$tree/DEBIAN/postinst"
  dpkg-deb -Znone --build "$tree" "$repository/deb/$name.deb"
  rm -r "$tree"
}

for release; do
  version=${release#v} repository=/mnt/out/core:/stable:/${release%.*}
  mkdir -p "$repository"/{deb,rpm}
  for name in kubeadm kubelet kubectl; do install -D "/mnt/cache/kubernetes-$release/bin/$name" "/tmp/$name/usr/bin/$name"; done
  put /tmp/kubelet/usr/lib/systemd/system/kubelet.service <<'END'
[Unit]
StartLimitIntervalSec=0
[Service]
ExecStart=/usr/bin/kubelet
Restart=always
RestartSec=2
[Install]
WantedBy=multi-user.target
END
  put /tmp/kubeadm/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf <<'END'
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=/usr/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
END
  package cri-tools
  package kubernetes-cni
  package kubectl
  package kubeadm cri-tools
  # As some builds do, it restarts the kubelet. It notes the process before and after.
  package kubelet kubernetes-cni 'before=$(pidof kubelet); systemctl try-restart kubelet; echo "$before $(pidof kubelet)" >/var/log/kubelet-package'

  cd "$repository/deb"
  apt-ftparchive --no-md5 --no-sha1 --no-sha512 packages . >Packages
  apt-ftparchive release . | gpg --clearsign >/tmp/InRelease
  mv /tmp/InRelease .
  gpg --export --armor >Release.key
  cd "$repository/rpm"
  rpmsign --define '_gpg_name lab@lab.invalid' --define '__gpg /usr/bin/gpg' --addsign ./*/*.rpm
  createrepo_c --quiet .
  gpg --export --armor >repodata/repomd.xml.key
done
