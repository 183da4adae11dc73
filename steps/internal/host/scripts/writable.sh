# writable DIR...: print those of the directories that can be written to, or made. Changes nothing.
for dir; do
	nearest=$dir
	while [ ! -e "$nearest" ] && [ "$nearest" != "${nearest%/*}" ]; do nearest=${nearest%/*}; done
	[ ! -w "${nearest:-/}" ] || echo "writable $dir"
done
