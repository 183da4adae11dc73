# list DIR: name what is in it, if it exists.
# shellcheck disable=SC2012 # kwiz only shows and compares the names
ls -A "$1" 2>/dev/null | head -n 100
