# containerd command: print the command line in containerd's unit.
# containerd BIN_DIR FILE config default|migrate|dump: print what that containerd makes of a configuration.
# containerd BIN_DIR FILE start DIR...: start that containerd beside the host's, and print why it does not serve the CRI.
# The configuration is standard input, which it sees as FILE. It has no network, and sees /run and each DIR empty.
if [ "$1" = command ]; then
	systemctl show containerd -p ExecStart --value | sed -n 's/^{ path=.* argv\[\]=\(.*\) ; ignore_errors=.*/\1/p'
	exit
fi
dir=$(mktemp -d /var/lib/kwiz-try.XXXXXX) || exit
trap 'rm -rf "$dir"' EXIT
trap 'exit 1' HUP PIPE TERM
cat >"$dir/config.toml"

cat >"$dir/script" <<'END'
dir=$1 PATH=$2:$PATH file=$3 action=$4
shift 4
# Relative imports start from the file's own directory.
if [ -f "$file" ]; then mount --bind "$dir/config.toml" "$file" || exit; else file=$dir/config.toml; fi
if [ "$action" = config ]; then
	exec containerd --config "$file" config "$1"
fi
mount -t tmpfs tmpfs /run || exit
for own; do
	[ ! -d "$own" ] || mount --bind "$(mktemp -d "$dir/data.XXXXXX")" "$own" || exit
done
containerd --config "$file" --address /run/try.sock >"$dir/log" 2>&1 &
until [ -S /run/try.sock ] || ! kill -0 $! 2>/dev/null; do sleep 0.1; done
if [ ! -S /run/try.sock ]; then
	echo "refused $(tail -n 1 "$dir/log")"
elif ! ctr --address /run/try.sock plugins list | grep -Eq '^io.containerd.grpc.v1 +cri .* ok *$'; then
	echo "refused $(grep -E 'failed to load plugin.*cri' "$dir/log" | head -n 1)"
fi
echo tried
END
timeout 60 unshare --mount --net --pid --fork --kill-child --mount-proc sh "$dir/script" "$dir" "$@" </dev/null
