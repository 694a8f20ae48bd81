sleep 18
nfs-server slow 400kbit
