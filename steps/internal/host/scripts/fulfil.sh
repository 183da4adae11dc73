# fulfil NAME...: clear pending jobs, and delete their files.
for name; do rm -rf "/var/lib/kwiz/jobs/$name"; done
