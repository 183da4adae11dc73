# The packages hold what install.sh lays out. They run no script, and enable no service.
name: kwiz
arch: ${ARCH}
version: ${VERSION}
section: admin
maintainer: The kwiz authors
description: Terminal wizard that adds, removes, drains and upgrades the nodes of a kubeadm cluster, over SSH
license: Apache-2.0
rpm: {buildhost: reproducible}
contents:
  - {src: dist/root/usr/bin/kwiz, dst: /usr/bin/kwiz}
  - {src: dist/root/usr/lib/systemd/system/kwiz.service, dst: /usr/lib/systemd/system/kwiz.service}
  - {src: dist/root/usr/lib/systemd/system/kwiz-backup.service, dst: /usr/lib/systemd/system/kwiz-backup.service}
  - {src: dist/root/usr/lib/systemd/system/kwiz-backup.timer, dst: /usr/lib/systemd/system/kwiz-backup.timer}
  - {src: dist/root/usr/share/bash-completion/completions/kwiz, dst: /usr/share/bash-completion/completions/kwiz}
  - {src: dist/root/usr/share/fish/vendor_completions.d/kwiz.fish, dst: /usr/share/fish/vendor_completions.d/kwiz.fish}
  - {src: dist/root/usr/share/zsh/site-functions/_kwiz, dst: /usr/share/zsh/site-functions/_kwiz, packager: rpm}
  - {src: dist/root/usr/share/zsh/site-functions/_kwiz, dst: /usr/share/zsh/vendor-completions/_kwiz, packager: deb}
  - {src: dist/root/usr/share/man/man1/kwiz.1, dst: /usr/share/man/man1/kwiz.1}
  - {src: dist/root/usr/share/kwiz, dst: /usr/share/kwiz, type: tree}
  - {src: dist/root/usr/share/doc/kwiz, dst: /usr/share/doc/kwiz, type: tree}
