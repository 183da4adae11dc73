# read PATH...: print each file that exists, or fail. For a directory, print the certificates in and below it.
show() { [ ! -f "$1" ] || { printf 'file '; base64 -w 0 <"$1" || exit; printf ' %s\n' "$1"; }; }
for path; do
	show "$path"
	[ -d "$path" ] || continue
	for certificate in "$path"/*.crt "$path"/*/*.crt; do show "$certificate"; done
done
