#!/bin/sh
# install.sh PROGRAM ROOT PREFIX: lay kwiz out under ROOT, to run from PREFIX. Run at the top of the source, after make build.
set -eu
program=$1 prefix=$3 to=$2$3
umask 022

put() { mkdir -p "$(dirname "$to/$1")" && cat >"$to/$1"; }

mkdir -p "$to/bin"
install -m 755 "$program" "$to/bin/kwiz"
bin/kwiz completion bash | put share/bash-completion/completions/kwiz
bin/kwiz completion fish | put share/fish/vendor_completions.d/kwiz.fish
bin/kwiz completion zsh | put share/zsh/site-functions/_kwiz
for unit in kwiz.service kwiz-backup.service kwiz-backup.timer; do
	sed "s|=/usr/bin/|=$prefix/bin/|" docs/$unit | put lib/systemd/system/$unit
done
put share/man/man1/kwiz.1 <docs/kwiz.1
put share/kwiz/kwiz.schema.json <docs/kwiz.schema.json
for page in LICENSE README.md CHANGELOG.md docs/*.md docs/*.svg; do
	put "share/doc/kwiz/$page" <"$page"
done
