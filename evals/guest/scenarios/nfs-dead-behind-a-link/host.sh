sleep 8
nfs-server stop
