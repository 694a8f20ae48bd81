sleep 13
nfs-server stop
