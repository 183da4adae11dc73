# os-packages keep|install apt|dnf CHOICE...: get packages from the host's own sources.
# A CHOICE is names with commas between, of which the first on offer is taken.
set -eu
trap '' HUP PIPE
action=$1 manager=$2
shift 2
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
[ "$manager" = apt ] || command -v dnf >/dev/null || manager=yum

offered() {
	case $manager in
	apt) apt-cache policy "$1" | grep -q 'Candidate: [0-9]' ;;
	*) "$manager" -q -y list "$1" >/dev/null 2>&1 ;;
	esac
}
# A source that fails matters only if a package is then missing.
[ "$manager $action" != "apt keep" ] || apt-get update -qq || true
for choice; do
	shift
	for name in $(echo "$choice" | tr , ' ') ''; do
		[ -n "$name" ] || { echo "no package repository offers $(echo "$choice" | sed 's|,| or |g')" >&2; exit 1; }
		offered "$name" && break
	done
	set -- "$@" "$name"
done

if [ "$manager" = apt ]; then
	# An install that was cut short blocks every later one.
	[ "$action" = keep ] || dpkg --force-confold --configure -a || true
	[ "$action" = install ] || set -- --download-only "$@"
	apt-get install -q -y --no-install-recommends --no-remove \
		-o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 -o Dpkg::Options::=--force-confold "$@"
else
	[ "$action" = install ] || set -- --downloadonly "$@"
	"$manager" install -y "$@"
fi </dev/null
