# hosts-entry ADDRESS NAME: add a line to /etc/hosts. It appends, since containers have that very file mounted.
set -eu
[ -z "$(tail -c 1 /etc/hosts)" ] || echo >>/etc/hosts
printf '%s %s\n' "$1" "$2" >>/etc/hosts
