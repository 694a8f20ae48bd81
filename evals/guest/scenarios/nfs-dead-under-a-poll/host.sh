sleep 6
nfs-server stop
