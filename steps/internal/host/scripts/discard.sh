# discard PATH...: delete files, or directories of downloads.
rm -rf "$@"
