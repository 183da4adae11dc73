# fulfil NAME: clear a pending job, and delete the job's files.
rm -rf "/var/lib/kwiz/jobs/$1"
