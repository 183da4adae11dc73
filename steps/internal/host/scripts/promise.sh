# promise NAME: mark a job as pending: it counts as unfinished until it has succeeded.
set -eu
umask 077
mkdir -p "/var/lib/kwiz/jobs/$1"
touch "/var/lib/kwiz/jobs/$1/lock"
rm -f "/var/lib/kwiz/jobs/$1/status"
sync -d "/var/lib/kwiz/jobs/$1"
