nfs-server run "date -s '+10 minutes' >/dev/null"
