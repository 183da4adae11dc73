# find-files PATTERN...: print the regular files that the patterns match. Small ones that are not executable come with
# their content. Changes nothing.
IFS=
for pattern; do
	for path in $pattern; do
		if [ ! -f "$path" ]; then
			continue
		elif [ -x "$path" ] || [ "$(wc -c <"$path")" -gt 1048576 ]; then
			if head -c 4 "$path" | grep -q ELF; then echo "binary $path"; else echo "other $path"; fi
		else
			printf 'file '
			base64 -w 0 <"$path" || exit
			printf ' %s\n' "$path"
		fi
	done
done
echo searched
