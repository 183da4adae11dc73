# latest ARCH MINOR: print the mirror's newest release of a minor such as 1.34, or nothing if it has none.
# With an empty MINOR, print the newest that it calls stable.
# Standard input is the mirror's URL, which may hold a password.
arch=$1 minor=$2
mirror=$(cat)

get() {
	if command -v curl >/dev/null; then
		printf 'url = "%s"\n' "$mirror/release/$1" | curl -gfsL --max-time 10 -K -
	else
		printf '%s\n' "$mirror/release/$1" | wget -q -t 1 -T 10 -O - -i -
	fi && return
	# Those are curl's and wget's statuses for an HTTP error.
	case $? in 22 | 8) return 1 ;; esac
	echo "the mirror does not answer" >&2
	exit 1
}

if [ -z "$minor" ]; then
	get stable.txt || for minor in $(seq 45 -1 29); do get "stable-1.$minor.txt" && break; done
	exit 0
fi
get "stable-$minor.txt" && exit
# A private mirror often has only the binaries.
for patch in $(seq 20 -1 0); do
	get "v$minor.$patch/bin/linux/$arch/kubeadm.sha256" >/dev/null && echo "v$minor.$patch" && break
done
exit 0
