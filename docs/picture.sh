#!/bin/sh
# Draws wizard.svg: bin/kwiz in a terminal, in the middle of an upgrade of the practice cluster.
set -eu
work=$(mktemp -d)
terminal() { tmux -u -f /dev/null -S "$work/socket" "$@"; }
trap 'terminal kill-server; rm -r "$work"' EXIT

shown() {
	for _ in $(seq 1200); do
		terminal capture-pane -ep >"$work/screen"
		! grep -q "$1" "$work/screen" || return 0
		sleep 0.1
	done
	echo "the wizard never showed: $1" >&2
	exit 1
}

terminal new-session -d -x 104 -y 26 "env -u NO_COLOR TMPDIR='$work' TERM=xterm-256color COLORTERM=truecolor COLORFGBG='15;0' bin/kwiz demo upgrade v1.34.3"
shown 'Ready to start'
terminal send-keys Enter
shown 'cp2.*static pods\|static pods on cp2'
# Few fonts have the spinner's braille at a cell's width. freeze ignores a return to the default colour, and misplaces backgrounds.
sed -E -e 's/⠋|⠙|⠹|⠸|⠼|⠴|⠦|⠧|⠇|⠏/▸/g' -e 's/\[39m/[38;5;251m/g' -e 's/\[48;5;97m/[38;5;141m/g' "$work/screen" |
	go run github.com/charmbracelet/freeze@v0.2.2 --language ansi --window --border.radius 8 --font.family monospace --output docs/wizard.svg
