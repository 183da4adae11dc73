# discard DIR...: delete directories of downloads.
rm -rf "$@"
