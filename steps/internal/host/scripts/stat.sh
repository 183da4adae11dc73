# stat PATTERN...: print the host's names, and the size, mode and owner of each regular file that a pattern matches.
# A pattern that ends in a slash stands for all the files below a directory. Changes nothing.
echo "hostname $(uname -n)"
echo "fqdn $(timeout 2 hostname -f 2>/dev/null)"
IFS=
for pattern; do
	depth=0
	case $pattern in */) depth=8 ;; esac
	for path in $pattern; do
		[ ! -e "$path" ] || find -L "$path" -maxdepth $depth -type f -printf 'stat %s %m %u %g %p\n' 2>/dev/null
	done
done | head -n 5000
echo listed
