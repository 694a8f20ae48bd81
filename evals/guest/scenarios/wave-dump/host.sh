sleep 12
nfs-server stop
