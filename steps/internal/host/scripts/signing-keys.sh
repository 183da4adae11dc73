# signing-keys list apt|dnf [FILE] | signing-keys replace NAME: the keys that a package manager trusts.
# list prints FILE, or without one apt's common keyrings; for dnf also each key in rpm's database, by its name there.
# replace puts the key on standard input in the place of the one in rpm's database, which rpm does not update.
set -eu
case $1 in
list)
	manager=$2
	shift 2
	[ "$manager $#" != "apt 0" ] ||
		set -- /etc/apt/trusted.gpg /etc/apt/trusted.gpg.d/*.gpg /etc/apt/trusted.gpg.d/*.asc
	for path; do
		[ ! -f "$path" ] || printf 'file %s %s\n' "$(base64 -w 0 <"$path")" "$path"
	done
	[ "$manager" = dnf ] || exit 0
	for name in $(rpm -qa gpg-pubkey); do
		printf 'file %s %s\n' "$(rpm -q --qf '%{DESCRIPTION}' "$name" | base64 -w 0)" "$name"
	done
	;;
replace)
	trap '' HUP PIPE
	draft=$(mktemp /run/kwiz-key.XXXXXX)
	trap 'rm -f "$draft" "$draft.old"' EXIT
	cat >"$draft"
	grep -q '^-----END PGP' "$draft" || { echo "the key arrived incomplete" >&2; exit 1; }
	rpm -q --qf '%{DESCRIPTION}' "$2" >"$draft.old"
	rpm -e --allmatches "$2"
	rpm --import "$draft" || { rpm --import "$draft.old"; exit 1; }
	;;
esac
