# state UNIT: print whether it is active, activating, inactive or failed, and then the number of any job that is queued for it.
systemctl show "$1" -p ActiveState -p Job --value
