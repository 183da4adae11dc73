# send-compressed PATH: print a file through gzip.
exec gzip -1 <"$1"
