# try [SOCKET]: start a program where it has no network, and print its exit status and its output.
# With containerd's SOCKET, the first argument is an image, and the host's files are read-only.
# Standard input has a line for each "mount SOURCE:TARGET", "env NAME=VALUE" and "arg ARGUMENT", in that order.
# Before them, each "file BASE64 PATH" is a file that the image sees in place of the host's.
# The lines "config TEXT" make up config.yaml in the working directory, which is deleted afterwards.
socket=${1-}
dir=$(mktemp -d /run/kwiz-try.XXXXXX) || exit
trap 'rm -rf "$dir"' EXIT
trap 'exit 1' HUP PIPE TERM
: >"$dir/env"

if [ -n "$socket" ]; then
	set -- ctr -a "$socket" -n k8s.io run --rm --env-file env
else
	set -- unshare --net
fi
while IFS= read -r line; do
	value=${line#* }
	case $line in
	'file '*)
		file=$dir/files${value#* }
		mkdir -p "${file%/*}" && printf %s "${value%% *}" | base64 -d >"$file"
		;;
	'mount '*)
		source=${value%%:*}
		if [ -e "$dir/files$source" ]; then
			# The copy of a directory gets the small files that are beside the new ones.
			(cd "$source" && find -L . -xdev -type f -size -1025k -exec cp -n --parents -t "$dir/files$source" {} +) 2>/dev/null
			source=$dir/files$source
		fi
		[ ! -e "$source" ] || set -- "$@" --mount "type=bind,src=$source,dst=${value#*:},options=rbind:ro"
		;;
	'env '*) if [ -n "$socket" ]; then printf '%s\n' "$value" >>"$dir/env"; else export "${value?}"; fi ;;
	'arg '*) set -- "$@" "$value" ;;
	'config '*) printf '%s\n' "$value" >>"$dir/config.yaml" ;;
	esac
done

(cd "$dir" && exec timeout -k 5 60 "$@") </dev/null >"$dir/output" 2>&1
echo "status $?"
tail -n 1000 "$dir/output" | cut -c 1-2000 | sed "s|$dir/||g; s/^/output /"
