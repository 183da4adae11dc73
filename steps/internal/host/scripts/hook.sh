# hook NAME=VALUE...: run the command on standard input, with these variables.
# It may hold a secret, so it is never an argument.
KWIZ_HOOK=$(cat)
# shellcheck disable=SC2163 # each argument is NAME=VALUE
export KWIZ_HOOK "$@"
# shellcheck disable=SC2016 # the inner shell expands it
exec sh -c 'eval "$KWIZ_HOOK"' </dev/null
