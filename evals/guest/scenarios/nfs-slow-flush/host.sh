nfs-server slow 8mbit
